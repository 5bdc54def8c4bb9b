"""A video as an editor counts it: in frames, from its own starting timecode."""

import math
from contextlib import suppress
from typing import NamedTuple

from opentimelineio.opentime import RationalTime, TimeRange, from_timecode, to_timecode

from dart_vtg.results import Moment
from dart_vtg.video.container import open_video
from dart_vtg.video.messages import Source
from dart_vtg.video.playback import ROUNDING_SECONDS

_NTSC_RATES = [rate * 1000 / 1001 for rate in (24, 30, 48, 60)]


class Footage(NamedTuple):
    rate: float
    first_frame: int  # its starting timecode
    drops_frames: bool  # in its timecode, not in its picture
    has_sound: bool

    @classmethod
    def of(cls, source: Source) -> "Footage":
        with open_video(source) as (container, stream):
            rate = float(stream.guessed_rate or stream.average_rate or 25)
            tags = [stream.metadata, container.metadata, *(s.metadata for s in container.streams)]
            timecode = next(
                (v for own in tags for k, v in own.items() if k.lower() == "timecode"), None
            )
            has_sound = bool(container.streams.audio)
        rate = next((exact for exact in _NTSC_RATES if abs(rate - exact) < 0.005), rate)
        first_frame = 0
        with suppress(ValueError):  # a timecode that does not fit the rate is no timecode
            first_frame = round(from_timecode(timecode, rate).value) if timecode else 0
        drops_frames = can_drop_frames(rate) and (timecode is None or ";" in timecode)
        return cls(rate, first_frame, drops_frames, has_sound)

    def counted_at(self, rate: float, drops_frames: bool) -> "Footage":
        """With its starting timecode's hours, minutes and seconds, as another rate reads them."""
        first_frame = 0
        if self.first_frame:
            own = to_timecode(
                RationalTime(self.first_frame, self.rate), self.rate, self.drops_frames
            )
            frames = int(own[9:]) * round(rate) // round(self.rate)
            if drops_frames and own[6:8] == "00" and own[4] != "0":  # those numbers are dropped
                frames = max(frames, round(rate) // 15)
            timecode = f"{own[:8]}{';' if drops_frames else ':'}{frames:02}"
            first_frame = round(from_timecode(timecode, rate).value)
        return Footage(rate, first_frame, drops_frames, self.has_sound)

    def frames(self, start_seconds: float, end_seconds: float) -> TimeRange:
        """From the frame on screen at the start, to the last one before the end."""
        first = math.floor((start_seconds + ROUNDING_SECONDS) * self.rate)
        count = max(math.ceil((end_seconds - ROUNDING_SECONDS) * self.rate) - first, 1)
        start = RationalTime(self.first_frame + first, self.rate)
        return TimeRange(start, RationalTime(count, self.rate))

    def of_moment(self, moment: Moment) -> TimeRange:
        return self.frames(moment.start_seconds, moment.end_seconds)


def can_drop_frames(rate: float) -> bool:
    return rate in (_NTSC_RATES[1], _NTSC_RATES[3])
