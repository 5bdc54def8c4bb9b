"""What is known of a whole video, computed once and cached."""
