"""Launches the kernels of fused.cu. Nothing here waits for the device or copies from it."""

from collections.abc import Callable
from functools import cache
from importlib.resources import files
from typing import Any

import numpy as np

from dart_kernels.arrays import Array, module_of
from dart_kernels.chunks import Chunk, Selection
from dart_kernels.settings import BAND_SIGMAS, RESIDUAL_FLOOR, KernelSettings

_TILE, _TILE_THREADS = 32, 64  # as in fused.cu
_SELECT_THREADS = 128
# What every GPU grants a block without being asked, less the kernel's static share.
_SHARED_BYTES = 47 * 1024


def cuda_source() -> str:
    return files("dart_kernels").joinpath("fused.cu").read_text()


@cache
def _compiled(name: str) -> Any:
    import cupy

    return cupy.RawKernel(cuda_source(), name)


def select_fused(
    chunk: Chunk, settings: KernelSettings, kernel: Callable[[str], Any] = _compiled
) -> Selection:
    """`kernel` finds a kernel by name; it is called as a `cupy.RawKernel` is."""
    xp = module_of(chunk.videos[0].features)
    video_count, query_count = len(chunk.videos), len(chunk.video_of_query)
    length, dimensions = chunk.padded_length, chunk.videos[0].features.shape[1]
    bases = xp.zeros((video_count, length, length), np.float32)
    weights = xp.zeros((query_count, length), np.float32)
    keyframes = xp.full((query_count, settings.max_keyframes), -1, np.int32)
    if query_count == 0:
        return Selection(bases, weights, keyframes)

    # The table holds bare addresses: these lists keep the arrays alive through the launches.
    features = [xp.ascontiguousarray(video.features, np.float32) for video in chunk.videos]
    queries = [xp.ascontiguousarray(video.queries, np.float32) for video in chunk.videos]
    columns = [
        _addresses(features),
        _addresses(queries),
        chunk.frame_counts,
        np.cumsum(chunk.frame_counts) - chunk.frame_counts,
        np.cumsum(chunk.query_counts) - chunk.query_counts,
    ]
    table = xp.asarray(np.stack(columns, axis=1, dtype=np.int64))

    tiles = -(-length // _TILE)
    sigmas = np.array([settings.visual_sigma, settings.temporal_sigma_seconds, BAND_SIGMAS], "f4")
    kernel("base_kernels")(
        (video_count, tiles, tiles),
        (_TILE_THREADS,),
        (table, _joined_times(chunk), bases, np.int32(length), np.int32(dimensions), *sigmas),
    )

    steps = min(settings.max_keyframes, length)
    working_set = (2 + steps) * length
    spills = 4 * working_set > _SHARED_BYTES
    spill = xp.empty(query_count * working_set if spills else 1, np.float32)
    arrays = (table, xp.asarray(chunk.video_of_query, np.int32), bases, spill, weights, keyframes)
    integers = [
        length,
        dimensions,
        settings.max_keyframes,
        steps,
        spills,
        settings.relevance_rule == "printed",
        settings.stop_rule == "printed",
    ]
    floats = [
        settings.relevance_temperature,
        settings.min_score_range,
        settings.stop_ratio,
        settings.tie_tolerance,
        RESIDUAL_FLOOR,
    ]
    kernel("select_keyframes")(
        (query_count,),
        (_SELECT_THREADS,),
        (*arrays, *np.array(integers, np.int32), *np.array(floats, np.float32)),
        shared_mem=0 if spills else 4 * working_set,
    )
    return Selection(bases, weights, keyframes)


def _addresses(arrays: list[Array]) -> list[int]:
    if module_of(arrays[0]) is np:
        return [array.ctypes.data for array in arrays]
    return [array.data.ptr for array in arrays]


def _joined_times(chunk: Chunk) -> Array:
    """Times that are on the host are joined there, and uploaded in one copy."""
    xp = module_of(chunk.videos[0].features)
    times = [video.times_seconds for video in chunk.videos]
    if all(isinstance(part, np.ndarray) for part in times):
        return xp.asarray(np.concatenate(times), np.float64)
    return xp.concatenate([xp.asarray(part, np.float64) for part in times])
