"""The shortlist from a large index of synthetic vectors, against exact search."""

from contextlib import closing

import numpy as np

from bench.generated.cases import UNRELATED
from bench.speed.recipe import StockEncoder
from bench.speed.workload import spread, timed
from dart_vtg import Grounder
from dart_vtg.library.vectors import VectorIndex, stretch_vectors
from dart_vtg.models.device import Device
from dart_vtg.sample_clip import QUERIES

_QUERIES, _SHORTLIST, _SHOTS, _STRETCHES_PER_SHOT = 40, 10, 180, 10


def measure(workload, hours=1000):
    """Videos of an hour vary by video, by shot and by moment, as the workload's frames do."""
    with closing(Grounder(workload.settings, method="similarity")) as grounder:
        setup = grounder.describe()
    encoder = StockEncoder(setup, Device.choose(workload.settings.device, setup.dtype))
    real = np.concatenate([encoder.video(video)[0] for video in workload.videos])
    mean = real.mean(axis=0)
    _, strengths, directions = np.linalg.svd(real - mean, full_matrices=False)
    # Flattened, since a library varies in more ways than a few videos do.
    mixing = np.sqrt(strengths)[:, None] * directions
    mixing *= np.linalg.norm(real - mean, axis=1).mean() / np.linalg.norm(mixing)
    texts = [*QUERIES.values(), *UNRELATED, *(label.query for label in workload.labels)]
    texts = list(dict.fromkeys(texts))[:_QUERIES]
    queries, random = np.stack([encoder.text(text) for text in texts]), np.random.default_rng(0)

    def noise(count):
        return random.standard_normal((count, len(mixing)), np.float32)

    index, waiting, best, rows = VectorIndex(workload.folder / "index"), {}, [], 0
    for number in range(hours):
        shots = (0.7 * noise(1) + 0.6 * noise(_SHOTS)).repeat(_STRETCHES_PER_SHOT, axis=0)
        features = mean + (shots + 0.4 * noise(len(shots))) @ mixing
        features /= np.linalg.norm(features, axis=1, keepdims=True)
        waiting[f"{number:064x}"] = stretch_vectors(features, fps=0.5)
        best.append((features @ queries.T).max(axis=0))
        if len(waiting) == 25 or number == hours - 1:
            index.add(waiting)
            rows, waiting = rows + sum(map(len, waiting.values())), {}
    building = timed(index.tidy)[0]

    def shortlist(text):
        return [int(key, 16) for key in index.nearest(encoder.text(text), _SHORTLIST)]

    first = timed(shortlist, "a cat")[0]
    seconds, found = zip(*(timed(shortlist, text) for text in texts), strict=True)
    exact = np.argsort(-np.array(best), axis=0)[:_SHORTLIST].T
    hits = [np.isin(truth, own).mean() for truth, own in zip(exact, found, strict=True)]
    return {
        "shortlist": {
            "hours": hours,
            "rows": rows,
            "queries": len(texts),
            "building_seconds": building,
            "first_seconds": first,
            "seconds": spread(seconds),
            "recall": float(np.mean(hits)),
        }
    }
