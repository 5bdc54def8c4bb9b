"""The default models on a clip of coffee, a cat and a rocket, with subtitles of its own."""

import subprocess
import sys
from contextlib import closing

import numpy as np
import pytest

from dart_launch.exports import write_export, write_transcript
from dart_vtg import Grounder
from dart_vtg.library.listing import Listing
from tests.support.speech import LINES, subtitled, with_text_track, write_subtitles

ROCKET, GRANDMA, DOUGH = LINES


@pytest.fixture(scope="module")
def grounder():
    with closing(Grounder()) as grounder:
        yield grounder


@pytest.fixture
def talk(clip, tmp_path):
    return subtitled(clip, tmp_path / "talks")


def found(result):
    return [(*moment.span, moment.text) for moment in result.found_moments]


@pytest.mark.parametrize(
    ("query", "line"),
    [
        ('someone says "grandma\'s so proud of you"', GRANDMA),
        ("then let the dough rise", DOUGH),
        ("the speaker talks about making bread", DOUGH),
        ("jemand spricht \u00fcber einen Raketenstart", ROCKET),
        ("she says that her grandmother is very pleased", GRANDMA),
        ('someone says "close the window please"', None),
        ("the speaker talks about income tax", None),
    ],
)
def test_quotations_and_topics_give_their_sentence_or_nothing(grounder, talk, query, line):
    result = grounder.ground(talk, query)
    assert (found(result), result.warnings) == ([line] if line else [], [])
    assert result.moments[0].evidence == "speech"


@pytest.mark.parametrize(
    "query", ["a rocket on its launch pad at dawn", "rocket", "a cat", "a whale"]
)
def test_subtitles_do_not_move_what_is_seen(grounder, talk, query):
    result, seen = (grounder.ground(talk, query, evidence=own) for own in ("auto", "picture"))
    assert (result, result.found) == (seen, query != "a whale")


def test_to_speak_of_an_action_is_not_to_do_it(grounder, talk):
    assert not grounder.ground(talk, "a woman kneads flour and water into dough").found
    assert found(grounder.ground(talk, "kneading flour and water into dough")) == [DOUGH]


def test_both_must_hold_at_the_same_time(grounder, clip, tmp_path):
    lines = [(start, start + 1, "Look at this.") for start in (0.2, 6.5)]
    video = subtitled(clip, tmp_path, lines=lines)
    result = grounder.ground(
        video, 'a rocket stands on its pad and he says "look at this"', every=True
    )
    assert (found(result), result.moments[0].evidence) == ([lines[1]], "both")
    assert not grounder.ground(video, 'a whale swims and he says "look at this"').found
    [moment] = grounder.ground(video, 'he says "look at this" and then a cat appears').moments
    assert (moment.evidence, moment.span) == ("both", pytest.approx((0.2, 5), abs=0.4))
    assert found(grounder.ground(video, '"look at this"', every=True)) == lines
    assert found(grounder.ground(video, '"look at this"', from_seconds=5)) == lines[1:]


def test_both_finds_a_plain_query_where_it_is_seen_and_where_it_is_said(grounder, talk):
    result = grounder.ground(talk, "rocket", evidence="both", every=True)
    middles = {moment.evidence: sum(moment.span) / 2 for moment in result.moments}
    assert middles == pytest.approx({"speech": 1.5, "picture": 7}, abs=0.5)


def test_what_is_not_heard_is_said_to_be_so(grounder, clip):
    said = grounder.ground(clip, 'someone says "Grandma is so proud of you"')
    assert (said.found, said.warnings) == (False, ["no speech was found in it, and no subtitles"])
    for query, options, words in [
        ("a cat meows", {}, "sounds other than speech are not heard"),
        ('a cat says "hello"', {"evidence": "picture"}, "only the picture was searched"),
    ]:
        result = grounder.ground(clip, query, **options)
        assert (words in result.warnings[0], result.moments[0].is_unsure) == (True, True)


def test_an_edited_file_is_followed_and_exported_moments_are_not_subtitles(grounder, talk):
    beside, query = talk.with_suffix(".srt"), '"so proud of you"'
    result = grounder.ground(talk, query)
    assert len(grounder.illustrate(talk, result).thumbnails) == 1
    write_subtitles(beside, [(7, 8, GRANDMA[2])])
    assert found(grounder.ground(talk, query)) == [(7, 8, GRANDMA[2])]

    speech = grounder.transcribe(talk)
    beside.unlink()
    write_export([result], beside)
    assert GRANDMA[2] in beside.read_text()
    assert not grounder.ground(talk, query).found
    write_transcript(speech, beside)
    assert grounder.transcribe(talk) == speech


def test_a_search_ranks_what_is_said_and_follows_the_folder(grounder, talk, clip):
    def search(query, folder=talk.parent):
        results = grounder.search(folder, query)
        return [(one.video.rpartition("/")[2], *found(one)) for one in results if one.found]

    tax = (1, 4, "Your tax return is due in April.")
    with_text_track(clip, talk.with_name("inside.mkv"), [tax])
    for number in range(6):  # more than a shortlist holds
        subtitled(
            clip, talk.parent, f"{number}.mp4", [(0, 3, f"You are so late for bus {number}.")]
        )
    assert search('someone says "so proud of you"') == [("talk.mp4", GRANDMA)]
    [best] = grounder.search(talk.parent, "they talk about making bread", top_k=1)
    assert found(best) == [DOUGH]
    assert search("your tax return is due") == [("inside.mkv", tax)]
    write_subtitles(talk.with_name("0.srt"), [GRANDMA])
    talk.unlink()
    assert search('"so proud of you"', Listing.of(talk.parent)) == [("0.mp4", GRANDMA)]
    assert Listing.of(talk.parent).left_out == ["talk.srt"]  # the others belong to videos
    [nothing] = grounder.search(talk.parent, '"xylophone"')
    assert not nothing.found


def test_without_the_sentence_encoder_only_topics_fail(talk, tiny_clip):
    asked = ['"so proud"', "he talks about bread", "baking dough from flour and water"]
    with closing(Grounder(sentence_encoder=tiny_clip)) as grounder:
        quoted, topic, plain = grounder.ground_many((talk, query) for query in asked)
    assert (quoted.found, plain.error) == (True, None)
    assert "takes EmbeddingGemma 2" in topic.error.message
    assert "what is said was not searched" in plain.warnings[0]


@pytest.mark.parametrize(
    ("has_subtitles", "query", "unwanted"),
    [
        (False, "a cat", ["faster_whisper", "rapidfuzz", "dart_vtg.listening"]),
        (True, "a cat", ["faster_whisper", "rapidfuzz", "dart_vtg.listening"]),
        (True, '"so proud"', ["faster_whisper", "onnxruntime", "torch", "huggingface_hub"]),
    ],
)
def test_a_query_loads_only_what_it_needs(clip, talk, has_subtitles, query, unwanted):
    script = (
        "import sys; from dart_vtg import Grounder;"
        "assert Grounder().ground(*sys.argv[1:3]).found; print(*sys.modules)"
    )
    command = [sys.executable, "-c", script, talk if has_subtitles else clip, query]
    loaded = subprocess.run(command, capture_output=True, text=True, check=True).stdout.split()
    assert not set(loaded) & set(unwanted)


def test_the_int8_sentence_encoder_agrees_with_transformers():
    import torch
    from transformers import AutoModel, AutoTokenizer

    from dart_vtg.models.checkpoint import Checkpoint
    from dart_vtg.models.int8.sentence_encoder import SentenceEncoder

    checkpoint, text = (
        Checkpoint.find("google/embeddinggemma-2"),
        "Der Teig geht 12 h, \u4e00\u665a.",
    )
    model = checkpoint.load(AutoModel, dtype=torch.float32, audio_config=None, vision_config=None)
    tokens = checkpoint.load(AutoTokenizer)(f"title: none | text: {text}", return_tensors="pt")
    exact = model(**tokens).last_hidden_state[0].mean(0).detach().numpy()
    assert SentenceEncoder(checkpoint).embed([text])[0] @ exact / np.linalg.norm(exact) > 0.995
