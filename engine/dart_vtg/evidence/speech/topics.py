"""Finds a topic by the meaning of a few phrases in a row, and by the keywords that they hold."""

from collections import defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from dart_vtg.evidence.speech.quotations import Hit
from dart_vtg.evidence.speech.spelling import keywords_of, stem
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.models.encoder import Features

# A logistic regression's weights for a passage's cosine, its share of the keywords, and 1.
WEIGHTS = np.array([12.0, 3.0, -6.5])
_MOST_PHRASES = 4
# A longer passage must be this much better for each further phrase.
_LENGTH_COST = 0.25
_PAUSE_SECONDS = 10  # no passage reaches across a longer one


class Passages:
    """Every run of up to a few phrases in a transcript."""

    def __init__(self, transcript: Transcript) -> None:
        self._phrases = phrases = transcript.phrases
        starts, holding = transcript.token_starts, defaultdict(list)
        for number, phrase in enumerate(phrases):
            for token in transcript.tokens[starts[phrase.start] : starts[phrase.stop]]:
                holding[stem(token)].append(number)
        self._holding = dict(holding)
        spans = np.array([transcript.span(phrase) for phrase in phrases]).reshape(-1, 2)
        scenes = np.cumsum(spans[:, 0] - np.roll(spans[:, 1], 1) > _PAUSE_SECONDS)
        firsts = np.arange(len(phrases)).repeat(_MOST_PHRASES)
        stops = firsts + np.tile(np.arange(_MOST_PHRASES), len(phrases)) + 1
        is_whole = (stops <= len(phrases)) & (scenes[firsts] == scenes.take(stops - 1, mode="clip"))
        self._firsts, self._stops = firsts[is_whole], stops[is_whole]
        self._words = np.array([(phrase.start, phrase.stop) for phrase in phrases]).reshape(-1, 2)
        self.vectors: Features | None = None

    def set_vectors(self, vectors: Features) -> None:
        """A passage's own is the sum of its phrases', each by its number of words."""
        weighted = vectors * np.diff(self._words).astype(np.float32)
        self._norms = np.ones(len(self._firsts))
        sums = np.zeros_like(weighted)
        for length in range(1, min(_MOST_PHRASES, len(sums)) + 1):
            sums[: len(sums) - length + 1] += weighted[length - 1 :]
            own = self._stops - self._firsts == length
            self._norms[own] = np.linalg.norm(sums, axis=1)[self._firsts[own]]
        self.vectors = weighted

    def keyword_shares(self, topic: str) -> NDArray[np.float64]:
        """A keyword counts for less the more phrases hold it."""
        shares, total = np.zeros(len(self._firsts)), 0.0
        for keyword in keywords_of(topic):
            holds = np.zeros(len(self._phrases))
            holds[self._holding.get(keyword, [])] = 1
            weight = np.log1p(max(len(holds), 20) / max(holds.sum(), 1))
            shares, total = shares + weight * (self._sums(holds) > 0), total + weight
        return shares / (total or 1)

    def features(self, topic: str, vector: Features) -> NDArray[np.float64]:
        """For each passage, what `WEIGHTS` weigh."""
        assert self.vectors is not None
        cosines = self._sums(self.vectors @ vector) / self._norms
        return np.stack([cosines, self.keyword_shares(topic), np.ones(len(cosines))], axis=1)

    def hits(self, topic: str, vector: Features, inside: range) -> Iterator[Hit]:
        """The passages that reach into those words, best first. They overlap."""
        log_odds = self.features(topic, vector) @ WEIGHTS
        log_odds -= _LENGTH_COST * (self._stops - self._firsts - 1)
        first, last = self._words[self._firsts], self._words[self._stops - 1]
        allowed = np.flatnonzero((first[:, 1] > inside.start) & (last[:, 0] < inside.stop))
        for n in allowed[np.argsort(-log_odds[allowed], kind="stable")].tolist():
            yield Hit(range(first[n, 0], last[n, 1]), float(log_odds[n]))

    def _sums(self, values: NDArray[np.floating]) -> NDArray[np.float64]:
        totals = np.concatenate([[0], np.cumsum(values, dtype=float)])
        return totals[self._stops] - totals[self._firsts]
