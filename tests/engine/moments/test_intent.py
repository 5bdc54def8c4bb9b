import time

import numpy as np
import pytest

from dart_vtg.moments.intent import Intent, intent_of, without


@pytest.mark.parametrize(
    "query",
    [
        *("a man ties a knot", "a no entry sign", "a man lists his goods", "who wins", "猫"),
        *("a clock shows 10:30", "he runs for ten seconds", "a cat and/or a dog", "🐈"),
        *("the second man leaves", "the cat, not after the rocket but before"),
        *("a man with notebooks", "she smiles and nods", "he sits and now he stands"),
        *("player no. 7 scores", "a car from the 1980s", "his feet with and without shoes"),
        *("list of materials is shown", "caption appears", "when he is done he leaves"),
    ],
)
def test_an_ordinary_query_is_left_alone(query):
    assert intent_of(query) == Intent(query)


@pytest.mark.parametrize(
    ("query", "event"),
    [
        ("When does he leave?", "he leave"),
        ("At what point do we see a cat in this video?", "a cat"),
        ("is there a dog?", "a dog"),
        ("Can you tell me when is the door opened", "the door opened"),
        ("can you find when the dog jumps", "the dog jumps"),
    ],
)
def test_a_question_is_read_as_its_event(query, event):
    assert intent_of(query)[:4] == (event, None, (), 1)


@pytest.mark.parametrize(
    ("query", "reason", "most"),
    [
        ("describe this video", "is a request", 0),
        ("list what is shown", "is a request", 0),
        ("What is happening?", "is a request", 0),
        ("/home/ann/clip.MP4", "file's name", 0),
        (r"C:\videos\holiday", "file's name", 0),
        ("https://example.org/a", "an address", 0),
        ("at 1:30", "names no event", 0),
        ("???", "names no event", 0),
        ("the man does not wave", 'negation ("not")', 0.29),
        ("nobody is in the room", 'negation ("nobody")', 0.29),
        ("a boy kicks a ball but does not score", '"but does not score" was ignored', 0.59),
        ("a cat after 0:05", "--from", 0.59),
        ("a goal in the last five minutes", "--from", 0.59),
        ("why is the baby crying?", "not who, what, how or why", 0.59),
        ("a child without a helmet", "scored apart", 0.59),
    ],
)
def test_what_cannot_be_judged_is_named_and_cannot_score_as_sure(query, reason, most):
    intent = intent_of(query)
    assert reason in intent.warnings[0]
    assert intent.score_share <= most


@pytest.mark.parametrize(
    ("query", "event", "unwanted"),
    [
        ("a child without a helmet rides a bike", "a child rides a bike", "a helmet"),
        ("a street with no cars", "a street", "cars"),
        ("a worker who is not wearing a vest", "a worker", "wearing a vest"),
        ("a room with nobody", "a room", "a person"),
        ("a man without a hat after the dog", "a man after the dog", "a hat"),
        ("a man plays a pipe while nobody listens", "a man plays a pipe", None),
    ],
)
def test_a_negated_thing_is_taken_apart(query, event, unwanted):
    assert intent_of(query)[:2] == (event, unwanted)


def test_an_unwanted_thing_outweighs_a_slightly_better_match():
    with_it, bare = without(np.array([3.0, 2.0]), np.array([0.0, -5.0]))
    assert with_it < bare == pytest.approx(2, abs=0.01)


def test_movements_are_told_from_things_that_share_their_words():
    moving = ["a van drives past", "people run", "she is getting up", "a man fell", "he leave"]
    moving += ["When does the door open?", "two cars pass", "a girl open the box", "a man waves"]
    still = [
        *("an open door", "the door is open", "running shoes", "a close-up of a walk"),
        *("a red dress", "the fire exit", "an empty swimming pool", "a pedestrian crossing"),
        *("a shop with its doors open", "a man stands close to the door", "is the door open?"),
    ]
    assert [query for query in moving + still if intent_of(query).names_movement] == moving


@pytest.mark.parametrize("word", ["at ", "is ", "please ", "1", "no ", "he ", "after the "])
def test_the_longest_query_is_read_without_runaway_backtracking(word):
    started = time.process_time()
    intent_of(word * (2000 // len(word))).names_action  # noqa: B018
    assert time.process_time() - started < 5
