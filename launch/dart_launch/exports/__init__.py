"""Results as files for players and editors."""

from dart_launch.exports.clips import write_clips
from dart_launch.exports.files import write_export

__all__ = ["write_clips", "write_export"]
