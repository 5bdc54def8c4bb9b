"""Puts a query and a whole window to the model, within its route's budget."""

import asyncio
from functools import lru_cache, partial

import numpy as np

from dart_vtg.errors import LimitError
from dart_vtg.evidence.track import Track
from dart_vtg.judges.backends.interface import Backend
from dart_vtg.judges.backends.messages import Request, Segment
from dart_vtg.judges.native_video.sampling import BUDGETS, Budget, frame_size, sample_window
from dart_vtg.judges.native_video.spans import GRAMMAR, NO_SPANS, QUESTION, read_spans
from dart_vtg.judges.paths.chances import chances_of, sureness
from dart_vtg.judges.paths.reader import Outcome
from dart_vtg.judges.paths.reading import Reading
from dart_vtg.models.prompts import as_plain_text
from dart_vtg.query import Query
from dart_vtg.results import Route, Transcript, Usage
from dart_vtg.runtime.stage_clock import StageClock
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Decoders, Video
from dart_vtg.video.timeline import Span, Timeline

# A slow prompt is 75 MB of pixels, and twice that or more once vLLM has prepared it.
_PROMPTS_IN_FLIGHT = {Route.FAST: 16, Route.SLOW: 6}
_KEPT_SIZES = 4
_LEAST_PAIR_TOKENS = 16


class VideoReader:
    def __init__(self, backend: Backend, decoders: Decoders, clock: StageClock) -> None:
        self._backend = backend
        self._frames = lru_cache(_KEPT_SIZES)(partial(FrameStore, decoders, clock=clock))
        self._slots = {route: asyncio.Semaphore(n) for route, n in _PROMPTS_IN_FLIGHT.items()}

    async def read(
        self, video: Video, track: Track, query: Query, window: range, route: Route
    ) -> Outcome:
        settings, timeline = query.settings, track.timeline
        question, span = QUESTION.format(query=as_plain_text(query.text)), timeline.span(window)
        max_tokens = min(settings.max_answer_tokens, self._backend.context_tokens // 4)
        budget = self._fit(BUDGETS[route], question, max_tokens, span)
        fps, first_index, samples = sample_window(timeline, window, budget.pairs)
        size = frame_size(
            *video.picture_size, 2 * budget.tokens / len(samples), settings.frame_side
        )
        async with self._slots[route]:
            frames = await self._frames(size).get(video, list(map(track.frame_id, samples)))
            parts = Segment(frames, fps, first_index), question
            request = Request(parts, GRAMMAR, max_tokens, priority=int(route == Route.SLOW))
            answer = await self._backend.generate(request)

        reading, warnings, transcript = None, [], None
        if (spans := read_spans(answer.text, span)) is None:
            warnings.append(
                "the model named no time that it was shown, so similarity alone decided"
            )
        else:
            inside = _inside(spans, timeline, window)
            absent = float(chances_of([NO_SPANS, "[["], answer, 0)[0])
            reading = Reading(spans[0] if spans else None, inside, sureness(answer, 0), absent)
        if settings.transcripts:
            transcript = Transcript(prompt=self._backend.chat.render(parts), answer=answer.text)
        usage = Usage(prompt_tokens=answer.prompt_tokens, completion_tokens=len(answer.tokens))
        return Outcome(len(window), reading, warnings, usage, transcript)

    def _fit(self, budget: Budget, question: str, answer_tokens: int, window: Span) -> Budget:
        """Less than `budget` where the model's context is short, as a server's may be."""
        chat, context = self._backend.chat, self._backend.context_tokens
        room = context - answer_tokens - len(chat.token_ids([Segment([], 0, 0), question]))
        latest = f"<{window.end_seconds + 1:.1f} seconds>"
        label_tokens = len(chat.tokenizer.tokenize(latest)) + 2  # and the marks around a pair
        if (pairs := min(budget.pairs, room // (label_tokens + _LEAST_PAIR_TOKENS))) < 1:
            raise LimitError(f"no frame fits beside the query in a context of {context} tokens")
        return Budget(pairs, min(budget.tokens, room - pairs * label_tokens))


def _inside(spans: list[Span], timeline: Timeline, window: range) -> dict[float, float]:
    times = timeline.times_seconds[window.start : window.stop]
    inside = np.zeros(len(times))
    for start, end in spans:
        inside[(start <= times) & (times <= end)] = 1
        inside[abs(times - (start + end) / 2).argmin()] = 1  # a short one may lie between samples
    return dict(zip(times.tolist(), inside.tolist(), strict=True))
