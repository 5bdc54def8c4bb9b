import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dart_vtg import Settings
from dart_vtg.evidence import Ranker, joined
from dart_vtg.keyframes.windows import window_around
from dart_vtg.spans import RunRule, Span, Timeline, ranked_runs, smooth

quick = settings(max_examples=60, derandomize=True, deadline=None, database=None)
curves = st.lists(st.floats(-0.1, 0.2), min_size=1, max_size=30).map(np.array)
RULE = RunRule(0.3, 0.01, 0.04)


def timeline(count):
    return Timeline((np.arange(count) + 0.5) / 3, count / 3 - 0.1, 3)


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
    moments = Ranker(Settings(), "refined").moments(curve, line, 5, None)
    assert all(
        0 <= m.start_seconds < m.end_seconds <= round(line.duration_seconds, 3) for m in moments
    )
    assert [m.score for m in moments] == sorted((m.score for m in moments), reverse=True)


def test_the_models_span_ranks_first_and_is_not_repeated():
    curve = np.zeros(90)
    curve[9:21], curve[60:69] = 0.12, 0.11
    moments = Ranker(Settings(), "refined").moments(curve, timeline(90), 2, Span(3.2, 7.1))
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
    for votes, start in [([1, -1], 10), ([-1, 1], 40)]:
        assert (
            next(ranked_runs(joined(curve, range(60), [15, 45], votes, 0.005), RULE)).start == start
        )


@quick
@given(st.integers(0, 10**5), st.integers(1, 10**5), st.integers(0, 10**5))
def test_a_window_holds_its_event_in_a_bounded_number_of_frames(before, length, after):
    total = before + length + after
    window = window_around(range(before, before + length), total, 384)
    assert min(total, 192) <= len(window) <= 384
    assert 0 <= window.start <= before and before + length <= window.stop <= total
