import pytest

from dart_vtg.evidence.speech.quotations import quotation_hits
from dart_vtg.evidence.speech.transcript import Transcript, words_of
from dart_vtg.video.messages import Cue


def transcript_of(*texts):
    """Each is on screen for two seconds."""
    return Transcript(words_of([Cue(2 * n, 2 * n + 2, text) for n, text in enumerate(texts)]), 99)


def sentences(transcript):
    return [tuple(one.model_dump().values()) for one in transcript.written((0, 99))]


def test_sentences_run_across_cues_and_end_inside_them():
    transcript = transcript_of("We met Dr. Li and", "she left. Too late", "Next topic")
    assert sentences(transcript) == [
        (0, pytest.approx(3.05, abs=0.1), "We met Dr. Li and she left."),
        (pytest.approx(3.05, abs=0.1), 4, "Too late"),
        (4, 6, "Next topic"),
    ]


def test_rolling_captions_and_described_sounds_add_no_words():
    transcript = transcript_of("[Music]", ">> one two", "one two\nthree", "three\n- (sighs) four")
    assert transcript.text(range(len(transcript.words))) == "one two three four"


def test_captions_without_punctuation_are_cut_between_their_lines():
    transcript = transcript_of(*["red green blue pink grey black"] * 10)
    assert [(start % 2, len(text.split())) for start, _, text in sentences(transcript)] == [
        (0, 12)
    ] * 5


TALK = transcript_of(
    "In 1848 Karl Marks sold 3 audio books at the caf\u00e9.",
    "The car is parked outside, I think.",
    "\u4eca\u5929\u7684\u5929\u6c14\u975e\u5e38\u597d\u3002",
    "\u041c\u044b \u0438\u0434\u0451\u043c \u0434\u043e\u043c\u043e\u0439.",
)


def best(quotation):
    [hit, *_] = quotation_hits(TALK, quotation, range(len(TALK.words)))
    return int(TALK.span(hit.words).start_seconds // 2) if hit.log_odds > 0 else None


@pytest.mark.parametrize(
    ("quotation", "cue"),
    [
        ("eighteen forty-eight", 0),
        ("Carl Marx", 0),
        ("three audiobooks at the CAFE", 0),
        ("the car's parked out side", 1),
        ("\u5929\u6c14\u975e\u5e38", 2),
        ("\u0438\u0434\u0435\u043c \u0434\u043e\u043c\u043e\u0439", 3),
        ("cat", None),
        ("ark", None),
        ("the dog is barking again", None),
    ],
)
def test_a_quotation_is_found_however_it_was_written_down(quotation, cue):
    assert best(quotation) == cue
