"""How much every sampled frame of a video looks like a picture."""

import asyncio
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache

from dart_vtg.evidence.images.calibration import CARD, ImageCalibration
from dart_vtg.evidence.images.views import views_of
from dart_vtg.evidence.track import Track
from dart_vtg.models.encoder import Encoder, Features
from dart_vtg.query_image import QueryImage
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.runtime.shared_work import SharedWork
from dart_vtg.video.messages import Pixels
from dart_vtg.video.timeline import Curve

_KEPT_IMAGES = 4096
_IMAGES_PER_BATCH = 8
_UNCALIBRATED = "this encoder has no calibration for images, so their scores and `found` are rough"


class Likeness(NamedTuple):
    similarity: Curve  # the cosines of the picture's best view
    log_odds: Curve  # that a frame is like the picture at all
    chances: Curve  # which are higher still for the picture's own shot
    warnings: list[str]


class ImageEvidence:
    """Reads the tracks that texts are matched with, so a video is embedded once for both."""

    def __init__(self, encoder: Encoder, compute: Compute) -> None:
        self._encoder = encoder
        self._views = Batcher(compute, "embed", self._embed, _IMAGES_PER_BATCH)
        self._kept: LRUCache[str, Features] = LRUCache(_KEPT_IMAGES)
        self._embedding: SharedWork[Features] = SharedWork()
        self.calibration = Lazy(self._calibrate)

    async def features(self, image: QueryImage) -> Features:
        """One for each view: (views, D)."""

        async def embed() -> Features:
            views = await asyncio.to_thread(views_of, image.pixels, self._encoder.frame_size)
            return await self._views.submit(views)

        if (features := self._kept.get(image.digest)) is None:
            features = self._kept[image.digest] = await self._embedding.join(image.digest, embed)
        return features

    async def score(self, track: Track, image: QueryImage) -> Likeness:
        views, calibration = await asyncio.gather(self.features(image), self.calibration.get())
        return await asyncio.to_thread(likeness, track, views, calibration)

    async def _calibrate(self) -> ImageCalibration:
        [card] = await self._views.submit(views_of(CARD, self._encoder.frame_size)[:1])
        return ImageCalibration.of(card)

    def _embed(self, images: list[list[Pixels]]) -> list[Features]:
        # Each is a run of its own, or an encoder of clips would take the views for movement.
        features = self._encoder.embed_runs([view[None] for views in images for view in views])
        return np.split(features[:, 0].copy(), np.cumsum(list(map(len, images)))[:-1])


def likeness(track: Track, views: Features, calibration: ImageCalibration) -> Likeness:
    products = track.entry.features @ views.T
    cosines, best = products.max(axis=1).astype(np.float64), views[products.max(axis=0).argmax()]
    log_odds = calibration.log_odds_alike(cosines, best, track.scene)
    warnings = [_UNCALIBRATED] * (not calibration.is_fitted)
    return Likeness(cosines, log_odds, calibration.chances(cosines, log_odds), warnings)
