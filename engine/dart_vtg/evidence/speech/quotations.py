"""Finds a quotation by its letters and their sounds, so that a misheard word costs little."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from rapidfuzz import fuzz, process
from rapidfuzz.distance import Levenshtein

from dart_vtg.evidence.speech.spelling import is_content, sound_of, stem, tokens_of
from dart_vtg.evidence.speech.transcript import Transcript

# A match is as likely as not at this likeness, and a short one needs more: chance makes those.
_EVEN_LIKENESS, _CHANCE_LETTERS, _MOST_NEEDED = 0.65, 1.4, 0.88
_LOG_ODDS_PER_LIKENESS, _MOST_LOG_ODDS = 18, 4.6
# A misheard word still sounds like the one that was said. One that does not was never said.
_SOUNDS_ALIKE, _ABSENCE_COST = 70, 0.3
_OTHER_ENDING_LIKENESS = 0.93
# Places are ranked roughly first. The best few are looked at closely, and all that are this good.
_CLOSE_LOOKS, _PROMISING = 24, 72
_WORDS_PER_STEP = 8


class Hit(NamedTuple):
    words: range
    log_odds: float


def quotation_hits(transcript: Transcript, quotation: str, inside: range) -> list[Hit]:
    """The places among those words where it may be said, best first. They may overlap."""
    wanted, first = tokens_of(quotation), transcript.token_starts[inside.start]
    tokens = transcript.tokens[first : transcript.token_starts[inside.stop]]
    if not (wanted and tokens):
        return []
    # With no spaces, since "audio book" and "audiobook" sound the same.
    needle, letters, offsets = "".join(wanted), "".join(tokens), [0, *accumulate(map(len, tokens))]
    step = len(wanted) // _WORDS_PER_STEP + 1
    windows = [letters[offset : offset + len(needle)] for offset in offsets[:-1:step]]
    rough = process.cdist([needle], windows, scorer=fuzz.ratio)[0]

    def distance(start: int, stop: int) -> float:
        return Levenshtein.normalized_distance(needle, letters[offsets[start] : offsets[stop]])

    def fitted(start: int) -> range:
        reach = step + 2
        stop = min(bisect_right(offsets, offsets[start] + len(needle)), len(tokens))
        for _ in range(2):
            stops = range(max(stop - reach, start + 1), min(stop + reach, len(tokens)) + 1)
            stop = min(stops, key=lambda stop: distance(start, stop))
            starts = range(max(start - reach, 0), min(start + reach, stop - 1) + 1)
            start = min(starts, key=lambda start: distance(start, stop))
        return range(start, stop)

    places: dict[range, float] = {}
    is_taken = np.zeros(len(tokens), bool)
    for window in np.argsort(-rough, kind="stable").tolist():
        if len(places) >= _CLOSE_LOOKS and rough[window] < _PROMISING:
            break
        if not is_taken[window * step]:
            place = fitted(window * step)
            is_taken[place.start : place.stop] = True
            places[place] = _log_odds(wanted, tokens[place.start : place.stop])

    def word_of(token: int) -> int:
        return bisect_right(transcript.token_starts, first + token) - 1

    hits = (Hit(range(word_of(p.start), word_of(p[-1]) + 1), odds) for p, odds in places.items())
    return sorted(hits, key=lambda hit: (-hit.log_odds, hit.words.start))


def _log_odds(wanted: Sequence[str], heard: Sequence[str]) -> float:
    needle, sounds = "".join(wanted), "".join(map(sound_of, heard))
    likeness = (
        Levenshtein.normalized_similarity(needle, "".join(heard))
        + Levenshtein.normalized_similarity("".join(map(sound_of, wanted)), sounds)
    ) / 2
    content = [sound_of(token) for token in wanted if is_content(token)]
    absent = sum(fuzz.partial_ratio(sound, sounds) < _SOUNDS_ALIKE for sound in content)
    likeness -= _ABSENCE_COST * absent / max(len(content), 1)
    if list(map(stem, wanted)) == list(map(stem, heard)):
        likeness = max(likeness, _OTHER_ENDING_LIKENESS)
    # A character that takes more bytes is one of more, and so matches less often by chance.
    needed = min(_EVEN_LIKENESS + _CHANCE_LETTERS / len(needle.encode()), _MOST_NEEDED)
    log_odds = _LOG_ODDS_PER_LIKENESS * (likeness - needed)
    # The very words are sure however few, and a near miss never ties with them.
    return _MOST_LOG_ODDS if likeness == 1 else min(log_odds, likeness * _MOST_LOG_ODDS)
