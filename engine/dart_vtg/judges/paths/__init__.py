"""The two ways of asking the model: directly (fast), or by Temporal Markup Prompting (slow)."""
