"""Ways to run the language model, behind the `Backend` interface of messages.py."""
