"""A query's plan: its window, its keyframes and its route."""

from typing import NamedTuple

from dart_vtg.batching import Batcher, Compute
from dart_vtg.embeddings import EmbeddedVideo
from dart_vtg.errors import SettingsError
from dart_vtg.hooks import Candidates, Hooks, Selector
from dart_vtg.keyframes.analyser import Analyser, WindowQuery
from dart_vtg.keyframes.context import context_samples
from dart_vtg.models.device import Device
from dart_vtg.results import Keyframe, Route
from dart_vtg.scoring import ScoredQuery
from dart_vtg.settings import Settings

_QUERIES_PER_BATCH = 1024


class Plan(NamedTuple):
    window: range
    keyframes: dict[int, Keyframe]  # by sample, the most important first
    entropy: float
    route: Route


class Planner:
    def __init__(self, settings: Settings, device: Device, compute: Compute, hooks: Hooks) -> None:
        self._settings, self._selector, self._router = settings, hooks.selector, hooks.router
        self._analyser = Batcher(
            compute, "keyframes", Analyser(settings.kernel, device), _QUERIES_PER_BATCH
        )

    async def plan(
        self, video: EmbeddedVideo, query: ScoredQuery, window: range, with_context: bool
    ) -> Plan:
        settings = self._settings
        picks, entropy, relevance = await self._analyser.submit(
            WindowQuery(video.features, video.timeline, window, query.feature)
        )
        route = Route.SLOW if entropy > settings.entropy_threshold else Route.FAST
        if self._selector or self._router:
            candidates = Candidates(
                query.text,
                video.features[list(window)].cpu().numpy(),
                video.timeline.times_seconds[window],
                query.similarity[window],
                relevance,
                picks,
                entropy,
            )
            picks = self._own_picks(self._selector, candidates) if self._selector else picks
            route = Route(self._router(candidates)) if self._router else route

        samples = [window[pick] for pick in picks]
        room = min(settings.context_frames, settings.max_keyframes - len(samples))
        context = context_samples(window, samples, room) if with_context else []
        keyframes = {
            sample: Keyframe(
                time_seconds=round(video.timeline.times_seconds[sample], 3),
                relevance=round(float(relevance[window.index(sample)]), 4),
                is_context=sample in context,
            )
            for sample in samples + context
        }
        return Plan(window, keyframes, entropy, route)

    def _own_picks(self, selector: Selector, candidates: Candidates) -> list[int]:
        picks = list(dict.fromkeys(map(int, selector(candidates))))
        count, most = len(candidates.times_seconds), self._settings.max_keyframes
        if not 1 <= len(picks) <= most or not all(0 <= pick < count for pick in picks):
            raise SettingsError(
                f"the selector returned {picks}; it must return 1 to {most} (max_keyframes) "
                f"indices from 0 to {count - 1}"
            )
        return picks
