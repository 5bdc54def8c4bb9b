"""Greedy DPP selection as array code, every query of a chunk in step."""

from dart_kernels.arrays import Array, module_of
from dart_kernels.chunks import Chunk, Selection
from dart_kernels.kernel_matrix import base_kernel, relevance
from dart_kernels.settings import RESIDUAL_FLOOR, KernelSettings


def select_with_arrays(chunk: Chunk, settings: KernelSettings) -> Selection:
    xp = module_of(chunk.videos[0].features)
    dtype = xp.promote_types(chunk.videos[0].features.dtype, xp.float32)
    length = chunk.padded_length
    bases = xp.zeros((len(chunk.videos), length, length), dtype)
    weights = xp.zeros((len(chunk.video_of_query), length), dtype)
    row = 0
    for base, video in zip(bases, chunk.videos, strict=True):
        features, queries = xp.asarray(video.features, dtype), xp.asarray(video.queries, dtype)
        frames = len(features)
        base[:frames, :frames] = base_kernel(features, video.times_seconds, settings)
        weights[row : row + len(queries), :frames] = relevance(queries @ features.T, settings)
        row += len(queries)
    keyframes = _greedy_dpp(bases, xp.asarray(chunk.video_of_query), weights, settings)
    return Selection(bases, weights, keyframes)


def _greedy_dpp(
    bases: Array, video_of_query: Array, weights: Array, settings: KernelSettings
) -> Array:
    """Incremental Cholesky, which reads one row of a query's kernel a step and never forms it."""
    xp = module_of(weights)
    count, length = weights.shape
    steps = min(settings.max_keyframes, length)
    queries = xp.arange(count)
    roots = xp.sqrt(weights)
    residuals = weights.copy()
    factor = xp.zeros((count, steps, length), weights.dtype)
    keyframes = xp.full((count, settings.max_keyframes), -1, xp.int32)
    active = xp.ones(count, bool)

    for step in range(steps):
        near_best = residuals.max(axis=1, keepdims=True) * (1 - settings.tie_tolerance)
        picks = (residuals >= near_best).argmax(axis=1)
        gains = residuals[queries, picks]
        if step == 0:
            first_gains = gains
        else:
            active &= _is_worth_taking(gains, first_gains, settings)
        keyframes[:, step] = xp.where(active, picks, -1)

        rows = bases[video_of_query, picks] * roots * roots[queries, picks, None]
        rows -= (factor[queries, :step, picks][:, None] @ factor[:, :step])[:, 0]
        # Dividing by infinity freezes the queries that have stopped.
        factor[:, step] = rows / xp.sqrt(xp.where(active & (gains > 0), gains, xp.inf))[:, None]
        residuals -= factor[:, step] ** 2
        residuals[queries, picks] = 0
    return keyframes


def _is_worth_taking(gains: Array, first_gains: Array, settings: KernelSettings) -> Array:
    above_rounding = gains > RESIDUAL_FLOOR * first_gains
    if settings.stop_rule == "printed":
        # log(gain) / log(first) >= ratio, where log(first) is negative.
        return above_rounding & (gains <= first_gains**settings.stop_ratio)
    return above_rounding & (gains >= settings.stop_ratio * first_gains)
