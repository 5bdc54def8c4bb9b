from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

from dart_vtg.moments.order.alignment import Proposal
from dart_vtg.moments.spans import SpanRule, smooth
from dart_vtg.moments.votes import Votes
from dart_vtg.moments.windows import window_around
from dart_vtg.video.timeline import Span
from tests.support.curves import moments, noisy, ranker, spans

quick = settings(max_examples=100, derandomize=True, deadline=None, database=None)
curves = st.lists(st.floats(-8, 8), min_size=1, max_size=30).map(np.array)
HOUR = 10_800


def steps(count, *events, background=-4.0):
    curve = np.full(count, background, float)
    for start, stop, height in events:
        curve[start:stop] = height
    return curve


@quick
@given(curves)
def test_with_no_break_the_best_run_has_the_greatest_sum(curve):
    rule = SpanRule(0.65, 0.6, 100, np.inf, np.zeros(len(curve), bool))
    gains = curve - rule.level(curve, 0.65)
    most = max(gains[i:j].sum() for j in range(len(curve) + 1) for i in range(j))
    assert gains[rule.best(curve)].sum() == pytest.approx(most)


@quick
@given(curves, st.booleans(), st.sampled_from(["a cat", "a man jumps"]))
def test_moments_lie_in_the_video_never_touch_and_have_falling_scores(curve, every, query):
    found = moments(curve, query, top_k=10, every=every, min_score=0)
    times = sorted(one.span for one in found)
    assert times[0][0] >= 0 and times[-1][1] <= round(len(curve) / 3, 3)
    assert all(one[0] < one[1] < other[0] for one, other in pairwise(times))
    assert [one.score for one in found] == sorted((one.score for one in found), reverse=True)


def test_a_score_is_the_peaks_chance_as_fit_rescales_it():
    curve = steps(60, (9, 21, 1))
    assert moments(curve)[0].score == pytest.approx(expit(1), abs=1e-4)
    [rescaled] = moments(curve, score_scale=2, score_shift=-3)
    assert rescaled.score == pytest.approx(expit(-1), abs=1e-4)


@pytest.mark.parametrize("every", [False, True])
@pytest.mark.parametrize("length", [6, 30, 380, 900, 4000])
@pytest.mark.parametrize("start", [0, 5000])
def test_an_event_of_any_length_comes_out_whole_anywhere_in_an_hour(start, length, every):
    [best] = moments(noisy(HOUR, (start, start + length, 2)), every=every)
    assert best.span.iou(Span(start / 3, (start + length) / 3)) > 0.6 + 0.25 * (length > 6)


@pytest.mark.parametrize("options", [{"every": True}, {"top_k": 10}])
def test_passes_are_found_and_the_idle_scene_is_not_though_it_matches_well(options):
    passes = [(300, 312, 4), (4000, 4015, 3.5), (9000, 9012, 3.8)]
    movement = steps(HOUR, *((start, stop, 2) for start, stop, _ in passes), background=0.1)
    found = moments(steps(HOUR, *passes, background=2), "a van", movement, **options)
    assert spans(one for one in found if one.score >= 0.3) == [
        (100, 104),
        (3000, 3004),
        (1333, 1338),
    ]


def test_every_has_no_limit_and_gives_nothing_for_an_absent_event():
    assert len(moments(np.tile(steps(30, (9, 15, 2)), 500), every=True)) == 500
    assert moments(noisy(90, (9, 15, -2)), every=True) == []


def test_a_thing_that_is_there_throughout_is_one_moment():
    swaying = 2.5 + 0.8 * np.sin(np.arange(180) / 7)
    assert spans(moments(swaying, top_k=10)) == spans(moments(swaying, every=True)) == [(0, 60)]


def test_a_short_shallow_pause_does_not_divide_an_occurrence_but_an_idle_one_does():
    curve = steps(300, (30, 123, 1), (75, 78, -1.5))
    assert spans(moments(curve, every=True)) == [(10, 41)]
    movement = steps(300, (75, 78, 0), background=1)
    assert spans(moments(curve, movement=movement, every=True)) == [(10, 25), (26, 41)]


def test_a_movement_is_not_found_where_nothing_moves():
    curve, still = np.full(60, 4.0), np.zeros(60)
    assert moments(curve, "a man steals the red car", still)[0].score < 0.11
    assert moments(curve, "a red car", still)[0].score > 0.98


def test_an_action_is_widened_but_not_across_a_cut():
    curve = steps(90, (30, 60, 1), background=0)
    assert spans(moments(curve, "a man eats")) == [(9, 21)]
    assert spans(moments(curve, "a man eats", cuts=[30])) == [(10, 21)]


def test_a_short_peak_beats_a_long_shoulder():
    [best] = moments(noisy(HOUR, (1000, 3000, 1), (6000, 6030, 4)))
    assert best.span.iou(Span(2000, 2010)) > 0.8


def test_no_position_is_favoured():
    curve = noisy(90, (10, 40, -3))
    [forwards], [backwards] = moments(curve), moments(curve[::-1])
    assert forwards.span == pytest.approx([30 - edge for edge in backwards.span[::-1]], abs=0.01)


def test_the_models_span_ranks_first_and_is_not_repeated():
    curve = steps(90, (9, 21, 2), (60, 69, 1.5))
    found = ranker(curve, top_k=2).moments(Proposal(curve), answer=Span(3.2, 7.1))
    assert [one.span for one in found] == [(3.2, 7.1), (20, 23)]


@pytest.mark.parametrize(("sign", "start"), [(1, 3), (-1, 13)])
def test_the_models_votes_decide_between_equal_peaks(sign, start):
    curve = steps(60, (9, 21, 2), (39, 51, 2))
    votes = Votes(range(60), sign * np.repeat([0.001, -0.001], 30))
    assert spans(ranker(curve).moments(Proposal(curve), [votes])) == [(start, start + 4)]


def test_a_models_doubt_is_taken_from_the_log_odds():
    curve = steps(60, (9, 21, 2))
    [best] = ranker(curve).moments(Proposal(curve), [Votes(range(60), np.zeros(60), doubt=3)])
    assert best.score == pytest.approx(expit(-1), abs=1e-4)


def test_the_model_reads_only_rival_windows_and_never_more_than_the_limit():
    events = [(start, start + 30, 2) for start in range(500, 10_000, 2000)]
    many, one = noisy(HOUR, *events), noisy(HOUR, events[0], (5000, 5030, 0))
    assert len(ranker(many).windows(Proposal(many))) == 3
    [window] = ranker(one).windows(Proposal(one))
    assert 515 in window


@quick
@given(st.integers(0, 10**5), st.integers(1, 10**5), st.integers(0, 10**5))
def test_a_window_holds_its_event_in_a_bounded_number_of_frames(before, length, after):
    total = before + length + after
    window = window_around(range(before, before + length), total, 384)
    assert min(total, 192) <= len(window) <= 384
    assert 0 <= window.start <= before and before + length <= window.stop <= total


def test_smoothing_does_not_reach_across_a_cut():
    step = np.repeat([0.0, 1.0], 6)
    assert smooth(step, 3, np.array([6])) == pytest.approx(step)
