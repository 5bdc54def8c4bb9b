"""The two factors of a query's kernel: the video's base kernel and the query's relevance."""

from dart_kernels.arrays import Array, module_of
from dart_kernels.settings import BAND_SIGMAS, KernelSettings


def base_kernel(features: Array, times_seconds: Array, settings: KernelSettings) -> Array:
    """How alike each two frames are, in looks and in time. Shapes: (M, D), (M,) to (M, M)."""
    xp = module_of(features)
    # Centring keeps near-identical frames from losing their distance to cancellation.
    centred = features - features.mean(axis=0)
    products = centred @ centred.T
    norms = products.diagonal()
    visual = xp.maximum(norms[:, None] + norms - 2 * products, 0) / settings.visual_sigma**2
    # Subtract first: float32 cannot tell neighbouring frames apart late in a long video.
    times = xp.asarray(times_seconds, dtype=xp.float64) / settings.temporal_sigma_seconds
    temporal = (times[:, None] - times).astype(features.dtype) ** 2
    return xp.exp(xp.where(temporal <= BAND_SIGMAS**2, -0.5 * (visual + temporal), -xp.inf))


def relevance(scores: Array, settings: KernelSettings) -> Array:
    """Each frame's weight for each query, from their cosines. Shape: (Q, M)."""
    xp = module_of(scores)
    if settings.relevance_rule == "scaled":
        best = scores.max(axis=1, keepdims=True)
        spread = xp.maximum(best - scores.min(axis=1, keepdims=True), settings.min_score_range)
        scores = (scores - best) / spread
    return xp.exp(-xp.logaddexp(0, -scores / settings.relevance_temperature))
