"""Search across every video under a folder."""
