"""A sparse pass over keyframes alone, for video whose decoding costs more than its embedding."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, pairwise

import numpy as np

from dart_vtg.video.thinning import Placed, Sampled, are_cuts, distances, thumbnail

# Keyframes lie far enough apart for any movement to look like a small cut.
_CUT_CHANGE = 0.7


def with_exact_cuts(
    frames: Iterable[Sampled], read: Callable[[Sampled], Iterable[Sampled]]
) -> Iterator[Sampled]:
    """Where a cut lies between two keyframes, `read` gives the samples of the first."""
    around = deque[Sampled](maxlen=4)  # the frame before `held`, it, and the next two
    waiting = deque[Sampled]()
    for frame in chain(frames, [None, None]):
        if frame:
            waiting.append(frame)
            around.extend([frame] * (1 if around else 2))
        elif around:
            around.append(around[-1])
        if len(around) < 4 or not waiting:
            continue
        held = waiting.popleft()
        if held.is_skimmed and waiting and _is_cut(around):
            yield from read(held)
        else:
            yield held


def spread(frames: Iterable[Placed]) -> Iterator[Placed]:
    """The samples between two keyframes lie evenly between them."""
    for one, following in pairwise(chain(frames, [None])):
        assert one
        if not (one.frame.is_skimmed and following):
            yield one
            continue
        times = one.frame.times_seconds
        positions = np.linspace(one.position, following.position, len(times), endpoint=False)
        for number, (time, position) in enumerate(zip(times, positions.tolist(), strict=True)):
            yield Placed(
                one.frame._replace(times_seconds=[time]), one.is_kept and not number, position
            )


def _is_cut(frames: Iterable[Sampled]) -> bool:
    """Whether the middle one of their three steps is."""
    looks = np.array([thumbnail(frame.pixels) for frame in frames])
    steps = np.diagonal(distances(looks), 1)
    return bool(are_cuts(steps)[1] and steps[1] > _CUT_CHANGE)
