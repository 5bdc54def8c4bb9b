"""Gives each decoded frame the time that a player shows for it, and finds the samples."""

import math
from fractions import Fraction
from typing import Any

import av
from av.audio import AudioStream
from av.container import InputContainer
from av.video import VideoStream

from dart_vtg.video.container import timestamps_may_jump

# Sound that leads the picture by less than this is codec priming, not a late video track.
_PRIMING_SECONDS = 0.1
# FFmpeg's own threshold for a jump in formats whose timestamps may restart.
_JUMP_SECONDS = 10
RESTART_SECONDS = 0.5


class SampleGrid:
    """Sample k stands for the k-th interval of 1 / fps, by the frame on screen at its middle."""

    def __init__(self, fps: float) -> None:
        self._fps = fps

    def between(self, start_seconds: float, end_seconds: float) -> list[float]:
        samples = range(self._next(start_seconds), self._next(end_seconds))
        return [(sample + 0.5) / self._fps for sample in samples]

    def has_sample(self, start_seconds: float, end_seconds: float) -> bool:
        return self._next(start_seconds) < self._next(end_seconds)

    def around(self, start_seconds: float, end_seconds: float) -> tuple[float, float]:
        """A range that holds no sample is widened by the interval that holds its middle."""
        if math.isinf(end_seconds) or self.has_sample(start_seconds, end_seconds):
            return start_seconds, end_seconds
        sample = math.floor((start_seconds + end_seconds) / 2 * self._fps)
        return min(start_seconds, sample / self._fps), max(end_seconds, (sample + 1) / self._fps)

    def _next(self, seconds: float) -> int:
        return math.ceil(seconds * self._fps - 0.5 - 1e-6)


class Clock:
    """Repairs missing and restarting timestamps into one rising line that starts at playback."""

    def __init__(self, container: InputContainer, stream: VideoStream | AudioStream) -> None:
        assert stream.time_base
        self._tick = float(stream.time_base)
        rate = getattr(stream, "guessed_rate", None) or Fraction(25)
        self._nominal_ticks = max(round(1 / rate / self._tick), 1)
        # AVI stores no presentation times; FFmpeg's guesses are out of order with B-frames.
        self._by_decode_time = container.format.name == "avi"
        self._has_stamps = container.format.name != "dirac"  # whose are only picture numbers
        self._may_jump = timestamps_may_jump(container)
        self._track_start = stream.start_time
        self._file_start_seconds = (container.start_time or 0) / av.time_base
        self._shift = 0
        self._last: int | None = None
        self._last_ticks = 0
        self._skipped_to: int | None = None
        self.origin_seconds = 0.0

    @property
    def has_started(self) -> bool:
        return self._last is not None

    def stamp(self, timed: "av.VideoFrame | av.Packet[Any]") -> int | None:
        if not self._has_stamps:
            return None
        return timed.dts if self._by_decode_time else timed.pts

    def advance(self, stamp: int | None, ticks: int | None) -> int | None:
        """The frame's repaired timestamp; None if its time has passed, so a player drops it."""
        if self._skipped_to is not None:
            if stamp is None or stamp < self._skipped_to:
                return None
            pts, self._skipped_to = stamp, None
        elif self._last is None:
            pts = stamp or 0
            self.origin_seconds = self._origin(pts)
        else:
            expected = self._last + (self._last_ticks or self._nominal_ticks)
            pts = expected if stamp is None else stamp + self._shift
            # Not from `expected`: with B-frames, a frame's stated duration may be another's.
            step_seconds = (pts - self._last) * self._tick
            if step_seconds < -RESTART_SECONDS or (self._may_jump and step_seconds > _JUMP_SECONDS):
                self._shift += expected - pts
                pts = expected
            elif pts <= self._last:
                return None
        self._last, self._last_ticks = pts, max(ticks or 0, 0)
        return pts

    def skip_to(self, pts: int) -> None:
        """Says that the frames before this timestamp were passed over, and that it is no jump."""
        self._skipped_to = pts

    def seconds(self, pts: int) -> float:
        return pts * self._tick - self.origin_seconds

    def pts(self, seconds: float) -> int:
        return round((seconds + self.origin_seconds) / self._tick)

    @property
    def end_seconds(self) -> float:
        assert self._last is not None
        return self.seconds(self._last + self._last_ticks) or self._nominal_ticks * self._tick

    def _origin(self, first_pts: int) -> float:
        """The first picture, unless the file plays sound before its video track begins."""
        first_seconds = first_pts * self._tick
        starts_whole = self._track_start is not None and first_pts <= self._track_start
        if starts_whole and first_seconds - self._file_start_seconds > _PRIMING_SECONDS:
            return self._file_start_seconds
        return first_seconds
