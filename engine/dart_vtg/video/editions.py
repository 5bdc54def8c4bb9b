"""Keeps features that an earlier release stored from being used where it misread the video."""

from itertools import pairwise

from av import VideoFrame
from av.container import InputContainer
from av.video import VideoStream

from dart_vtg.video.clock import RESTART_SECONDS
from dart_vtg.video.colour import needs_mapping


def edition(container: InputContainer, stream: VideoStream, first: VideoFrame) -> bytes:
    """Goes into the file's digest. It is empty for most, whose stored features so stay in use."""
    return b"2" if needs_mapping(first) or _pauses_among_b_frames(container, stream) else b""


def _pauses_among_b_frames(container: InputContainer, stream: VideoStream) -> bool:
    """The first edition took such a pause for a restart of the clock, and moved later frames."""
    if not (container.format.name.startswith("mov") and stream.codec_context.has_b_frames):
        return False
    longest = RESTART_SECONDS / float(stream.time_base or 1)
    stamps = (entry.timestamp for entry in stream.index_entries)
    return any(later - earlier > longest for earlier, later in pairwise(stamps))
