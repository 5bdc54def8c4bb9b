"""The moments that look like a picture: in each shot, the part around its most alike frame."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from dart_vtg.evidence.images.matching import Likeness
from dart_vtg.evidence.track import Track
from dart_vtg.moments.order.alignment import Proposal
from dart_vtg.moments.spans import runs_of
from dart_vtg.results import Keyframe, Moment
from dart_vtg.settings import Settings
from dart_vtg.video.timeline import Curve

# A moment reaches this share of the way from its shot's peak down to the video's floor, and within
# these cosines. So it is a whole shot among unlike ones, and a part of a video that has only one.
_DROP_SHARE, _LEAST_DROP, _MOST_DROP = 0.4, 0.03, 0.12
_FLOOR_PERCENTILE = 10
_PAUSE_SECONDS = 1
# A lesser peak of a shot is the picture again within this share of the drop, and else a guess.
_REPEAT_SHARE, _GUESS_SHARE = 0.5, 0.1
# The shots of one video resemble each other, so a lesser one must also stand out there. Its chance
# falls to a guess's between these shares of the way from the best peak down to the floor.
_FALLS, _LEAST_WAY = (0.2, 0.5), 0.2


def alike_moments(
    likeness: Likeness, track: Track, settings: Settings
) -> tuple[list[Moment], list[Keyframe]]:
    """Best first, and the most alike frame of the best and of each that is found."""
    timeline, moments, peaks = track.timeline, list[Moment](), list[int]()
    is_free = np.ones(len(timeline), bool)
    for chance, peak, run in sorted(_runs(likeness, track, settings), key=lambda one: -one[0]):
        score = round(chance, 4)
        if score < settings.min_score if settings.every else len(moments) == settings.top_k:
            break
        if not len(free := run.start + np.flatnonzero(is_free[run.start : run.stop])):
            continue
        is_free[max(free[0] - 1, 0) : free[-1] + 2] = False  # so that none touches another
        start, end = (round(one, 3) for one in timeline.span(range(free[0], free[-1] + 1)))
        moments.append(Moment(start_seconds=start, end_seconds=end, score=score))
        if score >= settings.min_score or not peaks:
            peaks.append(min(max(peak, free[0]), free[-1]))
    return moments, [
        Keyframe(
            time_seconds=round(timeline.times_seconds[peak], 3),
            relevance=round(likeness.chances[peak], 4),
        )
        for peak in sorted(peaks)
    ]


def narrowed(proposal: Proposal, log_odds_alike: Curve) -> Proposal:
    """A text's proposal, where the picture must match too: the weaker of the two decides."""
    curve = -np.logaddexp(-proposal.curve, -log_odds_alike)
    # The nearest run that an order leaves may not be one that looks like the picture.
    return proposal._replace(curve=curve, first=proposal.first if proposal.is_single else None)


def _runs(
    likeness: Likeness, track: Track, settings: Settings
) -> Iterator[tuple[float, int, range]]:
    """Each with its chance and its peak."""
    cosines, pause = likeness.similarity, _PAUSE_SECONDS * track.timeline.fps
    floor = np.percentile(cosines, _FLOOR_PERCENTILE)
    best = cosines.max()
    for start, stop in pairwise([0, *track.cuts(settings.cut_similarity).tolist(), len(cosines)]):
        top = cosines[start:stop].max()
        drop = min(max(_DROP_SHARE * (top - floor), _LEAST_DROP), _MOST_DROP)
        fall = (best - top) / max(best - floor, _LEAST_WAY)
        shot_share = float(np.interp(fall, _FALLS, (1, _GUESS_SHARE)))
        runs: list[range] = []
        for run in runs_of(cosines[start:stop] >= top - drop):
            goes_on = runs and start + run.start - runs[-1].stop <= pause
            runs.append(range(runs.pop().start if goes_on else start + run.start, start + run.stop))
        for run in runs:
            peak = run.start + int(cosines[run.start : run.stop].argmax())
            share = shot_share if cosines[peak] >= top - _REPEAT_SHARE * drop else _GUESS_SHARE
            yield share * float(likeness.chances[peak]), peak, run
