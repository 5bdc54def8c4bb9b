"""From a query and a transcript to moments, alone or joined with the picture's."""
