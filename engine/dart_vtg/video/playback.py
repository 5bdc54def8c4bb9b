"""Every frame from a given time on, on the clock that results use."""

import math
from collections.abc import Callable, Generator, Iterator
from contextlib import closing

from dart_vtg.video.av_reader import AvReader
from dart_vtg.video.messages import FrameSize, Pixels, Source, locate
from dart_vtg.video.names import restored
from dart_vtg.video.picture import Shown

# Results are rounded to milliseconds, and some containers' timestamps are too.
ROUNDING_SECONDS = 0.0011


def source_of(video: str) -> Source:
    """The file that a result names. It has passed the limits of the engine that grounded it."""
    return Source(locate(restored(video)), video, max_seconds=math.inf, max_frame_side=2**20)


def frames_from(
    source: Source, start_seconds: float, on_progress: Callable[[], None] = lambda: None
) -> Generator[Shown, None, None]:
    """The first is the frame on screen at that time, or the video's last."""
    return AvReader(source, on_progress).play(start_seconds + ROUNDING_SECONDS)


def pictures(source: Source, start_seconds: float, size: FrameSize, fps: float) -> Iterator[Pixels]:
    """What is on screen in the middle of each interval of 1 / fps, until the video ends."""
    number = 0
    for shown in frames_from(source, start_seconds):
        pixels = None
        while start_seconds + (number + 0.5) / fps < shown.end_seconds:
            pixels = shown.display.render(shown.frame, size) if pixels is None else pixels
            number += 1
            yield pixels


def frame_at(
    source: Source, seconds: float, on_progress: Callable[[], None] = lambda: None
) -> Shown:
    with closing(frames_from(source, seconds, on_progress)) as frames:
        return next(frames)
