"""Single stages beside their alternatives: decoding, embedding, and keyframes with entropy."""

import tempfile
import time
from itertools import chain, islice

import numpy as np

from bench.speed import recipe
from bench.speed.workload import ratio, timed
from dart_kernels import VideoQueries, analyse
from dart_vtg import Grounder
from dart_vtg.errors import QueryError
from dart_vtg.models.device import Device
from dart_vtg.video import reading
from dart_vtg.video.messages import FrameSize
from dart_vtg.video.playback import pictures, source_of
from dart_vtg.video.writing import write_pictures

_SIDE, _SECONDS_OF_EACH, _FPS = 224, 4, 30
_SIZES = {"480p": (854, 480), "1080p": (1920, 1080)}
_KERNEL_VIDEOS, _KERNEL_QUERIES, _KERNEL_FRAMES = 256, 4, 96


def measure(workload):
    embedding, facts = _embedding(workload)
    return {"ratios": [*_decoding(workload), embedding, _kernels(workload)], "embedding": facts}


def _interleaved(workload, theirs, ours, **options):
    rounds = [[timed(one, **options)[0] for one in (theirs, ours)] for _ in range(workload.rounds)]
    return map(list, zip(*rounds, strict=True))


def _decoding(workload):
    for name, size in _SIZES.items():
        for b_frames, target in [("3", 1.4), ("0", 1)]:
            shots = (
                islice(
                    pictures(source_of(v), 0, FrameSize(*size, "stretch"), _FPS),
                    _SECONDS_OF_EACH * _FPS,
                )
                for v in workload.videos
            )
            path = write_pictures(workload.folder / "decoded.mp4", chain(*shots), _FPS, bf=b_frames)
            source = source_of(str(path))
            seconds = _interleaved(
                workload,
                lambda path=path: recipe.sampled(path, _SIDE),
                lambda source=source: list(
                    reading.scan(source, FrameSize(_SIDE, _SIDE, "stretch"))
                ),
                clock=time.process_time,
            )
            kind = "with" if int(b_frames) else "without"
            yield ratio(f"Decoding {name} {kind} B-frames, against decord", target, *seconds)


def _embedding(workload):
    """Ours is a whole `similarity` query, so it also pays for hashing, the cache and the text."""
    with tempfile.TemporaryDirectory() as cache:
        settings = workload.settings.changed(method="similarity", cache_dir=cache)
        with Grounder(settings) as grounder:
            setup = grounder.describe()
            device = Device.choose(settings.device, setup.dtype)
            stock = recipe.StockEncoder(setup, device)
            grounder.ground(*workload.warm_up)
            stock.video(workload.warm_up[0])
            theirs, ours, exact = [], [], {}
            for number in range(workload.rounds):
                videos = workload.videos[number :: workload.rounds]
                seconds, features = timed(lambda own=videos: [stock.video(one) for one in own])
                theirs.append(seconds)
                exact |= dict(zip(videos, features, strict=True))
                ours.append(timed(grounder.ground_many, [(one, "a cat") for one in videos])[0])
        frames = sum(len(features) for features, *_ in exact.values())
        facts = {"frames": frames, "routes_unchanged": _routes_unchanged(workload, cache)}
    return ratio("Video to embeddings, against decord with transformers", 2, theirs, ours), facts


def _routes_unchanged(workload, cache):
    """Every query is asked of every video, with and without embedding every frame."""

    def routes(min_change):
        entropies, threshold = {}, workload.settings.entropy_threshold

        def note(candidates):
            entropies[video, candidates.query] = candidates.spectral_entropy
            raise QueryError("only the route is wanted")

        options = {"cache_dir": cache, "min_change": min_change, "router": note, "max_windows": 1}
        with Grounder(workload.settings, **options) as grounder:
            for video in workload.videos:
                grounder.ground_many((video, label.query) for label in workload.labels)
        return {key: entropy > threshold for key, entropy in entropies.items()}

    thinned, whole = routes(None), routes(0)
    return {
        "queries": len(whole),
        "share": float(np.mean([thinned.get(k) == whole[k] for k in whole])),
    }


def _kernels(workload):
    def unit(vectors):
        return (vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)).astype(np.float32)

    random, times = np.random.default_rng(0), np.arange(_KERNEL_FRAMES) / 3
    steps = random.normal(size=(_KERNEL_VIDEOS, _KERNEL_FRAMES, 768)).astype(np.float32)
    steps[:, 0] *= 8  # so that frames drift from one look, as a shot's do
    queries = unit(random.normal(size=(_KERNEL_VIDEOS, _KERNEL_QUERIES, 768)))
    videos = [
        VideoQueries(f, times, q) for f, q in zip(unit(steps.cumsum(1)), queries, strict=True)
    ]

    def loop():
        for features, _, own in videos:
            base = recipe.base_kernel(features, times)
            for query in own:
                recipe.keyframes_and_entropy(base, features @ query)

    seconds = _interleaved(workload, loop, lambda: analyse(videos))
    return ratio("Keyframes and entropy on the CPU, against a NumPy loop", 2, *seconds)
