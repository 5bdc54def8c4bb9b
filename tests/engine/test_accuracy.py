"""The default method with the small preset's real models, on clips with known answers."""

from itertools import accumulate, pairwise

import numpy as np
import pytest

from dart_vtg import Grounder
from dart_vtg.sample_clip import FPS, QUERIES, panned, photograph, write_clip
from dart_vtg.video.timeline import Span
from dart_vtg.video.writing import write_pictures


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


def test_a_stated_order_picks_one_of_two_repeats_and_takes_the_slow_path(grounder, cats):
    queries = ["the cat after the rocket", "before the rocket the cat", "the cat after the coffee"]
    later, earlier, never = grounder.ground_many((cats, query) for query in queries)
    assert [round(result.moments[0].start_seconds) for result in (later, earlier)] == [4, 0]
    assert (later.route, later.found, never.found) == ("slow", True, False)
    assert '"a whale" was not seen' in grounder.ground(cats, "a cat after a whale").warnings[0]


def test_search_ranks_the_video_that_shows_it_first(grounder, tmp_path):
    for name in ("coffee", "chelsea", "rocket"):
        write_clip(tmp_path / f"{name}.mp4", [("brick", 1), (name, 2)])
    best, *others = grounder.search(tmp_path, QUERIES["rocket"])
    assert (best.video, best.found) == (str(tmp_path / "rocket.mp4"), True)
    assert [round(moment.start_seconds) for moment in best.moments] == [1]
    assert [other.found for other in others] == [False, False]


@pytest.fixture(scope="module")
def cats(tmp_path_factory):
    scenes = [("chelsea", 2), ("rocket", 2), ("chelsea", 2), ("coffee", 2)]
    return write_clip(tmp_path_factory.mktemp("cats") / "clip.mp4", scenes)


def starts(moments):
    return sorted(round(moment.start_seconds) for moment in moments)


def test_every_occurrence_is_found_once_and_nothing_else(grounder, cats):
    assert starts(grounder.ground(cats, "when do we see a cat?", every=True).moments) == [0, 4]
    assert starts(grounder.ground(cats, "a cat", top_k=10).found_moments) == [0, 4]
    assert starts(grounder.ground(cats, "a cat", every=True, from_seconds="0:03").moments) == [4]
    assert not grounder.ground(cats, "a cat", min_score=1).found
    assert not grounder.ground(cats, "a whale", every=True).moments


@pytest.mark.parametrize("query", ["asdfgh qwerty", "describe this video", "cat.mp4"])
def test_what_names_no_event_is_not_found(grounder, cats, query):
    assert not grounder.ground(cats, query).found


def test_a_negated_thing_is_avoided(grounder, tmp_path):
    video = write_clip(tmp_path / "clip.mp4", [("camera", 2), ("astronaut", 2)])
    result = grounder.ground(video, "a person without a tripod")
    assert (starts(result.moments), result.moments[0].is_unsure) == ([2], True)
    assert "negation" in result.warnings[0]


def test_an_order_is_followed_beside_a_negated_thing(grounder, cats):
    result = grounder.ground(cats, "the cat without a hat after the rocket", every=True)
    assert starts(result.moments) == [4]


def test_a_still_scene_shows_its_things_but_no_movement(grounder, tmp_path):
    picture = next(panned(photograph("coffee"), 1))
    video = write_pictures(tmp_path / "still.mp4", [picture] * 5 * FPS, FPS)
    assert [one.span for one in grounder.ground(video, "a cup of coffee", top_k=5).moments] == [
        (0, 5)
    ]
    assert not grounder.ground(video, "a man steals the cup of coffee").found


def test_a_search_for_every_occurrence_goes_past_its_shortlist(grounder, tmp_path):
    for number, name in enumerate(["chelsea"] * 12 + ["brick"]):
        picture = next(panned(photograph(name), 1))
        write_pictures(tmp_path / f"{number}.mp4", [picture] * (number + 1), FPS)
    assert [one.found for one in grounder.search(tmp_path, "a cat", every=True)] == [True] * 12
    assert [one.found for one in grounder.search(tmp_path, "a whale", every=True)] == [False]
