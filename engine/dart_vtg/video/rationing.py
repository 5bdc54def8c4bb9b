"""Holds the frames that are embedded to a budget, and spends it where the picture changes most."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from dart_vtg.video.thinning import Placed, are_cuts, distances, thumbnail

FRAMES_PER_SECOND = 0.6
# A short clip is quick anyway, and however fast the cutting, every shot must be seen.
_LEAST_FRAMES, _FRAMES_PER_SHOT = 6, 1.25
_CUT_WEIGHT = 5
# Frames that share a budget: a minute's, so that a quiet stretch pays for a busy one.
_BLOCK = 180


def rationed(frames: Iterable[Placed]) -> Iterator[Placed]:
    """Thinned frames, thinned further wherever too many were kept."""
    block: list[Placed] = []
    first_position, kept_position, has_anchor = 0.0, 0.0, False
    for placed in chain(frames, [None]):
        # A block ends where no frame waits for a later one, and its last frame anchors the next.
        if block and (not placed or (len(block) >= _BLOCK and block[-1].position == kept_position)):
            are_kept, positions = _choose(block, has_anchor, ends_kept=bool(placed))
            for number in range(has_anchor, len(block)):
                yield Placed(
                    block[number].frame, are_kept[number], first_position + positions[number]
                )
            block, has_anchor = [block[-1]._replace(is_kept=True)], True
            first_position += positions[-1]
        if placed:
            block.append(placed)
            kept_position = placed.position if placed.is_kept else kept_position


def _choose(
    block: list[Placed], starts_kept: bool, ends_kept: bool
) -> tuple[list[bool], list[float]]:
    """Which frames are kept, and each one's position among those."""
    positions = np.array([one.position for one in block]) - block[0].position
    seconds = block[-1].frame.times_seconds[-1] - block[0].frame.times_seconds[0]
    count = max(math.ceil(FRAMES_PER_SECOND * seconds), _LEAST_FRAMES)
    if positions[-1] >= count:
        looks = np.array([thumbnail(one.frame.pixels) for one in block])
        apart = distances(looks)
        steps = np.diagonal(apart, 1) * (np.diff(positions) > 0)
        # A fast pan changes as many pixels as a cut, but not how much there is of each colour.
        colours = distances(np.sort(looks.reshape(len(looks), -1, 3), axis=1).reshape(looks.shape))
        cuts = are_cuts(steps + np.diagonal(colours, 1))
        count = max(count, math.ceil(_FRAMES_PER_SHOT * (cuts.sum() + 1)))
    if positions[-1] < count:
        return [one.is_kept for one in block], positions.tolist()
    weights = np.array([len(one.frame.times_seconds) for one in block], np.float32)
    kept = _medoids(apart * weights, count, starts_kept, ends_kept)
    # By change and not by time, so that nothing of a new shot leaks into the frames before its cut.
    way = np.cumsum([0, *(steps * np.where(cuts, _CUT_WEIGHT, 1)) ** 2 + 1e-9], dtype=float)
    positions = np.interp(way, way[kept], range(count))
    return np.isin(range(len(block)), kept).tolist(), positions.tolist()


def _medoids(
    costs: NDArray[np.float32], count: int, starts_kept: bool, ends_kept: bool
) -> list[int]:
    """The frames that best stand for the others, when each goes by its more alike kept neighbour.

    `costs[a, b]` is that of frame a standing for frame b. It is a shortest path of `count` frames.
    """
    frames = len(costs)
    gaps = np.full((frames, frames), np.inf)  # of the frames between two neighbours that are kept
    for first in range(frames - 1):
        later = slice(first + 1, None)
        nearer = np.minimum(costs[first, later], costs[later, later])
        gaps[first, later] = np.tril(nearer).sum(axis=1)
    best, tails = np.tril(costs).sum(axis=1), np.triu(costs).sum(axis=1)
    if starts_kept:
        best[1:] = np.inf
    earlier = []
    for _ in range(count - 1):
        totals = best[:, None] + gaps
        earlier.append(totals.argmin(axis=0))
        best = totals.min(axis=0)
    kept = [frames - 1 if ends_kept else int((best + tails).argmin())]
    for choices in reversed(earlier):
        kept.append(int(choices[kept[-1]]))
    return kept[::-1]
