"""Makes a candidate of a window: its keyframes, its entropy and its route."""

from typing import NamedTuple

from dart_vtg.errors import SettingsError
from dart_vtg.evidence.interface import Match
from dart_vtg.evidence.track import Track
from dart_vtg.hooks import Candidates, Hooks, Selector
from dart_vtg.judges.keyframes.analyser import Analyser, WindowQuery
from dart_vtg.judges.keyframes.context import context_samples
from dart_vtg.judges.keyframes.selectors import SELECTORS
from dart_vtg.models.device import Device
from dart_vtg.query import Query
from dart_vtg.results import Keyframe, Route
from dart_vtg.runtime.batching import Batcher, Compute
from dart_vtg.settings import Settings

_QUERIES_PER_BATCH = 1024


class Candidate(NamedTuple):
    window: range
    keyframes: dict[int, Keyframe]  # by sample, the most important first
    entropy: float
    route: Route


class Planner:
    def __init__(self, device: Device, compute: Compute, hooks: Hooks) -> None:
        self._selector, self._router = hooks.selector, hooks.router
        self._analyser = Batcher(compute, "keyframes", Analyser(device), _QUERIES_PER_BATCH)

    async def plan(
        self,
        track: Track,
        query: Query,
        match: Match,
        window: range,
        is_ordered: bool,
    ) -> Candidate:
        settings = query.settings
        picks, entropy, relevance = await self._analyser.submit(
            WindowQuery(
                track.entry.features, track.timeline, window, match.feature, settings.kernel
            )
        )
        route = _route(entropy, is_ordered, settings)
        if self._selector or self._router or settings.selection != "dpp":
            candidates = Candidates(
                query.text,
                track.entry.features[window],
                track.timeline.times_seconds[window],
                match.similarity[window],
                relevance,
                picks,
                entropy,
            )
            if self._selector:
                picks = _checked_picks(self._selector, candidates, settings.max_keyframes)
            elif select := SELECTORS.get(settings.selection):
                picks = select(candidates, settings.fixed_keyframes or len(picks))
            route = Route(self._router(candidates)) if self._router else route

        samples = [window[pick] for pick in picks]
        room = min(settings.context_frames, settings.max_keyframes - len(samples))
        context = context_samples(
            window, samples, room * (settings.chosen_method.model_role == "evidence")
        )
        keyframes = {
            sample: Keyframe(
                time_seconds=round(track.timeline.times_seconds[sample], 3),
                relevance=round(float(relevance[window.index(sample)]), 4),
                is_context=sample in context,
            )
            for sample in samples + context
        }
        return Candidate(window, keyframes, entropy, route)


def _route(entropy: float, is_ordered: bool, settings: Settings) -> Route:
    if settings.route != "adaptive":
        return Route(settings.route)
    return Route.SLOW if is_ordered or entropy > settings.entropy_threshold else Route.FAST


def _checked_picks(selector: Selector, candidates: Candidates, most: int) -> list[int]:
    picks, count = list(dict.fromkeys(map(int, selector(candidates)))), len(candidates.similarity)
    if not 1 <= len(picks) <= most or not all(0 <= pick < count for pick in picks):
        raise SettingsError(
            f"the selector returned {picks}; it must return 1 to {most} (max_keyframes) "
            f"indices from 0 to {count - 1}"
        )
    return picks
