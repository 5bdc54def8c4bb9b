"""How well a text matches every sampled frame of a video."""

import hashlib
from collections.abc import Sequence

import torch
from cachetools import LRUCache

from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.evidence.frames.scanning import Scanner
from dart_vtg.evidence.interface import Match
from dart_vtg.evidence.store import TrackStore
from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Observer
from dart_vtg.models.encoder import Encoder, QueryFeature
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Decoders, Video
from dart_vtg.video.timeline import Curve

_KEPT_TEXTS = 4096
_QUERIES_PER_BATCH = 64


class FrameEvidence:
    def __init__(
        self,
        encoder: Encoder,
        cache: EmbeddingCache,
        compute: Compute,
        decoders: Decoders,
        observer: Observer,
    ) -> None:
        self._encoder, self._cache = encoder, cache
        scanner = Scanner(encoder, compute, decoders, cache, observer)
        self._store = TrackStore(scanner.scan, decoders, encoder.device, observer)
        self._texts = Batcher(compute, "embed", self._embed_texts, _QUERIES_PER_BATCH)
        self._products = Batcher(compute, "embed", _similarities, _QUERIES_PER_BATCH)
        self._kept: LRUCache[str, QueryFeature] = LRUCache(_KEPT_TEXTS)

    def key(self, video: Video) -> str:
        source, signature = video.source, self._encoder.signature
        recipe = video.digest, source.decoder, source.sample_fps, signature, source.min_change
        return hashlib.sha256(repr(recipe).encode()).hexdigest()

    async def index(self, video: Video, caches: Sequence[EmbeddingCache] = ()) -> Track:
        return await self._store.get(video, self.key(video), [*caches, self._cache])

    async def score(self, track: Track, text: str, settings: Settings) -> Match:
        feature, was_cut = await self.text_feature(text, settings)
        region_weight = settings.region_weight * settings.chosen_method.refines_curve
        cosines = await self._products.submit((track, feature, region_weight))
        warning = f"the encoder read only the query's first {self._encoder.max_query_tokens} tokens"
        return Match(cosines, feature, [warning] * was_cut)

    async def text_feature(self, text: str, settings: Settings) -> QueryFeature:
        wordings = [text]
        if settings.chosen_method.refines_curve:
            # An encoder's answer moves with a text's phrasing, and the mean of two moves less.
            wordings = [text.strip().removesuffix("."), f"a photo of {text.strip()}"]
        return await self._texts.submit(wordings)

    def _embed_texts(self, wordings: list[list[str]]) -> list[QueryFeature]:
        texts = dict.fromkeys(text for own in wordings for text in own)
        found = {text: self._kept[text] for text in texts if text in self._kept}
        if missing := [text for text in texts if text not in found]:
            found.update(zip(missing, self._encoder.embed_queries(missing), strict=True))
            self._kept.update(found)
        means = (torch.stack([found[text].feature for text in own]).mean(0) for own in wordings)
        return list(map(QueryFeature, means, (found[own[0]].was_cut for own in wordings)))


def _similarities(batch: list[tuple[Track, torch.Tensor, float]]) -> list[Curve]:
    return [track.similarity(text, region_weight) for track, text, region_weight in batch]
