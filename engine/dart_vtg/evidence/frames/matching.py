"""How well a text matches every sampled frame of a video."""

import asyncio
import hashlib
import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from cachetools import LRUCache

from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.evidence.frames.calibration import NONSENSE, Calibration
from dart_vtg.evidence.frames.recipes import recipes
from dart_vtg.evidence.frames.scanning import Scanner
from dart_vtg.evidence.interface import LOG_ODDS_PER_COSINE, Match
from dart_vtg.evidence.store import TrackStore
from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Observer
from dart_vtg.models.encoder import Encoder, Features, QueryFeature
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.settings import DEFAULT_MIN_SCORE, Settings
from dart_vtg.video.messages import Decoders, Video
from dart_vtg.video.timeline import Curve

_KEPT_TEXTS = 4096
_QUERIES_PER_BATCH = 64
_UNCALIBRATED = (
    "this encoder has no calibration, so its scores and `found` are rough; "
    "`dart-vtg fit` makes one from your labels"
)


class FrameEvidence:
    def __init__(
        self,
        encoder: Encoder,
        cache: EmbeddingCache,
        compute: Compute,
        decoders: Decoders,
        observer: Observer,
        embeds_all: bool,
    ) -> None:
        self._encoder, self._cache, self._embeds_all = encoder, cache, embeds_all
        scanner = Scanner(encoder, compute, decoders, cache, observer)
        self._store = TrackStore(scanner.scan, decoders, observer)
        self._texts = Batcher(compute, "embed", self._embed_texts, _QUERIES_PER_BATCH)
        self._products = Batcher(compute, "embed", _similarities, _QUERIES_PER_BATCH)
        self._kept: LRUCache[str, QueryFeature] = LRUCache(_KEPT_TEXTS)
        self.calibration = Lazy(self._calibrate)

    def key(self, video: Video) -> str:
        return self._keys(video)[0]

    async def index(self, video: Video, caches: Sequence[EmbeddingCache] = ()) -> Track:
        keys = self._keys(video)
        if video.source.is_sparse and self._embeds_all:
            video = video._replace(source=replace(video.source, min_change=0.0, is_sparse=False))
        return await self._store.get(video, keys, [*caches, self._cache])

    async def score(self, track: Track, text: str, settings: Settings) -> Match:
        (feature, was_cut), calibration = await asyncio.gather(
            self.text_feature(text, settings), self.calibration.get()
        )
        refines = settings.chosen_method.refines_curve
        product = track, feature, calibration, settings.region_weight * refines
        cosines, nonsense = await self._products.submit(product)
        warning = f"the encoder read only the query's first {self._encoder.max_query_tokens} tokens"
        warnings = [warning] * was_cut
        if settings.found_threshold is not None:
            curve = LOG_ODDS_PER_COSINE * (cosines - settings.found_threshold)
            curve += math.log(DEFAULT_MIN_SCORE / (1 - DEFAULT_MIN_SCORE))
        else:
            curve = calibration.log_odds(cosines, nonsense, feature, track.scene, refines)
            if calibration.plain is None and "score_shift" not in settings.model_fields_set:
                warnings.append(_UNCALIBRATED)
        return Match(curve, cosines, track.changes / calibration.moving_distance, feature, warnings)

    async def text_feature(self, text: str, settings: Settings) -> QueryFeature:
        wordings = [text.strip().removesuffix(".")]
        if settings.chosen_method.refines_curve:
            # An encoder's answer moves with a text's phrasing, and the mean of two moves less.
            wordings.append(f"a photo of {text.strip()}")
        return await self._texts.submit(wordings)

    def _keys(self, video: Video) -> list[str]:
        source, (revision, dtype, size) = video.source, self._encoder.signature
        sampling = video.digest, source.decoder, source.sample_fps
        known = recipes(dtype, source.min_change, source.is_sparse, self._embeds_all)
        names = (repr((*sampling, (revision, one.dtype, size), one.thinning)) for one in known)
        return [hashlib.sha256(name.encode()).hexdigest() for name in names]

    async def _calibrate(self) -> Calibration:
        nonsense, _ = await self._texts.submit([NONSENSE])
        return Calibration.of(nonsense)

    def _embed_texts(self, wordings: list[list[str]]) -> list[QueryFeature]:
        texts = dict.fromkeys(text for own in wordings for text in own)
        found = {text: self._kept[text] for text in texts if text in self._kept}
        if missing := [text for text in texts if text not in found]:
            found.update(zip(missing, self._encoder.embed_queries(missing), strict=True))
            self._kept.update(found)
        means = (np.stack([found[text].feature for text in own]).mean(0) for own in wordings)
        return list(map(QueryFeature, means, (found[own[0]].was_cut for own in wordings)))


def _similarities(
    batch: list[tuple[Track, Features, Calibration, float]],
) -> list[tuple[Curve, Curve]]:
    """For each text, its cosines and those of nonsense."""
    return [
        (track.similarity(text, weight), track.baseline(calibration.nonsense, weight))
        for track, text, calibration, weight in batch
    ]
