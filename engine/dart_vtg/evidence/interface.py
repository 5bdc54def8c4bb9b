"""What the pipeline asks of a source of evidence."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.evidence.track import Track
from dart_vtg.models.encoder import Features, QueryFeature
from dart_vtg.settings import Settings
from dart_vtg.video.messages import Video
from dart_vtg.video.timeline import Curve

# Options that move a curve are given in cosines of SigLIP 2 base, whatever the encoder.
LOG_ODDS_PER_COSINE = 60


class Match(NamedTuple):
    """How well a text matches each sample of a track."""

    curve: Curve  # log odds
    similarity: Curve  # the encoder's own cosines
    movement: Curve  # 0 where the picture is still, and 1 or more where something plainly moves
    feature: Features  # the text's, in the space of the track's features
    warnings: list[str]


class Evidence(Protocol):
    """Sees a whole video once. Its track is cached, and serves every query."""

    def key(self, video: Video) -> str:
        """Names the video's content and all else that decides its track."""

    async def index(self, video: Video, caches: Sequence[EmbeddingCache] = ()) -> Track:
        """`caches` are further places where the track may be stored."""

    async def text_feature(self, text: str, settings: Settings) -> QueryFeature: ...

    async def score(self, track: Track, text: str, settings: Settings) -> Match: ...
