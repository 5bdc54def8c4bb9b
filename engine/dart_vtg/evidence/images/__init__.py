"""How much each frame looks like a given picture."""
