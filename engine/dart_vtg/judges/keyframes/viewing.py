"""Shows the model a candidate's keyframes, and then the frames around the event's edges."""

import asyncio

import numpy as np

from dart_vtg.evidence.track import Track
from dart_vtg.judges.keyframes.edges import edge_gaps, edge_samples
from dart_vtg.judges.keyframes.planner import Candidate
from dart_vtg.judges.paths.reader import Outcome, Reader, Shot
from dart_vtg.query import Query
from dart_vtg.results import Route
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Video

# Enough to keep a GPU's batches full, and few enough that their keyframes fit in memory.
_PROMPTS_IN_FLIGHT = 96


class KeyframeViewer:
    def __init__(self, reader: Reader, frames: FrameStore) -> None:
        self._reader, self._frames = reader, frames
        # For each route, so that slow prompts never hold back fast ones.
        self._slots = {route: asyncio.Semaphore(_PROMPTS_IN_FLIGHT) for route in Route}

    async def view(
        self, video: Video, track: Track, query: Query, candidate: Candidate
    ) -> tuple[Candidate, Outcome]:
        """The candidate returns with the keyframes that were shown, and their roles."""
        window, keyframes, _, route = candidate
        shown, outcome = await self._ask(video, track, query, window, [*keyframes], route)
        candidate = candidate._replace(keyframes={sample: keyframes[sample] for sample in shown})
        if outcome.reading and outcome.reading.roles:
            for sample, role in zip(shown, outcome.reading.roles, strict=True):
                keyframes[sample].role = role
        return candidate, outcome

    async def view_edges(
        self, video: Video, track: Track, query: Query, candidate: Candidate, first: Outcome
    ) -> Outcome:
        """The first look, with what lies between the keyframes on either side of each edge."""
        assert first.reading
        window, most = candidate.window, query.settings.max_keyframes
        samples = np.arange(window.start, window.stop)
        times = track.timeline.times_seconds[samples]
        inside = first.reading.inside_at(times)
        if not len(held := samples[first.reading.votes_at(times) > 0]):
            return first
        gaps = edge_gaps(window, [*candidate.keyframes], range(held[0], held[-1] + 1))
        if not (edges := edge_samples(window, gaps, most)):
            return first
        _, second = await self._ask(video, track, query, window, edges, Route.FAST)
        if second.reading and second.reading.span:
            for before, after in gaps:
                unseen = (before < samples) & (samples < after)
                inside[unseen] = second.reading.inside_at(times[unseen])
        chances = dict(zip(times.tolist(), inside.tolist(), strict=True))
        reading = first.reading._replace(inside=chances)
        return first._replace(reading=reading, usage=first.usage + second.usage)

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
        async with self._slots[route]:
            pictures = await self._frames.get(video, list(map(track.frame_id, samples)))
            times = track.timeline.times_seconds[samples].round(3).tolist()
            shots, span = list(map(Shot, times, pictures)), track.timeline.span(window)
            outcome = await self._reader.read(query.text, shots, span, route, query.settings)
        return sorted(samples[: outcome.shown]), outcome
