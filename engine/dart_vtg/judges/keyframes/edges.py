"""Frames for a second look: an event's edges lie somewhere between two keyframes."""

import numpy as np

_FRAMES_PER_EDGE = 4


def edge_samples(window: range, inside: dict[int, float], most: int) -> list[int]:
    """Unseen samples in the gaps around the event, then the keyframes that bound those gaps.

    `inside` gives each keyframe's chance of lying in the event. Empty if nothing is unseen.
    """
    seen = [window.start - 1, *sorted(inside), window.stop]
    if not (held := [place for place, sample in enumerate(seen) if inside.get(sample, 0) > 0.5]):
        return []
    gaps = [(seen[held[0] - 1], seen[held[0]]), (seen[held[-1]], seen[held[-1] + 1])]
    bounds = list({sample: 0 for gap in gaps for sample in gap if sample in inside})
    count = max(min(_FRAMES_PER_EDGE, (most - len(bounds)) // 2), 0)
    spread = {int(one) for gap in gaps for one in np.linspace(*gap, count + 2).round()}
    unseen = sorted(spread.difference(seen))
    return unseen and unseen + bounds
