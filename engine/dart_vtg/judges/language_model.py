"""The language model as a judge: it reads a candidate's keyframes, and votes on each."""

import asyncio
from typing import NamedTuple

from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Hooks
from dart_vtg.judges.backends.interface import Backend
from dart_vtg.judges.backends.loading import BackendLoader
from dart_vtg.judges.interface import Verdict
from dart_vtg.judges.keyframes.planner import Candidate
from dart_vtg.judges.paths.prompts import Prompts
from dart_vtg.judges.paths.reader import Reader, Shot
from dart_vtg.models.loading import Loader
from dart_vtg.models.presets import Setup
from dart_vtg.moments.votes import Votes
from dart_vtg.query import Query
from dart_vtg.results import Route
from dart_vtg.runtime.batching import Compute
from dart_vtg.runtime.lazy import Lazy
from dart_vtg.settings import Settings
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video

# Enough to keep a GPU's batches full, and few enough that their keyframes fit in memory.
_PROMPTS_IN_FLIGHT = 96


class _Loaded(NamedTuple):
    backend: Backend
    reader: Reader
    frames: FrameStore


class LanguageModelJudge:
    def __init__(
        self,
        loader: Loader,
        compute: Compute,
        decoders: Decoders,
        hooks: Hooks,
        prompts: Prompts | None,
    ) -> None:
        self._loader, self._compute, self._decoders = loader, compute, decoders
        self._hooks, self._prompts = hooks, prompts
        # Not on the compute thread: a download must not hold up queries that need no model.
        self._found = Lazy(lambda: asyncio.to_thread(BackendLoader, loader))
        self._loaded = Lazy(self._load)
        # For each route, so that slow prompts never hold back fast ones.
        self._slots = {route: asyncio.Semaphore(_PROMPTS_IN_FLIGHT) for route in Route}

    async def is_needed(self, settings: Settings) -> bool:
        return settings.chosen_method.model_role is not None

    async def describe(self, settings: Settings) -> Setup:
        is_needed = await self.is_needed(settings)
        return (await self._found.get()).setup if is_needed else self._loader.setup

    async def start(self) -> None:
        await self._loaded.get()

    async def judge(
        self, video: Video, track: Track, query: Query, candidate: Candidate
    ) -> Verdict:
        _, reader, frames = await self._loaded.get()
        window, keyframes, _, route = candidate
        async with self._slots[route]:
            frame_ids = [track.frame_id(track.nearest_embedded(sample)) for sample in keyframes]
            times = [keyframe.time_seconds for keyframe in keyframes.values()]
            shots = list(map(Shot, times, await frames.get(video, frame_ids)))
            span = track.timeline.span(window)
            outcome = await reader.read(query.text, shots, span, route, query.settings)
        shown = {sample: keyframes[sample] for sample in sorted([*keyframes][: outcome.shown])}
        verdict = Verdict(
            candidate._replace(keyframes=shown),
            transcript=outcome.transcript,
            usage=outcome.usage,
            warnings=tuple(outcome.warnings),
        )
        if not (reading := outcome.reading):
            return verdict
        for keyframe, role in zip(shown.values(), reading.roles or (), strict=False):
            keyframe.role = role
        weight = query.settings.model_weight
        weight = (await self._found.get()).weight if weight is None else weight
        votes = Votes(window, list(shown), [weight * (2 * p - 1) for p in reading.inside])
        return verdict._replace(votes=votes, span=reading.span, reasoning=reading.reasoning)

    async def check_health(self) -> None:
        if loaded := self._loaded.if_ready:
            await loaded.backend.check_health()

    async def aclose(self) -> None:
        if loaded := await self._loaded.release():
            await loaded.backend.aclose()

    async def _load(self) -> _Loaded:
        backend = await asyncio.to_thread((await self._found.get()).load, self._compute)
        frames = FrameStore(self._decoders, backend.chat.frame_size, self._compute.clock)
        return _Loaded(backend, Reader(backend, self._prompts or Prompts()), frames)
