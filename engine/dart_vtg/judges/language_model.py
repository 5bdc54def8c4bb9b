"""The language model as a judge: it reads a candidate's keyframes, and votes on each."""

import asyncio
import math
from typing import TYPE_CHECKING, NamedTuple

from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Hooks
from dart_vtg.judges.interface import Verdict
from dart_vtg.judges.keyframes.edges import edge_samples
from dart_vtg.judges.keyframes.planner import Candidate
from dart_vtg.judges.paths.reader import Outcome, Reader, Shot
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

# Enough to keep a GPU's batches full, and few enough that their keyframes fit in memory.
_PROMPTS_IN_FLIGHT = 96
# No model's "not there" counts for more than this.
_SUREST_ABSENCE = 0.98


class _Loaded(NamedTuple):
    backend: "Backend"
    reader: Reader
    frames: FrameStore


class LanguageModelJudge:
    def __init__(self, loader: Loader, compute: Compute, decoders: Decoders, hooks: Hooks) -> None:
        self._loader, self._compute, self._decoders, self._hooks = loader, compute, decoders, hooks
        # Not on the compute thread: a download must not hold up queries that need no model.
        self._found = Lazy(lambda: asyncio.to_thread(self._find))
        self._loaded = Lazy(self._load)
        # For each route, so that slow prompts never hold back fast ones.
        self._slots = {route: asyncio.Semaphore(_PROMPTS_IN_FLIGHT) for route in Route}

    async def is_needed(self, settings: Settings) -> bool:
        if settings.chosen_method.model_role is None:
            return False
        if is_asked_for(settings, self._hooks):
            return True
        is_known_weak = self._loader.choice.model == PRESETS["small"].model
        if settings.model_weight == 0 or (is_known_weak and not settings.base_url):
            return False
        return (await self._found.get()).is_trusted

    async def describe(self, settings: Settings) -> Setup:
        is_needed = await self.is_needed(settings)
        return (await self._found.get()).setup if is_needed else self._loader.setup

    async def start(self) -> None:
        await self._loaded.get()

    async def judge(
        self, video: Video, track: Track, query: Query, candidate: Candidate
    ) -> Verdict:
        (window, keyframes, _, route), settings = candidate, query.settings
        shown, outcome = await self._ask(video, track, query, window, [*keyframes], route)
        verdict = Verdict(
            candidate._replace(keyframes={sample: keyframes[sample] for sample in shown}),
            transcript=outcome.transcript,
            usage=outcome.usage,
            warnings=tuple(outcome.warnings),
        )
        if not (reading := outcome.reading):
            return verdict
        for sample, role in zip(shown, reading.roles or (), strict=False):
            keyframes[sample].role = role
        weight, inside = await self._weight(settings), dict(zip(shown, reading.inside, strict=True))
        trust = min(weight / TRUSTED_WEIGHT, 1)
        refines = settings.chosen_method.model_role == "evidence"

        is_worth_it = refines and route == Route.SLOW and trust * reading.sureness >= 0.5
        if is_worth_it and (edges := edge_samples(window, inside, settings.max_keyframes)):
            shown, second = await self._ask(video, track, query, window, edges, Route.FAST)
            verdict = verdict._replace(usage=verdict.usage + second.usage)
            if second.reading and second.reading.span:
                inside = dict(zip(shown, second.reading.inside, strict=True)) | inside

        samples = sorted(inside)
        values = [weight * reading.sureness * (2 * inside[sample] - 1) for sample in samples]
        absent = min(max(reading.absent, 0.5), _SUREST_ABSENCE)
        votes = Votes(window, samples, values, trust * math.log(absent / (1 - absent)))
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

    async def _ask(
        self,
        video: Video,
        track: Track,
        query: Query,
        window: range,
        samples: list[int],
        route: Route,
    ) -> tuple[list[int], Outcome]:
        """`samples` come most important first. Those that were shown return in time order."""
        _, reader, frames = await self._loaded.get()
        async with self._slots[route]:
            pictures = await frames.get(video, list(map(track.frame_id, samples)))
            times = track.timeline.times_seconds[samples].round(3).tolist()
            shots, span = list(map(Shot, times, pictures)), track.timeline.span(window)
            outcome = await reader.read(query.text, shots, span, route, query.settings)
        return sorted(samples[: outcome.shown]), outcome

    def _find(self) -> "BackendLoader":
        from dart_vtg.judges.backends.loading import BackendLoader

        return BackendLoader(self._loader)

    async def _load(self) -> _Loaded:
        found = await self._found.get()
        with self._hooks.loading(found.setup):
            backend = await asyncio.to_thread(found.load, self._compute)
        frames = FrameStore(self._decoders, backend.chat.frame_size, self._compute.clock)
        return _Loaded(backend, Reader(backend, self._hooks.prompts or Prompts()), frames)
