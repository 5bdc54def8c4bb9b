"""One query, from top to bottom: score, propose, judge, select."""

import asyncio
from collections.abc import Coroutine, Hashable
from typing import Any

import numpy as np
from cachetools import LRUCache

from dart_vtg.display.illustration import Illustration, illustration, outline
from dart_vtg.display.thumbnails import THUMBNAIL_SIZE
from dart_vtg.evidence.interface import LOG_ODDS_PER_COSINE, Evidence, Match
from dart_vtg.evidence.track import Track
from dart_vtg.judges.interface import Judge, Verdict
from dart_vtg.judges.keyframes.planner import Candidate, Planner
from dart_vtg.moments.intent import Intent, intent_of, without
from dart_vtg.moments.order.alignment import Aligner, Proposal
from dart_vtg.moments.order.ordering import ordered
from dart_vtg.moments.ranking import Ranker
from dart_vtg.moments.votes import joined
from dart_vtg.query import Query, check_length
from dart_vtg.results import Grounding, Usage
from dart_vtg.runtime.concurrency import map_all
from dart_vtg.runtime.stage_clock import StageClock
from dart_vtg.settings import Settings
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video
from dart_vtg.video.names import printable
from dart_vtg.video.timeline import Curve

_KEPT_CURVES = 4096


class Pipeline:
    def __init__(
        self,
        evidence: Evidence,
        planner: Planner,
        judge: Judge,
        decoders: Decoders,
        clock: StageClock,
    ) -> None:
        self.evidence, self._planner, self._judge = evidence, planner, judge
        self._thumbnails = FrameStore(decoders, THUMBNAIL_SIZE, clock)
        # Those behind recent results, so that drawing one does not ask the judge again.
        self._curves: LRUCache[Hashable, Curve] = LRUCache(_KEPT_CURVES)

    async def ground(self, video: Video, track: Track, query: Query) -> Grounding:
        check_length(query, track.timeline.duration_seconds)
        settings, intent = query.settings, intent_of(query.text)
        match = await self.evidence.score(track, intent.event, settings)
        ranker = Ranker(settings, track, intent, match)
        proposal = await self._propose(track, settings, intent, match, ranker)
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
        warnings = [*track.entry.warnings, *intent.warnings, *match.warnings, *proposal.warnings]
        warnings += [warning for verdict in verdicts for warning in verdict.warnings]
        result = Grounding(
            id=query.id,
            video=printable(query.video.name),
            query=query.text,
            duration_seconds=round(track.timeline.duration_seconds, 3),
            found=bool(moments) and moments[0].score >= settings.min_score,
            moments=moments,
            min_score=settings.min_score,
            warnings=list(dict.fromkeys(warnings)),
            usage=sum((verdict.usage for verdict in verdicts), Usage()),
            **((holding or verdicts)[0].result_fields if verdicts else {}),
        )
        # Drawn in the encoder's cosines, with all that was added to them.
        offset = ranker.smoothed(match.similarity - match.curve / LOG_ODDS_PER_COSINE)
        drawn = joined(proposal.curve, votes) / LOG_ODDS_PER_COSINE + offset
        self._curves[_curve_key(video, result)] = outline(drawn)
        return result

    async def illustrate(
        self, video: Video, track: Track, query: Query, result: Grounding
    ) -> Illustration:
        if (points := self._curves.get(_curve_key(video, result))) is None:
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
        windows = ranker.windows(proposal)
        if await self._judge.is_needed(query.settings):
            return await map_all(windows, judge)
        return [Verdict(await plan(windows[0]))]


def _curve_key(video: Video, result: Grounding) -> Hashable:
    return (
        video.digest,
        video.source.from_seconds,
        video.source.to_seconds,
        result.query,
        *((*one.span, one.score) for one in result.moments),
    )
