"""Made-up curves of log odds, at three samples a second, and what the engine makes of them."""

from types import SimpleNamespace

import numpy as np

from dart_vtg import Settings
from dart_vtg.evidence.interface import Match
from dart_vtg.moments.intent import intent_of
from dart_vtg.moments.order.alignment import Proposal
from dart_vtg.moments.ranking import Ranker
from dart_vtg.moments.spans import smooth
from dart_vtg.video.timeline import Timeline


def noisy(count, *events, background=-4.0):
    """Events are (start, stop, height), in samples."""
    curve = np.full(count, background)
    for start, stop, height in events:
        curve[start:stop] = height
    return smooth(curve + np.random.default_rng(0).normal(0, 0.5, count), 2, [])


def ranker(curve, query="a cat", movement=None, cuts=(), **options):
    timeline = Timeline((np.arange(len(curve)) + 0.5) / 3, len(curve) / 3, 3)
    track = SimpleNamespace(timeline=timeline, cuts=lambda _: np.array(cuts, int))
    match = Match(curve, curve, np.ones(len(curve)) if movement is None else movement, None, [])
    return Ranker(Settings(**options), track, intent_of(query), match)


def moments(curve, *arguments, **options):
    return ranker(curve, *arguments, **options).moments(Proposal(curve))


def spans(found):
    return [(round(one.start_seconds), round(one.end_seconds)) for one in found]
