"""The paper's ablations, options for one call, and what is kept to make trying them quick."""

import numpy as np
import pytest

from dart_vtg import Candidates, Grounder
from dart_vtg.errors import SettingsError
from dart_vtg.judges.keyframes.selectors import SELECTORS


@pytest.fixture(scope="module")
def grounder(tiny):
    with Grounder(**tiny, method="paper") as grounder:
        yield grounder


@pytest.mark.parametrize(
    ("name", "expected"),
    [("uniform", [5, 15, 25]), ("rerank", [28, 25, 21]), ("top-k", [29, 25, 21])],
)
def test_selectors_follow_their_definitions(name, expected):
    times = np.arange(30) / 2.99 - np.arange(30) / 300
    candidates = Candidates("", np.eye(30), times, np.arange(30.0), None, [], 0)
    assert SELECTORS[name](candidates, 3) == expected


def test_medoids_take_one_frame_of_each_scene_whatever_the_query():
    scenes = np.repeat([0, 1, 2], [12, 7, 11])
    candidates = Candidates("", np.eye(3)[scenes], None, np.zeros(30), None, [], 0)
    assert sorted(scenes[SELECTORS["medoids"](candidates, 3)]) == [0, 1, 2]


@pytest.mark.parametrize("selection", ["dpp", *SELECTORS])
@pytest.mark.parametrize("route", ["fast", "slow"])
def test_the_count_and_the_route_can_be_fixed(grounder, clip, selection, route):
    result = grounder.ground(clip, "a cat", selection=selection, fixed_keyframes=4, route=route)
    assert (len(result.keyframes), result.route, result.transcript) == (4, route, None)


def test_generic_reasoning_ends_in_times_and_the_transcript_shows_it(grounder, clip):
    result = grounder.ground(clip, "a cat", route="slow", slow_prompt="generic", transcripts=True)
    [moment] = result.moments
    assert "step by step" in result.transcript.prompt
    assert result.reasoning in result.transcript.answer
    assert result.transcript.answer.endswith(
        f"From {moment.start_seconds:.1f} s to {moment.end_seconds:.1f} s"
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [({"sample_fps": 1}, "fixed when the grounder"), ({"colour": None}, "not an option")],
)
def test_a_call_cannot_change_what_is_loaded(grounder, clip, options, message):
    with pytest.raises(SettingsError, match=message):
        grounder.ground(clip, "a cat", **options)


def test_kept_answers_spare_the_model_until_the_prompt_changes(tiny, clip, tmp_path):
    with Grounder(**tiny, answer_cache=tmp_path) as grounder:
        first = grounder.ground(clip, "a cat", route="slow")
    with Grounder(**tiny, answer_cache=tmp_path) as grounder:
        assert grounder.ground(clip, "a cat", route="slow") == first
        grounder.ground(clip, "a cat", route="slow", model_weight=0.002)
        assert grounder.stage_seconds["model"] == 0
        grounder.ground(clip, "a rocket", route="slow")
        assert grounder.stage_seconds["model"] > 0
