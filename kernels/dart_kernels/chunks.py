"""Splits the work into chunks of one padded length that fit the memory budget."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from dart_kernels.arrays import Array
from dart_kernels.settings import KernelSettings

# A video's padding depends on its own length alone, so its neighbours cannot change its result.
_LENGTH_STEP = 8


class VideoQueries(NamedTuple):
    """Unit-length features (M, D), their times (M,), and unit-length queries (Q, D)."""

    features: Array
    times_seconds: Array
    queries: Array


class Selection(NamedTuple):
    """A chunk's base kernels (V, M, M), relevance (Q, M) and keyframes (Q, K); padding is 0, -1."""

    base_kernels: Array
    relevance: Array
    keyframes: Array


@dataclass
class Chunk:
    padded_length: int
    videos: list[VideoQueries]
    positions: list[int]  # of each video in the caller's list

    @cached_property
    def frame_counts(self) -> Array:
        return np.array([video.features.shape[0] for video in self.videos])

    @cached_property
    def query_counts(self) -> Array:
        return np.array([video.queries.shape[0] for video in self.videos])

    @cached_property
    def video_of_query(self) -> Array:
        return np.repeat(np.arange(len(self.videos)), self.query_counts)


def split_into_chunks(videos: Sequence[VideoQueries], settings: KernelSettings) -> Iterator[Chunk]:
    """Half of the budget goes to selection; the other half is left for eigenvalues."""
    groups = defaultdict(list)
    for position, video in enumerate(videos):
        _check_shapes(position, video)
        length = -(-video.features.shape[0] // _LENGTH_STEP) * _LENGTH_STEP
        groups[length, video.features.shape[1], video.features.dtype].append(position)

    for (length, _, dtype), positions in groups.items():
        budget = settings.memory_budget_bytes // 2 // max(dtype.itemsize, 4)
        video_cost, query_cost = length**2, (settings.max_keyframes + 8) * length
        most_queries = max(1, max(budget - video_cost, budget // 2) // query_cost)
        chunk, used = Chunk(length, [], []), 0
        for position in positions:
            for piece in _pieces(videos[position], most_queries):
                cost = video_cost + piece.queries.shape[0] * query_cost
                if chunk.videos and used + cost > budget:
                    yield chunk
                    chunk, used = Chunk(length, [], []), 0
                chunk.videos.append(piece)
                chunk.positions.append(position)
                used += cost
        yield chunk


def _pieces(video: VideoQueries, most_queries: int) -> list[VideoQueries]:
    count = video.queries.shape[0]
    if count <= most_queries:
        return [video]
    return [
        video._replace(queries=video.queries[start : start + most_queries])
        for start in range(0, count, most_queries)
    ]


def _check_shapes(position: int, video: VideoQueries) -> None:
    features, times, queries = video.features.shape, video.times_seconds.shape, video.queries.shape
    if len(features) != 2 or 0 in features or times != features[:1] or queries[1:] != features[1:]:
        raise ValueError(
            f"video {position} has features {features}, times {times} and queries {queries}; "
            "expected (M, D), (M,) and (Q, D), with M and D at least 1"
        )
