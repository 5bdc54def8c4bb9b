"""Models from the Hugging Face Hub or a folder. Needs only torch and transformers."""
