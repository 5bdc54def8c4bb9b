"""Chooses what the model sees of a video, and which path a query takes."""
