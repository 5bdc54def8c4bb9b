"""The default method with the small preset's real models, on clips with known answers."""

from itertools import accumulate, pairwise

import numpy as np
import pytest

from dart_vtg import Grounder
from dart_vtg.sample_clip import QUERIES, write_clip
from dart_vtg.video.timeline import Span


@pytest.fixture(scope="module")
def grounder():
    with Grounder(preset="small") as grounder:
        yield grounder


@pytest.mark.parametrize(
    "scenes",
    [[("rocket", 2.9), ("chelsea", 2), ("coffee", 5.3), ("astronaut", 2)], [("camera", 6)]],
    ids=["two seconds", "the whole clip"],
)
def test_distinct_scenes_are_found_and_an_absent_one_is_not(grounder, tmp_path, scenes):
    video = write_clip(tmp_path / "clip.mp4", scenes)
    *results, absent = grounder.ground_many(
        [*((video, QUERIES[name]) for name, _ in scenes), (video, "a whale jumps out of the sea")]
    )
    truths = pairwise(accumulate((seconds for _, seconds in scenes), initial=0))
    overlaps = [
        Span(*truth).iou(Span(result.moments[0].start_seconds, result.moments[0].end_seconds))
        for truth, result in zip(truths, results, strict=True)
    ]
    assert np.mean(overlaps) >= 0.8
    assert all(result.found and not result.warnings for result in results)
    assert not absent.found


def test_a_stated_order_picks_one_of_two_repeats_and_takes_the_slow_path(grounder, tmp_path):
    scenes = [("chelsea", 2), ("rocket", 2), ("chelsea", 2), ("coffee", 2)]
    video = write_clip(tmp_path / "clip.mp4", scenes)
    queries = ["the cat after the rocket", "before the rocket the cat", "the cat after the coffee"]
    later, earlier, never = grounder.ground_many((video, query) for query in queries)
    assert [round(result.moments[0].start_seconds) for result in (later, earlier)] == [4, 0]
    assert (later.route, later.found, never.found) == ("slow", True, False)
    both = grounder.ground(video, "a cat", top_k=2).moments
    assert sorted(round(moment.start_seconds) for moment in both) == [0, 4]


def test_search_ranks_the_video_that_shows_it_first(grounder, tmp_path):
    for name in ("coffee", "chelsea", "rocket"):
        write_clip(tmp_path / f"{name}.mp4", [("brick", 1), (name, 2)])
    best, *others = grounder.search(tmp_path, QUERIES["rocket"])
    assert (best.video, best.found) == (str(tmp_path / "rocket.mp4"), True)
    assert [round(moment.start_seconds) for moment in best.moments] == [1]
    assert [other.found for other in others] == [False, False]
