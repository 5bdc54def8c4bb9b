"""A query's cosine with every frame of a video."""

from typing import NamedTuple

import numpy as np
import torch
from cachetools import LRUCache

from dart_vtg.embeddings import EmbeddedVideo
from dart_vtg.models.encoder import Encoder, QueryFeature
from dart_vtg.spans import Curve

_KEPT_QUERIES = 1024


class ScoredQuery(NamedTuple):
    text: str
    feature: torch.Tensor
    similarity: Curve
    warnings: list[str]


class Scorer:
    """To be called from one thread."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._kept: LRUCache[str, QueryFeature] = LRUCache(_KEPT_QUERIES)

    def __call__(self, pairs: list[tuple[EmbeddedVideo, str]]) -> list[ScoredQuery]:
        found = {text: self._kept[text] for _, text in pairs if text in self._kept}
        if missing := list(dict.fromkeys(text for _, text in pairs if text not in found)):
            found.update(zip(missing, self._encoder.embed_queries(missing), strict=True))
            self._kept.update(found)
        return [self._score(video, text, found[text]) for video, text in pairs]

    def _score(self, video: EmbeddedVideo, text: str, query: QueryFeature) -> ScoredQuery:
        cosines = video.features @ query.feature.to(video.features.device)
        warning = f"the encoder read only the query's first {self._encoder.max_query_tokens} tokens"
        similarity = cosines.cpu().numpy().astype(np.float64)
        return ScoredQuery(text, query.feature, similarity, [warning] if query.was_cut else [])
