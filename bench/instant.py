"""Engines whose models take no time, for measuring everything else."""

import numpy as np

from dart_vtg import AsyncGrounder, Grounding, Keyframe, Moment
from dart_vtg.models.device import Device
from dart_vtg.models.encoder import QueryFeature, unit
from dart_vtg.models.presets import Setup
from dart_vtg.video.messages import FrameSize

SETUP = Setup("small", "similarity", "instant", "0", None, None, None, "CPU", "float32")
# As large as a real slow-path result.
RESULT = Grounding(
    id="",
    video="",
    query="",
    duration_seconds=30,
    found=True,
    moments=[Moment(start_seconds=4.333, end_seconds=9.667, score=0.8123)],
    route="slow",
    spectral_entropy=0.5234,
    keyframes=[
        Keyframe(time_seconds=i + 0.167, relevance=0.1234, role="during") for i in range(15)
    ],
    reasoning="words " * 50,
)


class InstantEncoder:
    device = Device(False, "float32")
    frame_size = FrameSize(224, 224, "stretch")
    signature, max_query_tokens = ("instant", "float32", frame_size), 64
    _features = unit(np.random.default_rng(0).standard_normal((256, 768), np.float32))

    def embed_runs(self, runs):
        return self._features[: sum(map(len, runs)), None]

    def embed_queries(self, queries):
        return [QueryFeature(self._features[len(query) % 256], False) for query in queries]


class InstantLoader:
    setup = SETUP

    def load_encoder(self):
        return InstantEncoder()


class InstantModels(AsyncGrounder):
    """Decoding, the cache and the similarity method are real."""

    def _make_loader(self):
        return InstantLoader()


class InstantAnswers(InstantModels):
    """Nothing of the engine runs."""

    async def ground_many(self, pairs):
        return [
            RESULT.model_copy(update={"video": video, "query": query}) for video, query in pairs
        ]
