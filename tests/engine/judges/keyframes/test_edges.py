import pytest

from dart_vtg.judges.keyframes.edges import edge_gaps, edge_samples

WINDOW = range(100, 190)


@pytest.mark.parametrize(
    ("event", "gaps"),
    [
        (range(115, 141), [(110, 120), (135, 150)]),
        (range(120, 136), [(110, 120), (135, 150)]),
        (range(140, 145), [(135, 150)]),
        (WINDOW, [(99, 110), (150, 190)]),
    ],
)
def test_an_edge_lies_between_two_keyframes_or_beside_the_windows_end(event, gaps):
    assert edge_gaps(WINDOW, [150, 110, 135, 120], event) == gaps


def test_a_second_look_fills_each_gap_and_keeps_the_keyframes_that_bound_it():
    gaps = [(99, 109), (135, 150)]
    samples = edge_samples(WINDOW, gaps, most=24)
    assert samples == [101, 103, 105, 107, 138, 141, 144, 147, 109, 135, 150]
    assert len(edge_samples(WINDOW, gaps, most=8)) <= 8


def test_there_is_no_second_look_without_anything_unseen():
    assert edge_samples(WINDOW, [(110, 111), (120, 121)], most=24) == []
