"""The frame that is on screen at a time, as a JPEG."""

from collections.abc import Callable

from dart_vtg.display.thumbnails import jpeg
from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.playback import frame_at


def still(source: Source, seconds: float, side: int, on_progress: Callable[[], None]) -> bytes:
    """It fits a square of `side` pixels, and is never enlarged."""
    shown = frame_at(source, seconds, on_progress)
    side = min(side, max(shown.display.upright_size(shown.frame)))
    return jpeg(shown.display.render(shown.frame, FrameSize(side, side, "fit")))
