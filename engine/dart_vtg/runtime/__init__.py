"""Batching, shared work, the stage clock and whole-file writes."""
