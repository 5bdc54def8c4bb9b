from dart_vtg.judges.keyframes.edges import edge_samples


def test_a_second_look_fills_the_gap_at_each_edge_and_keeps_its_bounds():
    inside = {0: 0.1, 10: 0.9, 30: 0.9, 35: 0.8, 50: 0.2, 70: 0}
    samples = edge_samples(range(90), inside, most=24)
    assert samples == [2, 4, 6, 8, 38, 41, 44, 47, 0, 10, 35, 50]
    assert len(edge_samples(range(90), inside, most=8)) == 8


def test_it_stays_in_the_window_where_the_event_may_reach_its_ends():
    assert edge_samples(range(100, 105), {102: 1}, most=24) == [100, 101, 103, 104, 102]


def test_there_is_none_without_an_event_or_without_anything_unseen():
    assert edge_samples(range(9), {2: 0.4, 6: 0.1}, most=24) == []
    assert edge_samples(range(9), {2: 0, 3: 1, 4: 0}, most=24) == []
