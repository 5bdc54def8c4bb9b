"""Reading video: `scan` streams the sampled frames once, `frames_at` brings chosen ones back."""
