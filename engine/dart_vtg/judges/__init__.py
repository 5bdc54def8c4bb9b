"""What looks only at the candidates that the evidence proposes."""
