"""How well a text matches every frame of a video."""

from typing import NamedTuple

import torch
from cachetools import LRUCache

from dart_vtg.evidence.frames.track import EmbeddedVideo
from dart_vtg.models.encoder import Encoder, QueryFeature
from dart_vtg.settings import Settings
from dart_vtg.video.timeline import Curve

_KEPT_TEXTS = 4096


class Scoring(NamedTuple):
    video: EmbeddedVideo | None  # None asks for the text's feature alone
    text: str
    settings: Settings


class ScoredQuery(NamedTuple):
    text: str
    feature: torch.Tensor
    similarity: Curve
    warnings: list[str]


class Scorer:
    """To be called from one thread."""

    def __init__(self, encoder: Encoder) -> None:
        self._encoder = encoder
        self._kept: LRUCache[str, QueryFeature] = LRUCache(_KEPT_TEXTS)

    def __call__(self, scorings: list[Scoring]) -> list[ScoredQuery]:
        wordings = [_wordings(scoring) for scoring in scorings]
        texts = dict.fromkeys(text for own in wordings for text in own)
        found = {text: self._kept[text] for text in texts if text in self._kept}
        if missing := [text for text in texts if text not in found]:
            found.update(zip(missing, self._encoder.embed_queries(missing), strict=True))
            self._kept.update(found)
        return [
            self._score(scoring, [found[text] for text in own])
            for scoring, own in zip(scorings, wordings, strict=True)
        ]

    def _score(self, scoring: Scoring, features: list[QueryFeature]) -> ScoredQuery:
        video, text, settings = scoring
        feature = torch.stack([one.feature for one in features]).mean(dim=0)
        similarity = video.similarity(feature) if video else torch.zeros(0).double().numpy()
        if video and settings.default_method == "refined" and settings.region_weight:
            similarity += settings.region_weight * video.region_gain(feature)
        warning = f"the encoder read only the query's first {self._encoder.max_query_tokens} tokens"
        return ScoredQuery(text, feature, similarity, [warning] if features[0].was_cut else [])


def _wordings(scoring: Scoring) -> list[str]:
    """An encoder's answer moves with a text's phrasing, and the mean of two moves less."""
    if scoring.settings.default_method != "refined":
        return [scoring.text]
    return [scoring.text.strip().removesuffix("."), f"a photo of {scoring.text.strip()}"]
