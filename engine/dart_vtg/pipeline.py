"""The method, composed: features, keyframes and route, a path, and the moments that follow."""

import asyncio
from typing import NamedTuple

from dart_vtg.backends.messages import Backend
from dart_vtg.batching import Batcher, Compute
from dart_vtg.cache import EmbeddingCache
from dart_vtg.embeddings import EmbeddedVideo, Embeddings
from dart_vtg.evidence import Ranker, joined
from dart_vtg.hooks import Hooks
from dart_vtg.illustration import THUMBNAIL_SIZE, illustration, samples_to_show
from dart_vtg.keyframes.planner import Plan, Planner
from dart_vtg.keyframes.windows import window_around
from dart_vtg.models.encoder import Encoder
from dart_vtg.paths.reader import Outcome, Reader, Shot
from dart_vtg.questions import Question, check_paper_length
from dart_vtg.results import Grounding, Illustration, Route, printable
from dart_vtg.scoring import ScoredQuery, Scorer
from dart_vtg.settings import Method, Settings
from dart_vtg.spans import Curve, smooth
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video

_QUERIES_PER_BATCH = 64
# Enough to keep a GPU's batches full, and few enough that their keyframes fit in memory.
_PROMPTS_IN_FLIGHT = 96


class Models(NamedTuple):
    encoder: Encoder
    backend: Backend | None
    model_weight: float


class Pipeline:
    def __init__(
        self, settings: Settings, models: Models, compute: Compute, decoders: Decoders, hooks: Hooks
    ) -> None:
        self._settings, self._model_weight = settings, models.model_weight
        cache = EmbeddingCache(settings.cache_folder, settings.cache_size)
        self._embeddings = Embeddings(models.encoder, compute, decoders, cache, hooks.observer)
        self._scorer = Batcher(compute, "embed", Scorer(models.encoder), _QUERIES_PER_BATCH)
        self._planner = Planner(settings, models.encoder.device, compute, hooks)
        self._thumbnails = FrameStore(decoders, THUMBNAIL_SIZE, compute.clock)
        if backend := models.backend:
            self._frames = FrameStore(decoders, backend.chat.frame_size, compute.clock)
            self._reader = Reader(backend, hooks.prompts, settings.max_answer_tokens)
            # For each route, so that slow prompts never hold back fast ones.
            self._prompt_slots = {route: asyncio.Semaphore(_PROMPTS_IN_FLIGHT) for route in Route}

    async def ground(self, video: Video, question: Question) -> Grounding:
        settings, method = self._settings, question.method
        embedded = await self._embeddings.of(video)
        timeline = embedded.timeline
        check_paper_length(question, timeline.duration_seconds, settings)
        query = await self._scorer.submit((embedded, question.query))
        curve, ranker = self._curve(embedded, query, method), Ranker(settings, method)
        result = Grounding(
            id=question.id,
            video=printable(question.video.name),
            query=question.query,
            duration_seconds=round(timeline.duration_seconds, 3),
            warnings=embedded.warnings + query.warnings,
        )

        reading = None
        if method != "similarity":
            window = range(len(timeline))
            if method == "refined":
                event = ranker.best_run(curve)
                window = window_around(event, len(timeline), settings.window_frames)
            plan = await self._planner.plan(embedded, query, window, method == "refined")
            outcome = await self._read(video, embedded, question.query, plan)
            shown, reading = sorted(list(plan.keyframes)[: outcome.shown]), outcome.reading
            _record(result, plan, shown, outcome)
            if reading and method == "refined":
                curve = joined(curve, window, shown, reading.evidence, self._model_weight)

        if reading and method == "paper":
            model_span, result.found = reading.span, reading.span is not None
        else:
            model_span, result.found = None, ranker.is_found(curve)
        result.moments = ranker.moments(curve, timeline, question.top_k, model_span)
        return result

    async def illustrate(self, video: Video, result: Grounding, method: Method) -> Illustration:
        embedded = await self._embeddings.of(video)
        curve = self._curve(embedded, await self._scorer.submit((embedded, result.query)), method)
        samples = samples_to_show(result, embedded.timeline)
        frames = await self._thumbnails.get(video, list(map(embedded.frame_id, samples)))
        pictures = {sample: frame.pixels for sample, frame in zip(samples, frames, strict=True)}
        return await asyncio.to_thread(illustration, curve, embedded.timeline, pictures)

    def _curve(self, embedded: EmbeddedVideo, query: ScoredQuery, method: Method) -> Curve:
        cuts = embedded.cuts(self._settings.cut_similarity) if method == "refined" else None
        sigma_samples = self._settings.smoothing_seconds * embedded.timeline.fps
        return smooth(query.similarity, sigma_samples, cuts)

    async def _read(self, video: Video, embedded: EmbeddedVideo, query: str, plan: Plan) -> Outcome:
        times = [keyframe.time_seconds for keyframe in plan.keyframes.values()]
        window = embedded.timeline.span(plan.window)
        async with self._prompt_slots[plan.route]:
            frames = await self._frames.get(video, [embedded.frame_id(s) for s in plan.keyframes])
            return await self._reader.read(
                query, list(map(Shot, times, frames)), window, plan.route
            )


def _record(result: Grounding, plan: Plan, shown: list[int], outcome: Outcome) -> None:
    result.route, result.spectral_entropy = plan.route, round(plan.entropy, 4)
    result.keyframes = [plan.keyframes[sample] for sample in shown]
    result.warnings += outcome.warnings
    result.usage = outcome.usage
    if outcome.reading and outcome.reading.roles:
        result.reasoning = outcome.reading.reasoning
        for keyframe, role in zip(result.keyframes, outcome.reading.roles, strict=True):
            keyframe.role = role
