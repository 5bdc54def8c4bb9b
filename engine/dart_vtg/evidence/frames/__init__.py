"""Evidence from the picture: a dual encoder's features of sampled frames."""
