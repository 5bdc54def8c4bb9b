from itertools import islice
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dart_vtg import Settings
from dart_vtg.moments.locator import Locator
from dart_vtg.moments.order.alignment import Proposal
from dart_vtg.moments.ranking import Ranker
from dart_vtg.moments.spans import RunRule, ranked_runs, smooth
from dart_vtg.moments.votes import Votes, joined
from dart_vtg.moments.windows import window_around
from dart_vtg.video.timeline import Span, Timeline

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
curves = st.lists(st.floats(-0.1, 0.2), min_size=1, max_size=30).map(np.array)
RULE = RunRule(0.3, 0.01, 0.04)
NO_CUTS = np.zeros(0, int)


def timeline(count):
    return Timeline((np.arange(count) + 0.5) / 3, count / 3 - 0.1, 3)


def ranker(count, **options):
    video = SimpleNamespace(timeline=timeline(count), cuts=lambda _: NO_CUTS)
    video.entry = SimpleNamespace(features=np.ones((count, 1)))
    return Ranker(Settings(**options), video)


def noisy(count, *events):
    """A background of 0.03, and events as (start, stop, height)."""
    curve = np.full(count, 0.03)
    for start, stop, height in events:
        curve[start:stop] = height
    return smooth(curve + np.random.default_rng(0).normal(0, 0.01, count), 2)


def best_spans(curve, count):
    runs = Locator(Settings(), np.ones((len(curve), 1)), NO_CUTS).runs(curve)
    return [Span(run.start, run.stop) for run in islice(runs, count)]


@quick
@given(curves)
def test_the_first_run_has_the_maximum_sum_and_runs_never_overlap(curve):
    gains, runs = curve - RULE.level(curve), list(ranked_runs(curve, RULE))
    best = max(gains[i:j].sum() for j in range(len(curve) + 1) for i in range(j))
    assert gains[runs[0]].sum() == pytest.approx(best)
    assert sorted(sample for run in runs for sample in run) == list(range(len(curve)))


@quick
@given(curves)
def test_moments_lie_in_the_video_with_falling_scores(curve):
    line = timeline(len(curve))
    moments = ranker(len(curve), top_k=5).moments(Proposal(curve))
    assert all(
        0 <= m.start_seconds < m.end_seconds <= round(line.duration_seconds, 3) for m in moments
    )
    assert [m.score for m in moments] == sorted((m.score for m in moments), reverse=True)


def test_the_models_span_ranks_first_and_is_not_repeated():
    curve = np.zeros(90)
    curve[9:21], curve[60:69] = 0.12, 0.11
    moments = ranker(90, top_k=2, method="paper").moments(Proposal(curve), Span(3.2, 7.1))
    assert [(m.start_seconds, m.end_seconds) for m in moments] == [(3.2, 7.1), (20, 23)]


def test_ten_seconds_stand_out_in_an_hour():
    curve = np.random.default_rng(0).normal(0.02, 0.01, 10_800)
    curve[6000:6030] += 0.1
    best = timeline(10_800).span(next(ranked_runs(smooth(curve, 3), RULE)))
    assert best.iou(Span(2000, 2010)) > 0.8


def test_smoothing_does_not_reach_across_a_cut():
    step = np.repeat([0.0, 1.0], 6)
    assert smooth(step, 3, np.array([6])) == pytest.approx(step)


def test_the_models_votes_decide_between_equal_peaks():
    curve = np.zeros(60)
    curve[10:20] = curve[40:50] = 0.1
    for votes, start in [([0.005, -0.005], 10), ([-0.005, 0.005], 40)]:
        assert (
            next(ranked_runs(joined(curve, [Votes(range(60), [15, 45], votes)]), RULE)).start
            == start
        )


@quick
@given(st.integers(0, 10**5), st.integers(1, 10**5), st.integers(0, 10**5))
def test_a_window_holds_its_event_in_a_bounded_number_of_frames(before, length, after):
    total = before + length + after
    window = window_around(range(before, before + length), total, 384)
    assert min(total, 192) <= len(window) <= 384
    assert 0 <= window.start <= before and before + length <= window.stop <= total


@quick
@given(curves)
def test_refined_runs_cover_the_video_once(curve):
    features, cuts = np.ones((len(curve), 1)), np.arange(3, len(curve), 7)
    runs = Locator(Settings(window_frames=8), features, cuts).runs(curve)
    assert sorted(sample for run in runs for sample in run) == list(range(len(curve)))


@pytest.mark.parametrize("length", [6, 30, 380, 900, 4000])
@pytest.mark.parametrize("start", [0, 370, 5000])
def test_an_event_of_any_length_comes_out_whole_anywhere_in_an_hour(start, length):
    [best] = best_spans(noisy(10_800, (start, start + length, 0.13)), 1)
    assert best.iou(Span(start, start + length)) > 0.8


def test_a_short_peak_beats_a_long_shoulder():
    [best] = best_spans(noisy(10_800, (1000, 3000, 0.11), (7000, 7030, 0.14)), 1)
    assert best.iou(Span(7000, 7030)) > 0.8


def test_repeats_close_together_stay_apart():
    first, second = sorted(best_spans(noisy(90, (10, 34, 0.13), (43, 67, 0.13)), 2))
    assert min(first.iou(Span(10, 34)), second.iou(Span(43, 67))) > 0.8


def test_no_position_is_favoured():
    curve = noisy(90, (10, 40, 0.05))
    [forwards], [backwards] = best_spans(curve, 1), best_spans(curve[::-1], 1)
    assert forwards == pytest.approx((90 - backwards[1], 90 - backwards[0]), abs=1)


def test_the_model_reads_only_rival_windows_and_never_more_than_the_limit():
    events = [(start, start + 30, 0.13) for start in range(500, 10_000, 2000)]
    assert len(ranker(10_800).windows(Proposal(noisy(10_800, *events)))) == 3
    [window] = ranker(10_800).windows(Proposal(noisy(10_800, events[0], (5000, 5030, 0.09))))
    assert 515 in window
