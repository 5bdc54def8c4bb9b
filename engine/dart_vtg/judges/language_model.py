"""Shows the model the keyframes of a query's windows, and records what it said."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from dart_vtg.evidence.frames.track import EmbeddedVideo
from dart_vtg.judges.backends.messages import Backend
from dart_vtg.judges.keyframes.planner import Plan
from dart_vtg.judges.paths.prompts import Prompts
from dart_vtg.judges.paths.reader import Outcome, Reader, Shot
from dart_vtg.moments.votes import Votes
from dart_vtg.query import Question
from dart_vtg.results import Grounding, Route
from dart_vtg.runtime.concurrency import for_each
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Video
from dart_vtg.video.timeline import Span, Timeline

# Enough to keep a GPU's batches full, and few enough that their keyframes fit in memory.
_PROMPTS_IN_FLIGHT = 96


class Consultation(NamedTuple):
    plan: Plan
    outcome: Outcome

    @property
    def shown(self) -> list[int]:
        return sorted(list(self.plan.keyframes)[: self.outcome.shown])

    @property
    def votes(self) -> Votes | None:
        reading = self.outcome.reading
        return Votes(self.plan.window, self.shown, reading.evidence) if reading else None


class Consultant:
    def __init__(self, backend: Backend, frames: FrameStore, prompts: Prompts) -> None:
        self._frames, self._reader = frames, Reader(backend, prompts)
        # For each route, so that slow prompts never hold back fast ones.
        self._slots = {route: asyncio.Semaphore(_PROMPTS_IN_FLIGHT) for route in Route}

    async def consult(
        self, video: Video, embedded: EmbeddedVideo, question: Question, plans: Sequence[Plan]
    ) -> list[Consultation]:
        outcomes: dict[range, Outcome] = {}

        async def read(plan: Plan) -> None:
            times = [keyframe.time_seconds for keyframe in plan.keyframes.values()]
            frame_ids = [embedded.frame_id(embedded.nearest_embedded(s)) for s in plan.keyframes]
            async with self._slots[plan.route]:
                frames = await self._frames.get(video, frame_ids)
                outcomes[plan.window] = await self._reader.read(
                    question.query,
                    list(map(Shot, times, frames)),
                    embedded.timeline.span(plan.window),
                    plan.route,
                    question.settings,
                )

        await for_each(plans, len(plans), read)
        return [Consultation(plan, outcomes[plan.window]) for plan in plans]


def record(result: Grounding, consultations: list[Consultation], timeline: Timeline) -> None:
    """Tokens and warnings are those of all windows; the rest is of the best moment's."""
    if not consultations:
        return
    for _, outcome in consultations:
        result.warnings += [text for text in outcome.warnings if text not in result.warnings]
        result.usage.prompt_tokens += outcome.usage.prompt_tokens
        result.usage.completion_tokens += outcome.usage.completion_tokens
    best = Span(result.moments[0].start_seconds, result.moments[0].end_seconds)
    chosen = next(
        (one for one in consultations if timeline.span(one.plan.window).iou(best)), consultations[0]
    )
    plan, outcome = chosen
    result.route, result.spectral_entropy = plan.route, round(plan.entropy, 4)
    result.keyframes = [plan.keyframes[sample] for sample in chosen.shown]
    result.transcript = outcome.transcript
    if reading := outcome.reading:
        result.reasoning = reading.reasoning
        for keyframe, role in zip(result.keyframes, reading.roles or (), strict=False):
            keyframe.role = role
