"""The HTTP server: OpenAI-compatible routes, a typed one, and the page."""
