"""The folders that the server keeps indexed: searching them, and taking moments away."""
