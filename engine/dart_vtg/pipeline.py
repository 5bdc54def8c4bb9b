"""The method, composed: features, keyframes and route, a path, and the moments that follow."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from dart_vtg.display.illustration import THUMBNAIL_SIZE, illustration, samples_to_show
from dart_vtg.evidence.cache import EmbeddingCache
from dart_vtg.evidence.frames.scoring import ScoredQuery, Scorer, Scoring
from dart_vtg.evidence.frames.store import Embeddings
from dart_vtg.evidence.frames.track import EmbeddedVideo
from dart_vtg.hooks import Hooks
from dart_vtg.judges.backends.messages import Backend
from dart_vtg.judges.keyframes.planner import Planner
from dart_vtg.judges.language_model import Consultant, record
from dart_vtg.models.encoder import Encoder
from dart_vtg.moments.order.alignment import Evidence
from dart_vtg.moments.order.ordering import ordered_evidence
from dart_vtg.moments.ranking import Ranker
from dart_vtg.moments.votes import joined
from dart_vtg.query import Question, check_paper_length
from dart_vtg.results import Grounding, Illustration
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.settings import Settings
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video
from dart_vtg.video.names import printable
from dart_vtg.video.timeline import Curve

_QUERIES_PER_BATCH = 64
_NO_REGIONS = "this video's cached features have no regions; delete the cache to gain them"


class Models(NamedTuple):
    encoder: Encoder
    backend: Backend | None
    model_weight: float


class Pipeline:
    def __init__(
        self, settings: Settings, models: Models, compute: Compute, decoders: Decoders, hooks: Hooks
    ) -> None:
        self._model_weight = models.model_weight
        cache = EmbeddingCache(settings.cache_folder, settings.cache_size)
        self.embeddings = Embeddings(models.encoder, compute, decoders, cache, hooks.observer)
        self.scorer = Batcher(compute, "embed", Scorer(models.encoder), _QUERIES_PER_BATCH)
        self._planner = Planner(models.encoder.device, compute, hooks)
        self._thumbnails = FrameStore(decoders, THUMBNAIL_SIZE, compute.clock)
        if backend := models.backend:
            frames = FrameStore(decoders, backend.chat.frame_size, compute.clock)
            self._consultant = Consultant(backend, frames, hooks.prompts)

    async def ground(self, video: Video, question: Question) -> Grounding:
        settings, method = question.settings, question.settings.default_method
        embedded = await self.embeddings.of(video, question.shelves)
        check_paper_length(question, embedded.timeline.duration_seconds)
        ranker = Ranker(settings, embedded)
        query, evidence = await self._match(embedded, question.query, settings, ranker)
        result = Grounding(
            id=question.id,
            video=printable(question.video.name),
            query=question.query,
            duration_seconds=round(embedded.timeline.duration_seconds, 3),
            warnings=embedded.entry.warnings + query.warnings,
        )

        consultations = []
        if method != "similarity":
            plans = await asyncio.gather(
                *(
                    self._planner.plan(embedded, query, window, settings, evidence.is_ordered)
                    for window in ranker.windows(evidence)
                )
            )
            consultations = await self._consultant.consult(video, embedded, question, plans)

        if method == "refined":
            weight = self._model_weight if settings.model_weight is None else settings.model_weight
            votes = [one.votes for one in consultations if one.votes]
            evidence = evidence._replace(curve=joined(evidence.curve, votes, weight))
            if embedded.entry.regions is None and settings.region_weight:
                result.warnings.append(_NO_REGIONS)
        if method == "paper" and (reading := consultations[0].outcome.reading):
            model_span, result.found = reading.span, reading.span is not None
        else:
            model_span, result.found = None, ranker.is_found(evidence)
        result.moments = ranker.moments(evidence, model_span)
        record(result, consultations, embedded.timeline)
        return result

    async def illustrate(
        self, video: Video, result: Grounding, settings: Settings, shelves: Sequence[EmbeddingCache]
    ) -> Illustration:
        embedded = await self.embeddings.of(video, shelves)
        _, evidence = await self._match(
            embedded, result.query, settings, Ranker(settings, embedded)
        )
        samples = samples_to_show(result, embedded.timeline)
        frames = await self._thumbnails.get(video, list(map(embedded.frame_id, samples)))
        pictures = {sample: frame.pixels for sample, frame in zip(samples, frames, strict=True)}
        return await asyncio.to_thread(illustration, evidence.curve, embedded.timeline, pictures)

    async def _match(
        self, video: EmbeddedVideo, text: str, settings: Settings, ranker: Ranker
    ) -> tuple[ScoredQuery, Evidence]:
        async def curve_of(part: str) -> Curve:
            scored = await self.scorer.submit(Scoring(video, part, settings))
            return ranker.smoothed(scored.similarity)

        query = await self.scorer.submit(Scoring(video, text, settings))
        whole = ranker.smoothed(query.similarity)
        if aligner := ranker.aligner:
            return query, await ordered_evidence(text, whole, aligner, curve_of)
        return query, Evidence(whole)
