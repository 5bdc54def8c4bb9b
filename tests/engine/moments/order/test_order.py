import numpy as np
import pytest

from dart_vtg.moments.order.alignment import Aligner
from dart_vtg.moments.order.wording import Split, ordinal, splits
from tests.support.curves import ranker, spans


@pytest.mark.parametrize(
    ("query", "relation"),
    [
        ("the cat after the rocket", "later"),
        ("After the rocket, the cat.", "later"),
        ("after the rocket the cat", "later"),
        ("Show me the part with the cat, once the rocket is over", "later"),
        ("the rocket, and after that the cat", "later"),
        ("the rocket comes first; then find the cat", "later"),
        ("the cat that is preceded by the rocket", "later"),
        ("the cat when the rocket is already over", "later"),
        ("the cat when we haven't seen the rocket yet", "earlier"),
        ("rewind from the rocket to the cat", "earlier"),
        ("the cat, not after the rocket but before", "earlier"),
        ("the cat (the rocket comes later)", "earlier"),
        ("THE CAT PRIOR TO THE ROCKET", "earlier"),
        ("Before the rocket appears: the cat", "earlier"),
        ("the cat that the rocket follows", "earlier"),
        ("the cat that is followed by the rocket", "earlier"),
        ("the cat and then the rocket", "sequence"),
    ],
)
def test_a_stated_order_is_proposed(query, relation):
    assert Split("the cat", relation, "the rocket") in splits(query)


@pytest.mark.parametrize(
    "query",
    [
        *("a woman looks after a baby", "a cat next to a cup", "after", "a cat, once again", ""),
        *("a car goes past a house", "a man with a dog bends over", "a fence post in a field"),
        "a man walks back from the kitchen and sits down",
    ],
)
def test_words_that_only_sound_like_order_propose_none(query):
    assert splits(query) == []


def test_an_ordinal_is_read():
    assert ordinal("The second time a cat appears") == ("a cat", 1)
    assert ordinal("a dog barks for the last time") == ("a dog barks", -1)


@pytest.mark.parametrize("word", ["is ", "after ", ", ", "the one ", "x "])
def test_the_longest_query_gives_few_proposals(word):
    assert len(splits(f"after {word * (2000 // len(word))}")) <= 12


def curve(*scenes):
    """Of three seconds each."""
    return np.repeat([3.0 if one else -4 for one in scenes], 9)


CAT, ROCKET = curve(1, 0, 1, 0, 1, 0, 1), curve(0, 0, 0, 1, 0, 0, 0)


def aligner(like=CAT):
    return Aligner(ranker(like).occurrences, 3)


def found(proposal, **options):
    listed = ranker(proposal.curve, **options).moments(proposal)
    return spans(one for one in listed if one.score >= 0.3)


@pytest.mark.parametrize(("relation", "starts"), [("later", [12, 18]), ("earlier", [6, 0])])
def test_only_the_stated_side_is_found_and_the_nearest_first(relation, starts):
    proposal, expected = aligner().aligned(CAT, relation, ROCKET), [(s, s + 3) for s in starts]
    assert found(proposal, top_k=10) == expected
    assert sorted(found(proposal, every=True)) == sorted(expected)


def test_a_sequence_spans_both_events_and_occurrences_are_counted():
    assert found(aligner().aligned(CAT, "sequence", ROCKET), every=True) == [(6, 12)]
    counted = [found(aligner().counted(CAT, place), top_k=5) for place in (0, 1, -1, 4)]
    assert counted == [[(0, 3)], [(6, 9)], [(18, 21)], []]


def test_no_order_is_read_into_one_scene_or_an_absent_one():
    assert aligner().aligned(ROCKET, "later", ROCKET + 0.5) is None
    assert aligner().aligned(CAT, "later", curve(*[0] * 7)) is None


def test_the_last_of_many_occurrences_is_the_last():
    many = curve(*[1, 0] * 300)
    assert found(aligner(many).counted(many, -1)) == [(1794, 1797)]
