"""Frames for a second look: an event's edges lie somewhere between two keyframes."""

from bisect import bisect_left, bisect_right
from typing import TypeAlias

import numpy as np

Gap: TypeAlias = tuple[int, int]  # two samples with none seen between them

_FRAMES_PER_EDGE = 4


def edge_gaps(window: range, keyframes: list[int], event: range) -> list[Gap]:
    """Those in which the event starts and ends. The samples beside the window count as seen."""
    seen = [window.start - 1, *sorted(keyframes), window.stop]
    places = sorted({bisect_left(seen, event[0]), bisect_right(seen, event[-1])})
    return [(seen[place - 1], seen[place]) for place in places]


def edge_samples(window: range, gaps: list[Gap], most: int) -> list[int]:
    """Samples spread over the gaps, then the keyframes that bound them; none if all were seen."""
    bounds = sorted({sample for gap in gaps for sample in gap})
    count = max(min(2 * _FRAMES_PER_EDGE, most - len(bounds)) // len(gaps), 0)
    spread = {int(one) for gap in gaps for one in np.linspace(*gap, count + 2).round()}
    unseen = sorted(spread.difference(bounds))
    return unseen and unseen + [one for one in bounds if window.start <= one < window.stop]
