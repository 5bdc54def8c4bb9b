"""A video as an editor counts it: in frames, from its own starting timecode."""

import math
import re
from itertools import islice
from typing import NamedTuple

import numpy as np
from av.container import InputContainer
from av.video import VideoStream
from opentimelineio.opentime import RationalTime, TimeRange

from dart_vtg.video.container import open_video
from dart_vtg.video.messages import Source
from dart_vtg.video.playback import ROUNDING_SECONDS

_NTSC_RATES = {rate: rate * 1000 / 1001 for rate in (15, 24, 30, 48, 60, 120, 240)}
_TIMECODE = re.compile(r"(\d+):([0-5]\d):([0-5]\d)([:;.])(\d+)")
# Where a file states no rate, FFmpeg may give that of its clock, such as WebM's 1,000.
_HIGHEST_TRUSTED_RATE = 60
_MEASURED_FRAMES = 300


class Timecode(NamedTuple):
    """OpenTimelineIO reads timecodes only at broadcast rates."""

    seconds: int = 0  # as its hours, minutes and seconds read
    frames: int = 0


class Footage(NamedTuple):
    rate: float
    start: Timecode
    drops_frames: bool  # in its timecode, not in its picture
    has_sound: bool

    @classmethod
    def of(cls, source: Source) -> "Footage":
        with open_video(source) as (container, stream):
            rate, has_sound = _frame_rate(container, stream), bool(container.streams.audio)
            tags = [stream.metadata, container.metadata, *(s.metadata for s in container.streams)]
        stated = (text for own in tags for key, text in own.items() if key.lower() == "timecode")
        if not (timecode := next(filter(None, map(_TIMECODE.fullmatch, stated)), None)):
            return cls(rate, Timecode(), can_drop_frames(rate), has_sound)
        hours, minutes, seconds, frames = map(int, timecode.group(1, 2, 3, 5))
        start = Timecode(3600 * hours + 60 * minutes + seconds, frames)
        return cls(rate, start, can_drop_frames(rate) and timecode[4] != ":", has_sound)

    @property
    def first_frame(self) -> int:
        """Drop-frame timecode skips a few numbers at the start of nine minutes in ten."""
        per_second, minutes = math.ceil(self.rate), self.start.seconds // 60
        skipped = per_second // 15 * self.drops_frames
        frames = self.start.frames
        if self.start.seconds % 60 == 0 and minutes % 10:
            frames = max(frames, skipped)
        # Only the fractional rates of broadcast count whole frames to a second that is longer.
        counted_rate = per_second if self.rate in _NTSC_RATES.values() else self.rate
        whole = round(self.start.seconds * counted_rate)
        return whole + frames - skipped * (minutes - minutes // 10)

    def counted_at(self, rate: float, drops_frames: bool) -> "Footage":
        """With its starting timecode's hours, minutes and seconds, as another rate reads them."""
        frames = self.start.frames * math.ceil(rate) // math.ceil(self.rate)
        return Footage(rate, self.start._replace(frames=frames), drops_frames, self.has_sound)

    def frames(self, start_seconds: float, end_seconds: float) -> TimeRange:
        """From the frame on screen at the start, to the last one before the end."""
        first = math.floor((start_seconds + ROUNDING_SECONDS) * self.rate)
        count = max(math.ceil((end_seconds - ROUNDING_SECONDS) * self.rate) - first, 1)
        start = RationalTime(self.first_frame + first, self.rate)
        return TimeRange(start, RationalTime(count, self.rate))


def can_drop_frames(rate: float) -> bool:
    return rate in (_NTSC_RATES[30], _NTSC_RATES[60], _NTSC_RATES[120])


def _frame_rate(container: InputContainer, stream: VideoStream) -> float:
    rate = float(stream.guessed_rate or stream.average_rate or math.inf)
    if rate > _HIGHEST_TRUSTED_RATE:
        measured = _measured_rate(container, stream) or min(rate, _HIGHEST_TRUSTED_RATE)
        rate = rate if math.isclose(rate, measured, rel_tol=0.1) else measured
    return next((exact for exact in _NTSC_RATES.values() if abs(rate / exact - 1) < 2e-4), rate)


def _measured_rate(container: InputContainer, stream: VideoStream) -> int | None:
    """From the first frames' usual spacing, leaving out pauses and bursts."""
    packets = islice(container.demux(stream), _MEASURED_FRAMES)
    steps = np.diff(sorted({packet.pts for packet in packets if packet.pts is not None}))
    if not steps.size or not stream.time_base:
        return None
    typical = np.percentile(steps, 50, method="lower")
    usual = steps[abs(steps - typical) <= typical / 2]
    return max(round(1 / (usual.mean() * float(stream.time_base))), 1)
