"""Whisper itself, on a synthetic voice. Pieces are shortened, so that a clip has several."""

from contextlib import closing

import numpy as np
import pytest

from dart_vtg import Grounder, Observer
from dart_vtg.errors import LimitError, RequestError, SoundOnlyError
from dart_vtg.evidence.speech import transcribing
from dart_vtg.evidence.speech.spelling import tokens_of
from tests.support.speech import RATE, SPOKEN, WHISPER, voice, write_spoken

GARDEN, BANK = SPOKEN
STARTS = {GARDEN: 2, BANK: 19}  # the second runs across the time where a piece would end


class Progress(Observer):
    def __init__(self):
        self.seconds = []

    def transcribing(self, video, done_seconds, total_seconds):
        self.seconds.append(done_seconds)


@pytest.fixture(autouse=True)
def _short_pieces(monkeypatch):
    monkeypatch.setattr(transcribing, "PIECE_SECONDS", 10)
    monkeypatch.setattr(transcribing, "_SEAM_SECONDS", 3)


@pytest.fixture(scope="module")
def talk(tmp_path_factory):
    return write_spoken(tmp_path_factory.mktemp("spoken") / "talk.ts", 26, STARTS, first_second=100)


def listening(folder, observer=None, **options):
    return closing(Grounder(speech_model=WHISPER, cache_dir=folder, observer=observer, **options))


def assert_heard(sentences, starts):
    assert [tokens_of(one.text) for one in sentences] == list(map(tokens_of, starts))
    for one, (text, start) in zip(sentences, starts.items(), strict=True):
        truth = start, start + len(voice(text)) / RATE
        assert (one.start_seconds, one.end_seconds) == pytest.approx(truth, abs=0.6)


def test_only_what_is_asked_for_is_transcribed_and_a_later_run_does_the_rest(talk, tmp_path):
    with listening(tmp_path, first := Progress()) as grounder:
        assert_heard(grounder.transcribe(talk, to_seconds=8).sentences, {GARDEN: 2})
    with listening(tmp_path, second := Progress()) as grounder:
        assert_heard(grounder.transcribe(talk).sentences, STARTS)
    assert max(first.seconds) < 13
    assert min(second.seconds) > 19

    with listening(tmp_path, third := Progress()) as grounder:
        # A query that names no speech uses a transcript that is there.
        [moment] = grounder.ground(talk, "my brother paid the bank").moments
        with pytest.raises(LimitError, match="nothing from 40 s on"):
            grounder.ground(talk, '"the bank"', from_seconds=40)
    assert (moment.evidence, moment.start_seconds) == ("speech", pytest.approx(19, abs=0.6))
    assert max(third.seconds, default=30) >= 30


def test_a_sound_file_answers_what_is_said_and_refuses_what_is_seen(tmp_path):
    sound = write_spoken(tmp_path / "memo.mp3", 6, {GARDEN: 1}, has_picture=False)
    with listening(tmp_path) as grounder:
        asked = ["a cat", 'someone says "full of yellow flowers"', 'someone says "good night"']
        seen, said, unsaid = grounder.ground_many((sound, query) for query in asked)
        assert grounder.ground(sound, "yellow flowers", evidence="speech").moments == said.moments
        assert grounder.illustrate(sound, said).thumbnails == []
    assert (seen.error.code, "--evidence speech" in seen.error.message) == (
        SoundOnlyError.code,
        True,
    )
    assert (said.found, unsaid.found, said.duration_seconds) == (
        True,
        False,
        pytest.approx(6, abs=0.2),
    )
    assert_heard(said.moments, {GARDEN: 1})


def test_silence_noise_and_music_invent_no_words(tmp_path):
    times = np.arange(4 * RATE) / RATE
    notes = 220 * 2 ** (np.array([0, 4, 7, 12])[(times * 3).astype(int) % 4] / 12)
    music = sum(np.sin(2 * np.pi * n * notes * times) / n for n in (1, 2, 3)) * (1 - times * 3 % 1)
    noise = np.random.default_rng(0).normal(0, 0.3, len(times))
    background = np.concatenate([0 * times, noise, music]).astype(np.float32) / 4
    with listening(tmp_path) as grounder:
        speech = grounder.transcribe(
            write_spoken(tmp_path / "a.mp4", 12, {}, background=background)
        )
    assert (speech.sentences, speech.warnings) == (
        [],
        ["no speech was found in it, and no subtitles"],
    )


def test_a_model_that_is_not_whisper_fails_only_the_query(talk, tiny_clip, tmp_path):
    with closing(Grounder(speech_model=tiny_clip, cache_dir=tmp_path)) as grounder:
        [result] = grounder.ground_many([(talk, '"the bank"')])
    assert result.error.code == RequestError.code
    assert "--speech-model takes Whisper" in result.error.message
