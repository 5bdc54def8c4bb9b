"""Finds a topic by the meaning of each sentence, of short neighbours together, and of phrases."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from dart_vtg.evidence.speech.quotations import Hit
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.models.encoder import Features

# For a passage's cosine, that of its best phrase, its being two sentences, its shortness, and 1.
# A few words are near to any topic. `python -m bench.speech fit` gives them.
WEIGHTS = np.array([34.84, 9.02, -1.05, -19.55, -31.01])
# "We could, but then the map breaks" means little without the sentence before it.
_PAIR_WORDS, _PAIR_PAUSE_SECONDS = 28, 4


class Passages:
    def __init__(self, transcript: Transcript) -> None:
        sentences, phrases = transcript.sentences, transcript.phrases
        pairs = [
            range(one.start, other.stop)
            for one, other in pairwise(sentences)
            if len(one) + len(other) <= _PAIR_WORDS
            and transcript.span(other)[0] - transcript.span(one)[1] <= _PAIR_PAUSE_SECONDS
        ]
        self.words = [*sentences, *pairs]
        places = {words: n for n, words in enumerate(dict.fromkeys([*self.words, *phrases]))}
        self.texts = list(map(transcript.text, places))  # to be embedded, the sentences first
        self.vectors: Features | None = None
        self._phrases = np.array([places[phrase] for phrase in phrases], np.intp)
        self._edges = np.array([(words.start, words.stop) for words in self.words]).reshape(-1, 2)
        self._phrase_edges = np.searchsorted([phrase.start for phrase in phrases], self._edges)
        self._is_pair = np.arange(len(self.words)) >= len(sentences)

    def features(self, topic: Features) -> NDArray[np.float64]:
        """For each passage, what `WEIGHTS` weigh."""
        assert self.vectors is not None
        cosines = self.vectors @ topic
        padded = np.append(cosines[self._phrases], 0)  # for the last passage's end
        best = np.maximum.reduceat(padded, self._phrase_edges.ravel())[::2]
        own, shortness = cosines[: len(best)], 1 / np.diff(self._edges).ravel()
        return np.stack([own, best, self._is_pair, shortness, np.ones(len(best))], axis=1)

    def hits(self, topic: Features, inside: range) -> Iterator[Hit]:
        """The passages that reach into those words, best first. They overlap."""
        log_odds, (starts, stops) = self.features(topic) @ WEIGHTS, self._edges.T
        allowed = np.flatnonzero((stops > inside.start) & (starts < inside.stop))
        for n in allowed[np.argsort(-log_odds[allowed], kind="stable")].tolist():
            yield Hit(self.words[n], float(log_odds[n]))
