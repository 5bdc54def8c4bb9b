"""Batches of requests, answered in the background and kept across restarts."""
