import time

import pytest

from dart_vtg.moments.speech.wording import other_sound, request_of


@pytest.mark.parametrize(
    ("query", "said", "manner", "seen"),
    [
        ('someone says "so proud of you"', "so proud of you", "quotation", None),
        ("\u201cworkers unite\u201d", "workers unite", "quotation", None),
        ("When does he say 'it's over'?", "it's over", "quotation", None),
        ('when is "game over" said', "game over", "quotation", None),
        ('jemand sagt "guten Morgen"', "guten Morgen", "quotation", None),
        ('he says "hello" while a dog barks', "hello", "quotation", "a dog barks"),
        (
            "she holds the bottle and says it is empty",
            "it is empty",
            "statement",
            "she holds the bottle",
        ),
        ("a man in a red shirt says hello", "hello", "statement", "a man in a red shirt"),
        (
            "he says that prices rose while wages fell",
            "prices rose while wages fell",
            "statement",
            None,
        ),
        ('he says "hello" after 1:30', "hello", "quotation", None),
        ("when is Tesla mentioned?", "Tesla", "statement", None),
        ("what did he say about the budget?", "the budget", "topic", None),
        ("the man and the woman talk about cats and dogs", "cats and dogs", "topic", None),
        ("the lecturer introduces entropy", "entropy", "topic", None),
    ],
)
def test_what_is_to_be_heard_is_told_from_what_is_to_be_seen(query, said, manner, seen):
    assert request_of(query)[:4] == (said, manner, True, seen)


@pytest.mark.parametrize(
    "query",
    [
        "a person is talking on the phone",
        "a man says something to the woman",
        "two men talk to each other",
        'a sign that says "STOP"',
        'a man holds a "STOP" sign',
        "a man wearing a shirt that says hello",
        'the words "game over" appear on screen',
        "the dog's owner takes the cats' bowls",
        "people playing dice",
        "two people discussing in an office",
        "a man shouts angrily",
        "tell me when the dog jumps",
        "describe this video",
    ],
)
def test_what_can_only_be_seen_is_not_listened_for(query):
    assert not request_of(query).is_spoken


def test_a_topics_article_is_not_listened_for_and_an_ordinal_is_warned_of():
    assert request_of("they talk about the police").words == "police"
    assert request_of('he says "the police"').words == "the police"
    assert "second time" in request_of('he says "hi" for the second time').warnings[0]


def test_sounds_are_told_from_what_makes_them():
    heard = ["the audience applauds", "the sound of rain", "a dog barks", "the music stops"]
    seen = ["people clap", "a person laughs", "she dances to music", "he talks about applause"]
    assert [bool(other_sound(query)) for query in heard + seen] == [True] * 4 + [False] * 4


@pytest.mark.parametrize("piece", ["'a ", '"a', "and ", "he says ", "when the part "])
def test_the_longest_query_is_read_quickly(piece):
    start = time.process_time()
    request_of(f"{piece * (1990 // len(piece))} says hi")
    assert time.process_time() - start < 0.5
