"""Turns a query's curve into ranked moments, each with the chance that the event is there."""

from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np

from dart_vtg.evidence.interface import LOG_ODDS_PER_COSINE, Match
from dart_vtg.evidence.log_odds import chance_of
from dart_vtg.evidence.track import Track
from dart_vtg.moments.intent import Intent
from dart_vtg.moments.order.alignment import Proposal
from dart_vtg.moments.spans import SpanRule, peak_of, smooth
from dart_vtg.moments.votes import Votes, joined, voted_runs
from dart_vtg.moments.windows import window_around
from dart_vtg.results import Moment
from dart_vtg.settings import DEFAULT_MIN_SCORE, Settings
from dart_vtg.video.timeline import Curve, Span

# A thing is there wherever that is likelier than not. An action's setting matches even while it
# does not happen, so that takes more.
_SURE_OF_THING, _SURE_OF_ACTION = 0, 2
# An action begins before it looks like itself, and ends after.
_ACTION_MARGIN_SECONDS = 1
# What a guess keeps of its chance, and an occurrence that barely rises above the level.
_GUESS_SHARE = 0.1
# An occurrence keeps all of it from this share of the way from the level to the highest peak.
_FULL_HEIGHT = 0.6
# In units of plain movement: below the first nothing moves, and the second is the least counted.
_STILL, _LEAST_MOVEMENT = 0.5, 0.15
_STILLNESS_COST, _IDLE_SHARE = 0.5, 0.25
# The model also reads windows whose peaks are within these log odds of the best.
_RIVAL_DROP = 1


class Ranker:
    def __init__(self, settings: Settings, track: Track, intent: Intent, match: Match) -> None:
        self._settings, self._timeline = settings, track.timeline
        self._cuts = track.cuts(settings.cut_similarity)
        self._margin = round(_ACTION_MARGIN_SECONDS * settings.sample_fps) * intent.names_action
        self._movement = match.movement if intent.names_movement else None
        self._share = intent.score_share
        is_still, min_drop = match.movement < _STILL, settings.min_level_drop * LOG_ODDS_PER_COSINE
        # A fixed camera's idle scene may likewise match a thing that only visits it.
        is_visitor = is_still.mean() > _IDLE_SHARE and not is_still[match.curve.argmax()]
        is_visitor = is_visitor and np.median(match.curve[is_still]) < match.curve.max() - min_drop
        self.rule = SpanRule(
            settings.level_share,
            min_drop,
            settings.max_level_drop * LOG_ODDS_PER_COSINE,
            _SURE_OF_ACTION if intent.names_action or is_visitor else _SURE_OF_THING,
            is_still,
        )

    def smoothed(self, curve: Curve) -> Curve:
        sigma_samples = 2 / 3 * self._settings.smoothing_seconds * self._settings.sample_fps
        return smooth(curve, sigma_samples, self._cuts)

    def refined(self, curve: Curve) -> Curve:
        """Smoothed, and for a query that names a movement, lower where there is none."""
        if self._movement is not None:
            curve = curve + _STILLNESS_COST * np.log(self._movement.clip(_LEAST_MOVEMENT, 1))
        return self.smoothed(curve)

    def occurrences(self, curve: Curve) -> list[range]:
        """Those that would be found at the default minimum, whatever this call's is."""
        return [run for run, chance in self._occurrences(curve) if chance >= DEFAULT_MIN_SCORE]

    def windows(self, proposal: Proposal) -> list[range]:
        """Where the model should look, best first."""
        count, settings = len(self._timeline), self._settings
        if settings.chosen_method.takes_whole_video or count <= settings.window_frames:
            return [range(count)]
        curve, best = proposal.curve, self._best(proposal, [])
        windows = [window_around(best, count, settings.window_frames)]
        for run in self.occurrences(curve):
            is_weak = peak_of(curve, run) < peak_of(curve, best) - _RIVAL_DROP
            if is_weak or len(windows) == settings.max_windows:
                break
            if proposal.allows(run) and not any(_touch(run, window) for window in windows):
                windows.append(window_around(run, count, settings.window_frames))
        return windows

    def moments(
        self, proposal: Proposal, votes: Sequence[Votes] = (), answer: Span | None = None
    ) -> list[Moment]:
        """The votes choose the best moment, unless a model's own `answer` is it."""
        settings, moments, score = self._settings, list[Moment](), 1.0
        odds_kept = np.exp(-min((one.doubt for one in votes), default=0))
        ranked = self._ranked(proposal, votes, answer)
        for run, chance in islice(ranked, None if settings.every else settings.top_k):
            chance *= odds_kept / (1 - chance + chance * odds_kept)
            score = min(score, round(float(self._share * chance), 4))  # scores never rise
            span = answer if answer and not moments else self._timeline.span(run)
            start, end = (round(seconds, 3) for seconds in span)
            moments.append(Moment(start_seconds=start, end_seconds=end, score=score))
        return [one for one in moments if one.score >= settings.min_score or not settings.every]

    def _ranked(
        self, proposal: Proposal, votes: Sequence[Votes], answer: Span | None
    ) -> Iterator[tuple[range, float]]:
        """The best run, the other occurrences and then guesses, each with its chance."""
        curve, wants_every = proposal.curve, self._settings.every
        runs = [one for one in self._occurrences(curve) if proposal.allows(one[0])]
        runs = self._with_voted(runs, proposal, votes)
        if answer or proposal.is_single or not wants_every:
            best = self._timeline.samples(answer) if answer else self._best(proposal, votes)
            # The calibration is of the highest peak, wherever the best run's edges fall.
            chance = self._chance(curve.max(), best) * (proposal.allows(best) or _GUESS_SHARE)
            runs = [(best, chance), *(one for one in runs if not _touch(one[0], best))]
        kept = bool(answer or proposal.first)  # in first place, whatever its chance
        yield from runs[:kept] + sorted(runs[kept:], key=lambda one: -one[1])
        if not wants_every:
            for run in self.rule.guesses(curve, [run for run, _ in runs]):
                yield run, _GUESS_SHARE * self._chance(peak_of(curve, run), run)

    def _with_voted(
        self, ranked: list[tuple[range, float]], proposal: Proposal, votes: Sequence[Votes]
    ) -> list[tuple[range, float]]:
        """A trusted model's spans come first. In their windows, no other is more than a guess."""
        curve, runs = proposal.curve, self._voted(proposal, votes)
        windows = [one.window for one in votes if any(_touch(one.window, run) for run in runs)]
        return [(run, self._chance(curve.max(), run)) for run in runs] + [
            (run, own * (_GUESS_SHARE if any(_touch(run, window) for window in windows) else 1))
            for run, own in ranked
            if not any(_touch(run, voted) for voted in runs)
        ]

    def _best(self, proposal: Proposal, votes: Sequence[Votes]) -> range:
        curve, allowed = joined(proposal.curve, votes), proposal.allowed
        has_votes = np.ptp(curve - proposal.curve) >= self.rule.min_drop  # not mere tie-breaks
        if proposal.first and not has_votes:
            return proposal.first
        if allowed is not None and allowed.any():
            curve = np.where(allowed, curve, curve.min() - self.rule.max_drop)
        best = self.rule.best(curve, 0 if has_votes else self._margin, self._cuts.tolist())
        # The curve has a say in which place is best, but a trusted model knows its edges better.
        voted = [run for run in self._voted(proposal, votes) if _touch(run, best)]
        return max(voted, key=lambda run: peak_of(curve, run), default=best)

    def _voted(self, proposal: Proposal, votes: Sequence[Votes]) -> list[range]:
        runs = voted_runs(len(proposal.curve), votes, self.rule.max_drop / 2)
        return list(filter(proposal.allows, runs))

    def _occurrences(self, curve: Curve) -> Iterator[tuple[range, float]]:
        level, top = self.rule.occurrence_level(curve), curve.max()
        for run in self.rule.occurrences(curve):
            height = (peak_of(curve, run) - level) / (top - level)
            # The highest peak says whether the event is there at all, and this one's height
            # whether it is the same again.
            yield run, self._chance(top, run) * min(max(height / _FULL_HEIGHT, _GUESS_SHARE), 1)

    def _chance(self, log_odds: float, run: range) -> float:
        settings = self._settings
        chance = float(chance_of(settings.score_scale * log_odds + settings.score_shift))
        if self._movement is None:
            return chance
        # However well a still scene matches, the movement does not happen in it.
        moves = (peak_of(self._movement, run) - _STILL) / (1 - _STILL)
        return chance * min(max(moves, _GUESS_SHARE), 1)


def _touch(one: range, other: range) -> bool:
    return one.start <= other.stop and other.start <= one.stop
