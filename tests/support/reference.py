"""The method's steps as its description gives them: one query, float64, no tricks."""

import numpy as np

from dart_kernels import KernelSettings, VideoQueries

DEFAULTS = KernelSettings()


def random_video(seed, frames, queries, dimensions=24, dtype=np.float32):
    """Features that drift, as a video's do, and queries near some of them."""
    random = np.random.default_rng(seed)
    drift = np.cumsum(random.normal(size=(frames, dimensions)) * 0.15, axis=0)
    features = _unit(random.normal(size=dimensions) + drift)
    near = features[random.integers(frames, size=queries)]
    texts = _unit(0.1 * near + _unit(random.normal(size=(queries, dimensions))))
    return VideoQueries(features.astype(dtype), np.arange(frames) / 3, texts.astype(dtype))


def query_kernel(video, query, settings=DEFAULTS):
    features, times = video.features.astype(np.float64), video.times_seconds
    distances = np.array([((features - feature) ** 2).sum(axis=1) for feature in features])
    base = np.exp(-distances / (2 * settings.visual_sigma**2))
    base *= np.exp(-((times[:, None] - times) ** 2) / (2 * settings.temporal_sigma_seconds**2))
    scores = features @ video.queries[query].astype(np.float64)
    if settings.relevance_rule == "scaled":
        scores = (scores - scores.max()) / max(np.ptp(scores), settings.min_score_range)
    roots = np.sqrt(1 / (1 + np.exp(-scores / settings.relevance_temperature)))
    return roots[:, None] * base * roots


def gains(kernel, chosen):
    """How many times each frame would multiply the determinant of those chosen."""
    sets = np.array([[*chosen, frame] for frame in range(len(kernel))])
    _, grown = np.linalg.slogdet(kernel[sets[:, :, None], sets[:, None, :]])
    result = np.exp(grown - np.linalg.slogdet(kernel[np.ix_(chosen, chosen)])[1])
    result[chosen] = 0
    return result


def determinant_greedy(kernel, settings=DEFAULTS):
    chosen = []
    while len(chosen) < min(settings.max_keyframes, len(kernel)):
        gain = gains(kernel, chosen)
        pick = int(np.argmax(gain >= gain.max() * (1 - settings.tie_tolerance)))
        if chosen:
            first = kernel[chosen[0], chosen[0]]
            is_printed = settings.stop_rule == "printed"
            ratio = np.log(gain[pick]) / np.log(first) if is_printed else gain[pick] / first
            if ratio < settings.stop_ratio:
                break
        chosen.append(pick)
    return chosen


def entropy(kernel):
    eigenvalues = np.linalg.eigvalsh(kernel)
    shares = eigenvalues[eigenvalues > 0] / eigenvalues[eigenvalues > 0].sum()
    return -(shares * np.log(shares)).sum() / np.log(len(kernel)) if len(kernel) > 1 else 0.0


def assert_matches(video, analysis, settings=DEFAULTS, near_tie=0.0):
    """Keyframes may part from the reference only where two gains are within `near_tie`."""
    assert analysis.keyframes.shape == (len(video.queries), settings.max_keyframes)
    for query, row in enumerate(analysis.keyframes.tolist()):
        kernel = query_kernel(video, query, settings)
        assert abs(analysis.entropy[query] - entropy(kernel)) < 1e-4
        np.testing.assert_allclose(analysis.relevance[query], kernel.diagonal(), rtol=2e-3)
        expected = determinant_greedy(kernel, settings)
        expected += [-1] * (len(row) - len(expected))
        if row != expected:
            step = next(i for i in range(len(row)) if row[i] != expected[i])
            gain, stop = gains(kernel, row[:step]), settings.stop_ratio * kernel.diagonal().max()
            ours, theirs = (gain[p] if p >= 0 else stop for p in (row[step], expected[step]))
            assert abs(ours / theirs - 1) < near_tie, (row, expected)


def _unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)
