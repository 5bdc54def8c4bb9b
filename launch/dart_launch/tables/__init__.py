"""Reads tables as people save them, and writes results as tables."""
