"""The entry point: keyframes and entropy for many queries of many videos."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dart_kernels.arrays import Array, module_of
from dart_kernels.chunks import Chunk, Selection, VideoQueries, split_into_chunks
from dart_kernels.entropy import chunk_entropy
from dart_kernels.fused import select_fused
from dart_kernels.greedy import select_with_arrays
from dart_kernels.settings import KernelSettings

_DEFAULTS = KernelSettings()


class VideoAnalysis(NamedTuple):
    keyframes: Array  # (Q, max_keyframes) frame indices in order of selection, padded with -1
    entropy: Array  # (Q,)
    relevance: Array  # (Q, M)


def analyse(
    videos: Sequence[VideoQueries],
    settings: KernelSettings = _DEFAULTS,
    *,
    select: Callable[[Chunk, KernelSettings], Selection] | None = None,
) -> list[VideoAnalysis]:
    """One analysis for each video, as arrays of the same kind as its features.

    `select` replaces the choice between the fused CUDA kernels and the array code.
    """
    pieces: list[list[VideoAnalysis]] = [[] for _ in videos]
    for chunk in split_into_chunks(videos, settings):
        selection = (select or select_on_device)(chunk, settings)
        entropy = chunk_entropy(chunk, selection, settings)
        start = 0
        for position, video in zip(chunk.positions, chunk.videos, strict=True):
            rows = slice(start, start + video.queries.shape[0])
            relevance = selection.relevance[rows, : video.features.shape[0]]
            pieces[position].append(
                VideoAnalysis(selection.keyframes[rows], entropy[rows], relevance)
            )
            start = rows.stop
    return [_join(parts) for parts in pieces]


def select_on_device(chunk: Chunk, settings: KernelSettings) -> Selection:
    features = chunk.videos[0].features
    if module_of(features) is np or features.dtype == np.float64:
        return select_with_arrays(chunk, settings)
    return select_fused(chunk, settings)


def _join(parts: list[VideoAnalysis]) -> VideoAnalysis:
    if len(parts) == 1:
        return parts[0]
    xp = module_of(parts[0].entropy)
    return VideoAnalysis(*(xp.concatenate(arrays) for arrays in zip(*parts, strict=True)))
