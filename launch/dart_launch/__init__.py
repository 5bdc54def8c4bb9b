"""Ways to run the engine."""
