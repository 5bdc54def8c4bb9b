"""The language model as a judge: it reads a candidate, and votes on each sample that it saw."""

import asyncio
import logging
import math
from typing import TYPE_CHECKING, NamedTuple

from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Hooks
from dart_vtg.judges.interface import Verdict
from dart_vtg.judges.keyframes.planner import Candidate
from dart_vtg.judges.trust import TIE_BREAKING_WEIGHT, TRUSTED_WEIGHT, is_asked_for
from dart_vtg.models.loading import Loader
from dart_vtg.models.presets import PRESETS, Setup
from dart_vtg.models.prompts import Prompts
from dart_vtg.moments.votes import Votes
from dart_vtg.query import Query
from dart_vtg.results import Route
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.settings import Settings
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video

if TYPE_CHECKING:
    from dart_vtg.judges.backends.interface import Backend
    from dart_vtg.judges.backends.loading import BackendLoader
    from dart_vtg.judges.keyframes.viewing import KeyframeViewer
    from dart_vtg.judges.native_video.reader import VideoReader

logger = logging.getLogger(__name__)

# No model's "not there" counts for more than this.
_SUREST_ABSENCE = 0.98
_DECISIVE = 0.5  # as a share of a trusted model's sure answer


class _Loaded(NamedTuple):
    backend: "Backend"
    keyframes: "KeyframeViewer"
    video: "VideoReader"


class LanguageModelJudge:
    def __init__(self, loader: Loader, compute: Compute, decoders: Decoders, hooks: Hooks) -> None:
        self._loader, self._compute, self._decoders, self._hooks = loader, compute, decoders, hooks
        # Not on the compute thread: a download must not hold up queries that need no model.
        self._found = Lazy(lambda: asyncio.to_thread(self._find))
        self._loaded = Lazy(self._load)
        self._is_trusted = Lazy(self._check_trust)

    async def is_needed(self, settings: Settings) -> bool:
        if not (role := settings.chosen_method.model_role):
            return False
        is_wanted = is_asked_for(settings, self._hooks) or (
            settings.model_weight != 0 and await self._is_trusted.get()
        )
        if is_wanted and settings.every and role == "evidence":
            return await self._reads_video()  # an answer about keyframes names only one span
        return is_wanted

    async def describe(self, settings: Settings) -> Setup:
        is_needed = await self.is_needed(settings)
        return (await self._found.get()).setup if is_needed else self._loader.setup

    async def start(self) -> None:
        await self._loaded.get()

    async def judge(
        self, video: Video, track: Track, query: Query, candidate: Candidate
    ) -> Verdict:
        settings, (_, viewer, video_reader) = query.settings, await self._loaded.get()
        weight, window = await self._weight(settings), candidate.window
        trust = min(weight / TRUSTED_WEIGHT, 1)
        is_evidence = settings.chosen_method.model_role == "evidence"
        if is_evidence and await self._reads_video():
            outcome = await video_reader.read(video, track, query, window, candidate.route)
        else:
            candidate, outcome = await viewer.view(video, track, query, candidate)
            # A second prompt pays only where the first answer will decide the span.
            is_decisive = outcome.reading and trust * outcome.reading.conviction >= _DECISIVE
            if is_evidence and is_decisive and candidate.route == Route.SLOW:
                outcome = await viewer.view_edges(video, track, query, candidate, outcome)

        verdict = Verdict(
            candidate,
            transcript=outcome.transcript,
            usage=outcome.usage,
            warnings=tuple(outcome.warnings),
        )
        if not (reading := outcome.reading):
            return verdict
        values = weight * reading.votes_at(track.timeline.times_seconds[window.start : window.stop])
        absent = min(max(reading.absent, 0.5), _SUREST_ABSENCE)
        votes = Votes(window, values, trust * reading.conviction * math.log(absent / (1 - absent)))
        return verdict._replace(votes=votes, span=reading.span, reasoning=reading.reasoning)

    async def check_health(self) -> None:
        if loaded := self._loaded.if_ready:
            await loaded.backend.check_health()

    async def aclose(self) -> None:
        if loaded := await self._loaded.release():
            await loaded.backend.aclose()

    async def _weight(self, settings: Settings) -> float:
        if settings.model_weight is not None:
            return settings.model_weight
        return TRUSTED_WEIGHT if (await self._found.get()).is_trusted else TIE_BREAKING_WEIGHT

    async def _reads_video(self) -> bool:
        """A caller's own selector or prompts are about keyframes."""
        hooks = self._hooks
        return (await self._found.get()).takes_video and not (hooks.selector or hooks.prompts)

    async def _check_trust(self) -> bool:
        settings = self._loader.settings
        is_chosen = bool(settings.model or settings.base_url)
        if not is_chosen and self._loader.choice.model == PRESETS["small"].model:
            return False  # known without a request to the Hub
        if not (found := await self._found.get()).is_trusted:
            logger.warning(
                "%s is too small to be trusted, so it is not consulted; "
                "--model-weight, --route or --method paper runs it",
                found.model.name,
            )
        return found.is_trusted

    def _find(self) -> "BackendLoader":
        from dart_vtg.judges.backends.loading import BackendLoader

        return BackendLoader(self._loader)

    async def _load(self) -> _Loaded:
        found = await self._found.get()
        with self._hooks.loading(found.setup):
            backend = await asyncio.to_thread(found.load, self._compute)

        from dart_vtg.judges.keyframes.viewing import KeyframeViewer
        from dart_vtg.judges.native_video.reader import VideoReader
        from dart_vtg.judges.paths.reader import Reader

        hooks, clock = self._hooks, self._compute.clock
        frames = FrameStore(self._decoders, backend.chat.frame_size, clock)
        viewer = KeyframeViewer(Reader(backend, hooks.prompts or Prompts()), frames)
        video_reader = VideoReader(backend, self._decoders, clock)
        return _Loaded(backend, viewer, video_reader)
