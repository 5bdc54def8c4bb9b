"""One query, from top to bottom: score, propose, judge, select."""

import asyncio
from collections.abc import Coroutine, Hashable
from typing import Any

import numpy as np
from cachetools import LRUCache

from dart_vtg.display.illustration import Illustration, illustration, outline
from dart_vtg.display.thumbnails import THUMBNAIL_SIZE
from dart_vtg.errors import QueryError
from dart_vtg.evidence.images.matching import ImageEvidence
from dart_vtg.evidence.interface import LOG_ODDS_PER_COSINE, Evidence, Match
from dart_vtg.evidence.track import Track
from dart_vtg.judges.interface import Judge, Verdict
from dart_vtg.judges.keyframes.planner import Candidate, Planner
from dart_vtg.models.encoder import Features
from dart_vtg.moments.intent import Intent, intent_of, without
from dart_vtg.moments.order.alignment import Aligner, Proposal
from dart_vtg.moments.order.ordering import ordered
from dart_vtg.moments.ranking import Ranker
from dart_vtg.moments.shots import alike_moments, narrowed
from dart_vtg.moments.votes import joined
from dart_vtg.query import Query, check_length
from dart_vtg.query_image import QueryImage
from dart_vtg.results import Grounding, Moment, Usage
from dart_vtg.runtime.concurrency import map_all
from dart_vtg.runtime.stage_clock import StageClock
from dart_vtg.settings import Settings
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video
from dart_vtg.video.names import printable
from dart_vtg.video.timeline import Curve

_KEPT_CURVES = 4096
# A picture's cosines spread some three times as far as a text's.
_IMAGE_SHARE = 1 / 3


class Pipeline:
    def __init__(
        self,
        evidence: Evidence,
        images: ImageEvidence,
        planner: Planner,
        judge: Judge,
        decoders: Decoders,
        clock: StageClock,
    ) -> None:
        self.evidence, self._planner, self._judge = evidence, planner, judge
        self.images = images
        self._thumbnails = FrameStore(decoders, THUMBNAIL_SIZE, clock)
        # Those behind recent results, so that drawing one does not ask the judge again.
        self._curves: LRUCache[Hashable, Curve] = LRUCache(_KEPT_CURVES)

    async def ground(self, video: Video, track: Track, query: Query) -> Grounding:
        check_length(query, track.timeline.duration_seconds)
        if query.image and not query.text:
            return await self._ground_image(video, track, query, query.image)
        settings, intent = query.settings, intent_of(query.text)
        match = await self.evidence.score(track, intent.event, settings)
        ranker = Ranker(settings, track, intent, match)
        proposal = await self._propose(track, settings, intent, match, ranker)
        if query.image:
            likeness = await self.images.score(track, query.image)
            proposal = narrowed(proposal, ranker.smoothed(likeness.log_odds))
            proposal = proposal._replace(warnings=(*proposal.warnings, *likeness.warnings))
        verdicts = await self._verdicts(video, track, query, match, proposal, ranker)

        answered = [verdict for verdict in verdicts if verdict.votes]
        votes, answer = [verdict.votes for verdict in answered if verdict.votes], None
        if settings.chosen_method.model_role == "answer" and answered:
            votes, answer = [], answered[0].span
            if not answer:  # the model says that it is not there
                proposal = proposal._replace(allowed=np.zeros(len(match.curve), bool), first=None)
        moments = ranker.moments(proposal, votes, answer)

        # Tokens and warnings are those of all windows; the rest is of the best moment's.
        holding = [
            verdict
            for verdict in verdicts
            if moments and track.timeline.span(verdict.candidate.window).iou(moments[0].span)
        ]
        warnings = [*intent.warnings, *match.warnings, *proposal.warnings]
        warnings += [warning for verdict in verdicts for warning in verdict.warnings]
        result = _result(
            query,
            track,
            moments,
            warnings,
            usage=sum((verdict.usage for verdict in verdicts), Usage()),
            **((holding or verdicts)[0].result_fields if verdicts else {}),
        )
        # Drawn in the encoder's cosines, with all that was added to them.
        offset = ranker.smoothed(match.similarity - match.curve / LOG_ODDS_PER_COSINE)
        drawn = joined(proposal.curve, votes) / LOG_ODDS_PER_COSINE + offset
        self._curves[_curve_key(video, result)] = outline(drawn)
        return result

    async def search_vector(self, query: Query) -> Features:
        """The frames that have the highest products with it are those to look at first."""
        parts = []
        if query.text:
            text = await self.evidence.text_feature(intent_of(query.text).event, query.settings)
            parts.append(text.feature)
        if query.image:
            parts.append(_IMAGE_SHARE * (await self.images.features(query.image)).mean(axis=0))
        return np.sum(parts, axis=0)

    async def illustrate(
        self, video: Video, track: Track, query: Query, result: Grounding
    ) -> Illustration:
        # Two images may have one name, so one that is at hand is scored again.
        if query.image or (points := self._curves.get(_curve_key(video, result))) is None:
            if result.image and not query.image:
                raise QueryError(f"this result is not recent, so give its image, {result.image}")
            points = self._curves[_curve_key(video, await self.ground(video, track, query))]
        # The keyframes, or where the method chose none, the middle of each moment.
        times = [one.time_seconds for one in result.keyframes]
        times = times or [sum(moment.span) / 2 for moment in result.moments]
        samples = [int(abs(track.timeline.times_seconds - time).argmin()) for time in times]
        frames = await self._thumbnails.get(video, list(map(track.frame_id, samples)))
        pictures = {sample: frame.pixels for sample, frame in zip(samples, frames, strict=True)}
        return await asyncio.to_thread(
            illustration, points, track.timeline, pictures, video.origin_seconds
        )

    async def _ground_image(
        self, video: Video, track: Track, query: Query, image: QueryImage
    ) -> Grounding:
        likeness = await self.images.score(track, image)
        moments, keyframes = alike_moments(likeness, track, query.settings)
        result = _result(query, track, moments, likeness.warnings, keyframes=keyframes)
        self._curves[_curve_key(video, result)] = outline(likeness.similarity)
        return result

    async def _propose(
        self, track: Track, settings: Settings, intent: Intent, match: Match, ranker: Ranker
    ) -> Proposal:
        async def curve_of(text: str) -> Curve:
            return ranker.refined((await self.evidence.score(track, text, settings)).curve)

        proposal = Proposal(ranker.refined(match.curve))
        if settings.chosen_method.reads_order and settings.read_order:
            aligner = Aligner(ranker.occurrences, settings.sample_fps)
            proposal = await ordered(intent.event, proposal.curve, aligner, curve_of)
        if not intent.unwanted:
            return proposal
        unwanted = await self.evidence.score(track, intent.unwanted, settings)
        return proposal._replace(
            curve=without(proposal.curve, ranker.smoothed(unwanted.curve)),
            first=proposal.first if proposal.is_single else None,  # the nearest may show the thing
        )

    async def _verdicts(
        self,
        video: Video,
        track: Track,
        query: Query,
        match: Match,
        proposal: Proposal,
        ranker: Ranker,
    ) -> list[Verdict]:
        def plan(window: range) -> Coroutine[Any, Any, Candidate]:
            return self._planner.plan(track, query, match, window, proposal.is_ordered)

        async def judge(window: range) -> Verdict:
            return await self._judge.judge(video, track, query, await plan(window))

        if not query.settings.chosen_method.model_role:
            return []
        # The judge sees no query's image, so it might choose a place that is unlike it.
        if not query.image and await self._judge.is_needed(query.settings):
            return await map_all(ranker.windows(proposal), judge)
        return [Verdict(await plan(ranker.windows(proposal)[0]))] if query.wants_keyframes else []


def _result(
    query: Query, track: Track, moments: list[Moment], warnings: list[str], **fields: Any
) -> Grounding:
    return Grounding(
        id=query.id,
        video=printable(query.video.name),
        duration_seconds=round(track.timeline.duration_seconds, 3),
        found=bool(moments) and moments[0].score >= query.settings.min_score,
        moments=moments,
        min_score=query.settings.min_score,
        warnings=list(dict.fromkeys([*track.entry.warnings, *warnings])),
        **query.result_fields,
        **fields,
    )


def _curve_key(video: Video, result: Grounding) -> Hashable:
    return (
        video.digest,
        video.source.from_seconds,
        video.source.to_seconds,
        result.label,
        *((*one.span, one.score) for one in result.moments[:1]),  # a search drops others
    )
