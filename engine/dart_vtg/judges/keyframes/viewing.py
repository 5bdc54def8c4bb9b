"""Shows the model a candidate's keyframes, and then the frames around the event's edges."""

import asyncio
from typing import TypeAlias

from dart_vtg.evidence.track import Track
from dart_vtg.judges.keyframes.edges import edge_samples
from dart_vtg.judges.keyframes.planner import Candidate
from dart_vtg.judges.paths.reader import Outcome, Reader, Shot
from dart_vtg.judges.paths.reading import Reading
from dart_vtg.query import Query
from dart_vtg.results import Route, Usage
from dart_vtg.video.frame_store import FrameStore
from dart_vtg.video.messages import Video

Inside: TypeAlias = dict[int, float]  # by sample, the chance that it lies in the event

# Enough to keep a GPU's batches full, and few enough that their keyframes fit in memory.
_PROMPTS_IN_FLIGHT = 96


class KeyframeViewer:
    def __init__(self, reader: Reader, frames: FrameStore) -> None:
        self._reader, self._frames = reader, frames
        # For each route, so that slow prompts never hold back fast ones.
        self._slots = {route: asyncio.Semaphore(_PROMPTS_IN_FLIGHT) for route in Route}

    async def view(
        self, video: Video, track: Track, query: Query, candidate: Candidate
    ) -> tuple[Candidate, Outcome, Inside]:
        """The candidate returns with the keyframes that were shown, and their roles."""
        window, keyframes, _, route = candidate
        shown, outcome = await self._ask(video, track, query, window, [*keyframes], route)
        candidate = candidate._replace(keyframes={sample: keyframes[sample] for sample in shown})
        if not (reading := outcome.reading):
            return candidate, outcome, {}
        for sample, role in zip(shown, reading.roles or (), strict=False):
            keyframes[sample].role = role
        seen = dict(zip(shown, reading.inside, strict=True))
        return candidate, outcome, _with_ends(seen, window, reading)

    async def view_edges(
        self, video: Video, track: Track, query: Query, window: range, inside: Inside
    ) -> tuple[Inside, Usage]:
        """Adds to `inside` what lies between the keyframes on either side of each edge."""
        if not (edges := edge_samples(window, inside, query.settings.max_keyframes)):
            return inside, Usage()
        shown, outcome = await self._ask(video, track, query, window, edges, Route.FAST)
        if (reading := outcome.reading) and reading.span:
            seen = dict(zip(shown, reading.inside, strict=True)) | inside
            inside = _with_ends(seen, window, reading)
        return inside, outcome.usage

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


def _with_ends(seen: Inside, window: range, reading: Reading) -> Inside:
    """An event reaches beyond the outermost frames only if the model named the window's ends."""
    if not reading.reaches_ends:
        return seen
    first, last = map(min, reading.reaches_ends, (seen[min(seen)], seen[max(seen)]))
    return {window.start: first, window.stop - 1: last} | seen
