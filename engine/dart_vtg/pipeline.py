"""One query, from top to bottom: score, propose, judge, select."""

import asyncio
from collections.abc import Hashable

from cachetools import LRUCache

from dart_vtg.display.illustration import Illustration, illustration, outline
from dart_vtg.display.thumbnails import THUMBNAIL_SIZE
from dart_vtg.evidence.interface import Evidence, Match
from dart_vtg.evidence.track import Track
from dart_vtg.judges.interface import Judge, Verdict
from dart_vtg.judges.keyframes.planner import Planner
from dart_vtg.moments.order.alignment import Proposal
from dart_vtg.moments.order.ordering import ordered
from dart_vtg.moments.ranking import Ranker
from dart_vtg.moments.votes import joined
from dart_vtg.query import Query, check_length
from dart_vtg.results import Grounding, Usage
from dart_vtg.runtime.concurrency import map_all
from dart_vtg.runtime.stage_clock import StageClock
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
        settings, model_role = query.settings, query.settings.chosen_method.model_role
        ranker = Ranker(settings, track)
        match, proposal = await self._score(track, query, ranker)
        candidates = await map_all(
            ranker.windows(proposal) if model_role else [],
            lambda window: self._planner.plan(track, query, match, window, proposal.is_ordered),
        )
        verdicts = list(map(Verdict, candidates))
        if await self._judge.is_needed(settings):
            verdicts = await map_all(
                candidates, lambda candidate: self._judge.judge(video, track, query, candidate)
            )

        answered = [verdict for verdict in verdicts if verdict.votes]
        if model_role == "answer" and answered:
            moments, found = ranker.moments(proposal, answered[0].span), bool(answered[0].span)
        else:
            votes = [verdict.votes for verdict in verdicts if verdict.votes]
            proposal = proposal._replace(curve=joined(proposal.curve, votes))
            moments, found = ranker.moments(proposal), ranker.is_found(proposal)

        # Tokens and warnings are those of all windows; the rest is of the best moment's.
        spans = (track.timeline.span(verdict.candidate.window) for verdict in verdicts)
        holding = [v for v, span in zip(verdicts, spans, strict=True) if span.iou(moments[0].span)]
        warnings = [*track.entry.warnings, *match.warnings]
        warnings += [warning for verdict in verdicts for warning in verdict.warnings]
        result = Grounding(
            id=query.id,
            video=printable(query.video.name),
            query=query.text,
            duration_seconds=round(track.timeline.duration_seconds, 3),
            found=found,
            moments=moments,
            warnings=list(dict.fromkeys(warnings)),
            usage=sum((verdict.usage for verdict in verdicts), Usage()),
            **((holding or verdicts)[0].result_fields if verdicts else {}),
        )
        self._curves[_curve_key(video, result)] = outline(proposal.curve)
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

    async def _score(self, track: Track, query: Query, ranker: Ranker) -> tuple[Match, Proposal]:
        async def curve_of(text: str) -> Curve:
            return ranker.smoothed((await self.evidence.score(track, text, query.settings)).curve)

        match = await self.evidence.score(track, query.text, query.settings)
        whole = ranker.smoothed(match.curve)
        if aligner := ranker.aligner:
            return match, await ordered(query.text, whole, aligner, curve_of)
        return match, Proposal(whole)


def _curve_key(video: Video, result: Grounding) -> Hashable:
    return video.digest, result.query, *((*one.span, one.score) for one in result.moments)
