"""Times in a video: spans, and the samples that stand for them."""

import math
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

Curve: TypeAlias = NDArray[np.float64]  # a value for each sample


class Span(NamedTuple):
    start_seconds: float
    end_seconds: float

    def iou(self, other: "Span") -> float:
        starts, ends = zip(self, other, strict=True)
        shared = min(ends) - max(starts)
        return shared / (max(ends) - min(starts)) if shared > 0 else 0.0


@dataclass(frozen=True, eq=False)
class Timeline:
    """Evenly spaced samples, each in the middle of the interval that it stands for."""

    times_seconds: NDArray[np.float64]
    duration_seconds: float
    fps: float
    limits: tuple[float, float] = (0, math.inf)  # of the part that was sampled

    def __len__(self) -> int:
        return len(self.times_seconds)

    def span(self, samples: range) -> Span:
        half, (start, end) = 0.5 / self.fps, self.limits
        if samples.start > 0:
            start = float(self.times_seconds[samples.start]) - half
        if samples.stop < len(self):
            end = float(self.times_seconds[samples.stop - 1]) + half
        return Span(start, min(end, self.duration_seconds))

    def samples(self, span: Span) -> range:
        """Those whose intervals the span touches; at least one."""
        reach = 0.499 / self.fps
        start, stop = np.searchsorted(self.times_seconds, [span[0] - reach, span[1] + reach])
        start = min(start, len(self) - 1)
        return range(start, max(stop, start + 1))


def clock(seconds: float) -> str:
    minutes, tenths = divmod(round(seconds * 10), 600)
    hours, minutes = divmod(minutes, 60)
    return (f"{hours}:{minutes:02}" if hours else f"{minutes}") + f":{tenths / 10:04.1f}"
