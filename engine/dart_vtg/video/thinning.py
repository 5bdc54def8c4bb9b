"""Chooses the frames worth embedding, and places each other frame between two of them."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dart_vtg.video.messages import FrameId, Pixels

_Thumbnail: TypeAlias = NDArray[np.float32]

_THUMBNAIL_SIDE = 32
# Change is measured against a picture's contrast. This keeps noise in a flat one from counting.
_CONTRAST_FLOOR = 10
# Brightness levels, in any one cell, below which nothing has moved.
_STILL_LEVELS = 6
# A small change may be the very thing that is looked for, so it is never passed over for longer.
_MAX_GAP_SECONDS = 1.9
# Sway, flicker and exposure stay under these levels, and a sparse pass lets them wait longer.
_FAINT_LEVELS, _FAINT_GAP_SECONDS = 30, 10
# A step is a cut if it is this large, and this many times the steps before and after it.
_CUT_CHANGE, _CUT_RATIO = 0.4, 1.5


class Sampled(NamedTuple):
    pixels: Pixels
    frame_id: FrameId
    times_seconds: list[float]
    is_skimmed: bool = False  # a keyframe that stands for the frames up to the next


class Placed(NamedTuple):
    frame: Sampled
    is_kept: bool
    position: (
        float  # among the kept frames: 2.25 is a quarter of the way from the third to the next
    )


def thinned(
    frames: Iterable[Sampled], min_change: float, is_sparse: bool = False
) -> Iterator[Placed]:
    """A frame is kept once it differs from the last kept one by more than `min_change`."""
    if not min_change:
        yield from (Placed(frame, True, number) for number, frame in enumerate(frames))
        return
    waiting: list[tuple[Sampled, _Thumbnail]] = []
    number, kept, kept_seconds = -1, np.zeros(0, np.float32), 0.0

    def keep_last_waiting() -> Iterator[Placed]:
        nonlocal number, kept, kept_seconds
        frame, look = waiting.pop()
        for passed, between in waiting:
            yield Placed(passed, False, number + _progress(kept, between, look))
        waiting.clear()
        number, kept, kept_seconds = number + 1, look, frame.times_seconds[-1]
        yield Placed(frame, True, number)

    for frame in frames:
        look = thumbnail(frame.pixels)
        may_pass = number >= 0
        levels = np.abs(look - kept).max() if may_pass else 0
        if may_pass and not waiting and levels <= _STILL_LEVELS:
            yield Placed(frame, False, number)
            continue
        waiting.append((frame, look))
        gap = _FAINT_GAP_SECONDS if is_sparse and levels <= _FAINT_LEVELS else _MAX_GAP_SECONDS
        is_overdue = frame.times_seconds[-1] - kept_seconds > gap
        if not may_pass or is_overdue or _change(kept, look) > min_change:
            yield from keep_last_waiting()
    if waiting:
        yield from keep_last_waiting()


def thumbnail(pixels: Pixels) -> _Thumbnail:
    small = Image.fromarray(pixels).resize((_THUMBNAIL_SIDE,) * 2, Image.Resampling.BOX)
    return np.asarray(small, np.float32).ravel()


def distances(looks: NDArray[np.float32]) -> NDArray[np.float32]:
    """The change between each two thumbnails, against the contrast of them all."""
    centred = looks - looks.mean(axis=0)
    products = centred @ centred.T / looks.shape[1]
    squares = np.diagonal(products)[:, None] + np.diagonal(products) - 2 * products
    return np.sqrt(squares.clip(0)) / (looks.std() + _CONTRAST_FLOOR)


def are_cuts(steps: NDArray[np.float32]) -> NDArray[np.bool_]:
    """Of the changes from each frame to the next."""
    padded = np.pad(steps, 1)
    return steps > np.maximum(_CUT_RATIO * np.maximum(padded[:-2], padded[2:]), _CUT_CHANGE)


def _change(before: _Thumbnail, after: _Thumbnail) -> float:
    return float(np.sqrt(np.mean((after - before) ** 2)) / (after.std() + _CONTRAST_FLOOR))


def _progress(start: _Thumbnail, between: _Thumbnail, end: _Thumbnail) -> float:
    """By looks, not by time, so that nothing of a new shot leaks into the frames before its cut."""
    way = end - start
    return float(np.clip((between - start) @ way / (way @ way + 1), 0, 1))
