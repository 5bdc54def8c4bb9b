"""OpenAI's Chat Completions, Responses and Files routes."""
