"""Evidence from what is said: subtitles or Whisper's words, matched by wording and meaning."""
