"""Which frames of a window the model gets, and at what size."""

import math
from typing import NamedTuple

import numpy as np

from dart_vtg.judges.backends.messages import SEGMENT_FRAMES, SEGMENT_TOKENS
from dart_vtg.results import Route
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.timeline import Timeline

_FPS = 2.0
# A token stands for a square of this side in two consecutive frames.
_TOKEN_SIDE = 32
_MOST_PAIR_TOKENS = 768


class Budget(NamedTuple):
    pairs: int  # of frames
    tokens: int  # for their pixels


BUDGETS = {
    Route.FAST: Budget(SEGMENT_FRAMES // 4, SEGMENT_TOKENS // 3),
    Route.SLOW: Budget(SEGMENT_FRAMES // 2, SEGMENT_TOKENS),
}


class Sampling(NamedTuple):
    fps: float
    first_index: int  # frame i stands for the time i / fps
    samples: list[int]  # for each frame, the sample whose picture is nearest that time


def sample_window(timeline: Timeline, window: range, most_pairs: int) -> Sampling:
    """Whole pairs of frames, at the times that they would have were the whole video sampled."""
    start, end = timeline.span(window)
    fps = min(_FPS, timeline.fps, round(2 * most_pairs / (end - start), 9))
    # Within half a frame of the window, or its outermost picture would be shown more than once.
    first = 2 * math.ceil((start * fps - 0.5) / 2)
    pairs = min(max(math.floor((end * fps + 0.5 - first + 1) / 2), 1), most_pairs)
    times = (first + np.arange(2 * pairs)) / fps
    # Of two samples that are equally near, the later shows what was on screen at that time.
    nearest = np.searchsorted(timeline.times_seconds, times - 0.499 / timeline.fps)
    return Sampling(fps, first, nearest.clip(window.start, window.stop - 1).tolist())


def frame_size(width: int, height: int, pair_tokens: float, side: int | None) -> FrameSize:
    """The picture's size in whole tokens, or less to fit `pair_tokens` and `side` squared."""
    most = min(pair_tokens, _MOST_PAIR_TOKENS, (side / _TOKEN_SIDE) ** 2 if side else math.inf)
    columns, rows = (max(round(n / _TOKEN_SIDE), 1) for n in (width, height))
    if columns * rows > most:
        shrink = math.sqrt(width * height / (most * _TOKEN_SIDE**2))
        columns, rows = (int(np.clip(n / shrink / _TOKEN_SIDE, 1, most)) for n in (width, height))
    return FrameSize(columns * _TOKEN_SIDE, rows * _TOKEN_SIDE, "stretch")
