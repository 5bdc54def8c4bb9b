"""What is said in a video: timed words, and the sentences that they form."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import accumulate, pairwise
from typing import NamedTuple

from dart_vtg.evidence.speech.spelling import UNSPACED, tokens_of
from dart_vtg.results import Sentence
from dart_vtg.video.messages import Cue
from dart_vtg.video.timeline import Span

_WORD = re.compile(rf" ?(?:[{UNSPACED}][^\w\s]*|[^\s{UNSPACED}]+)")
# Subtitles for the deaf describe sounds in brackets, and mark speakers and songs with signs.
_NOT_SPOKEN = re.compile(r"\[[^\[\]]*\]|^[- ]*\([^()]*\)|[\u266a\u266b]|^ *(?:>>+|-(?!\d))", re.M)
_FULL_STOP = re.compile("[.!?\u2026\u3002\uff01\uff1f\u061f\u0964][\"'\u201d\u2019)\u300d]*$")
_ABBREVIATION = re.compile(r" ?(?:Mrs?|Ms|Dr|Prof|St|vs|[A-HJ-Z]|(?:\w\.)+\w)\.")
_COMMAS = tuple(",;:\u3001\uff0c")
_CLAUSE_OPENERS = {"and", "but", "so", "because", "which", "when", "where", "while", "if"}
_UNFINISHED = {"a", "an", "the", "of", "and", "or", "to", "by", "as", "my", "our", "their", "your"}
_PAUSE_SECONDS, _HESITATION_SECONDS = 1.5, 4
# Longer ones are cut, and sooner where there is no punctuation to go by.
_SENTENCE_WORDS, _PHRASE_WORDS, _LEAST_WORDS = 40, 16, 3
_SLOWEST_SECONDS_PER_LETTER = 0.5  # a cue may stay on screen long after its words


class Word(NamedTuple):
    start_seconds: float
    end_seconds: float
    text: str  # with the space before it
    ends_line: bool  # a cue's, or a segment's of Whisper


class Transcript:
    def __init__(
        self, words: Sequence[Word], duration_seconds: float, warnings: Sequence[str] = ()
    ) -> None:
        self.words, self.duration_seconds, self.warnings = words, duration_seconds, warnings

    def text(self, words: range) -> str:
        return "".join(word.text for word in self.words[words.start : words.stop]).strip()

    def span(self, words: range) -> Span:
        return Span(self.words[words.start].start_seconds, self.words[words[-1]].end_seconds)

    def between(self, start_seconds: float, end_seconds: float) -> range:
        """The words that are at least partly in that time."""
        return range(
            bisect_right(self.words, start_seconds, key=lambda word: word.end_seconds),
            bisect_left(self.words, end_seconds, key=lambda word: word.start_seconds),
        )

    def whole_sentences(self, words: range) -> range:
        first, last = (
            self.sentences[bisect_right(self.sentences, word, key=lambda one: one.start) - 1]
            for word in (words.start, words[-1])
        )
        start, stop = first.start, last.stop
        if not self._is_punctuated:  # its sentences are guesses, and lines are the better ones
            start = max([start, *(n + 1 for n in range(start, words.start) if self._ends_line(n))])
            stop = min([stop, *(n + 1 for n in range(words[-1], stop) if self._ends_line(n))])
        return range(start, stop)

    def written(self, limits: tuple[float, float]) -> list[Sentence]:
        inside = self.between(*limits)
        parts = (
            range(max(s.start, inside.start), min(s.stop, inside.stop)) for s in self.sentences
        )
        return [Sentence(**self.span(p)._asdict(), text=self.text(p)) for p in parts if p]

    @cached_property
    def sentences(self) -> list[range]:
        stops = [n + 1 for n, pair in enumerate(pairwise(self.words)) if _ends_sentence(*pair)]
        edges = [0, *stops, len(self.words)] if self.words else []
        most = _SENTENCE_WORDS if self._is_punctuated else _PHRASE_WORDS
        return [part for ends in pairwise(edges) for part in self._cut(range(*ends), most)]

    @cached_property
    def phrases(self) -> list[range]:
        """Sentences, and parts of long ones, in which no topic is drowned by another."""
        return [part for sentence in self.sentences for part in self._cut(sentence, _PHRASE_WORDS)]

    @cached_property
    def tokens(self) -> list[str]:
        return [token for word in self.words for token in tokens_of(word.text)]

    @cached_property
    def token_starts(self) -> list[int]:
        """For each word, and for the end, how many tokens come before it."""
        return [0, *accumulate(len(tokens_of(word.text)) for word in self.words)]

    @cached_property
    def _is_punctuated(self) -> bool:
        marks = sum(word.text.endswith((".", "\u3002", *_COMMAS)) for word in self.words)
        return marks * _SENTENCE_WORDS > len(self.words)

    def _ends_line(self, word: int) -> bool:
        return self.words[word].ends_line

    def _cut(self, words: range, most: int) -> Iterator[range]:
        """At commas, pauses and ends of lines, into parts of at most that many words."""
        start = words.start
        while words.stop - start > most:
            stops = range(start + _LEAST_WORDS, min(start + most, words.stop - _LEAST_WORDS) + 1)
            stop = max(stops, key=lambda stop: (self._break_before(stop), stop))
            yield range(start, stop)
            start = stop
        yield range(start, words.stop)

    def _break_before(self, place: int) -> float:
        before, after = self.words[place - 1 : place + 1]
        pause = round(min(max(after.start_seconds - before.end_seconds, 0), 1), 1)
        grammar = (after.text.strip().lower() in _CLAUSE_OPENERS) / 2 - 2 * _dangles(before)
        return before.text.endswith(_COMMAS) + before.ends_line + pause + grammar


def words_of(cues: Sequence[Cue]) -> list[Word]:
    """A cue's time is shared among its words by their lengths."""
    spoken = list(_without_repeats(cues))
    words: list[Word] = []
    for (start, end, text), following in zip(spoken, [*spoken[1:], None], strict=False):
        if following and start < following.start_seconds < end:
            end = following.start_seconds
        texts = _WORD.findall(f" {text}")
        letters = [0, *accumulate(map(len, texts))]
        pace = min((end - start) / letters[-1], _SLOWEST_SECONDS_PER_LETTER)
        for own, (before, after) in zip(texts, pairwise(letters), strict=True):
            append_word(words, start + before * pace, start + after * pace, own)
        words[-1] = words[-1]._replace(ends_line=True)
    return words


def append_word(words: list[Word], start_seconds: float, end_seconds: float, text: str) -> None:
    """Keeps starts and ends in order, which cues that share the screen would break."""
    last_start, last_end = words[-1][:2] if words else (0.0, 0.0)
    start = max(round(start_seconds, 3), last_start)
    words.append(
        Word(start, max(round(end_seconds, 3), round(start + 0.01, 3), last_end), text, False)
    )


def _without_repeats(cues: Sequence[Cue]) -> Iterator[Cue]:
    """Rolling captions show each line again above the next, and ASS may draw one in layers."""
    shown, last = [""], Cue(-1, -1, "")
    for cue in cues:
        lines = [" ".join(line.split()) for line in _NOT_SPOKEN.sub("", cue.text).splitlines()]
        if not (lines := list(filter(None, lines))):
            continue
        rolls = lines[0] == shown[-1] and cue.start_seconds < last.end_seconds + 0.05
        is_flash = cue.end_seconds - cue.start_seconds < 0.1
        new = lines[1:] if rolls and (len(lines) > 1 or is_flash) else lines
        if new and cue.end_seconds > 0 and (lines, cue[:2]) != (shown, last[:2]):
            yield cue._replace(text=" ".join(new))
        shown, last = lines, cue


def _dangles(word: Word) -> bool:
    return word.text.strip().lower() in _UNFINISHED


def _ends_sentence(word: Word, following: Word) -> bool:
    pause = following.start_seconds - word.end_seconds
    if _dangles(word):
        return pause > _HESITATION_SECONDS
    if pause > _PAUSE_SECONDS:
        return True
    if _FULL_STOP.search(word.text):
        return not _ABBREVIATION.fullmatch(word.text)
    # Many subtitles leave out the full stop at a cue's end.
    opens = following.text.strip().istitle() and following.text.strip() != "I"
    return word.ends_line and opens and not word.text.endswith(_COMMAS)
