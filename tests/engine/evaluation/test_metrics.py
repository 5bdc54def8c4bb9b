import pytest

from dart_vtg.evaluation.metrics import query_scores
from dart_vtg.video.timeline import Span


def test_an_overlap_exactly_at_a_threshold_counts_and_later_ranks_count_for_r5():
    scores = query_scores([Span(0, 5), Span(0, 9)], [Span(0, 10)], with_map=False)
    assert scores == {"miou": 0.5, "r1@0.3": 1, "r1@0.5": 1, "r1@0.7": 0, "r5@0.5": 1, "r5@0.7": 1}


def test_average_precision_lets_each_window_be_found_once():
    first, second, never = Span(0, 10), Span(20, 30), Span(40, 50)
    scores = query_scores([first, first, second], [first, second, never], with_map=True)
    assert scores["map"] == pytest.approx((1 + 2 / 3) / 3)


@pytest.mark.parametrize("window", [Span(5, 5), Span(9, 1)])
def test_an_empty_or_reversed_label_scores_nothing(window):
    assert query_scores([Span(5, 5), Span(1, 9)], [window], with_map=False)["r5@0.5"] == 0
