"""Results as files for players and editors."""

from dart_launch.exports.clips import write_clips
from dart_launch.exports.files import write_export
from dart_launch.exports.transcripts import write_transcript

__all__ = ["write_clips", "write_export", "write_transcript"]
