"""Fits the weights of a topic's score on the development talks, and checks quotations there."""

import random
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from dart_vtg import Settings
from dart_vtg.evidence.speech import topics
from dart_vtg.evidence.speech.quotations import quotation_hits
from dart_vtg.evidence.speech.transcript import Transcript, words_of
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.int8.sentence_encoder import SentenceEncoder
from dart_vtg.settings import DEFAULT_MIN_SCORE
from dart_vtg.video.messages import Cue
from dart_vtg.video.timeline import Span

FOUND = np.log(DEFAULT_MIN_SCORE / (1 - DEFAULT_MIN_SCORE))
REJECTED = 0.93  # of the topics that are never spoken of


class Talk(NamedTuple):
    cues: list[Cue]
    topics: list[tuple[str, Span | None]]
    unsaid: list[str]


def talks() -> list[Talk]:
    found: list[Talk] = []
    for line in Path(__file__).with_name("development.txt").read_text("utf-8").splitlines():
        if line.startswith("="):
            found.append(Talk([], [], []))
        elif line.startswith("-"):
            found[-1].topics.append((line[2:], None))
        elif line.startswith("!"):
            found[-1].unsaid.append(line[2:])
        elif line and not line.startswith("#"):
            text, _, asked = line.partition(" | ")
            start = found[-1].cues[-1].end_seconds + 0.4 if found[-1].cues else 0
            found[-1].cues.append(Cue(start, end := start + len(text) / 15, text))
            found[-1].topics.extend((one, Span(start, end)) for one in asked.split("; ") if one)
    return found


def fit() -> dict[str, object]:
    encoder = SentenceEncoder(Checkpoint.find(Settings().sentence_encoder))
    asked, quoted, unsaid, chance = [], [], [], random.Random(0)
    for talk in talks():
        transcript = Transcript(words_of(talk.cues), talk.cues[-1].end_seconds)
        passages, whole = topics.Passages(transcript), range(len(transcript.words))
        passages.vectors = encoder.embed(passages.texts)
        vectors = encoder.embed([topic for topic, _ in talk.topics], are_topics=True)
        spans = [transcript.span(words) for words in passages.words]
        for (_, truth), vector in zip(talk.topics, vectors, strict=True):
            right = [bool(truth) and span.iou(truth) > 0.3 for span in spans]
            asked.append((passages.features(vector), np.array(right)))
        unsaid += [
            quotation_hits(transcript, one, whole)[0].log_odds < FOUND for one in talk.unsaid
        ]
        for cue in (cue for cue in talk.cues if len(cue.text.split()) > 8):
            words = cue.text.split()[chance.randrange(3) :][:6]
            words[chance.randrange(6)] = chance.choice(transcript.words).text.strip()
            [best, *_] = quotation_hits(transcript, " ".join(words), whole)
            quoted.append(best.log_odds >= FOUND and transcript.span(best.words).iou(cue[:2]) > 0)

    def loss(weights: np.ndarray) -> float:
        """Of a choice among all passages and none."""
        total = 0.0005 * weights[:-1] @ weights[:-1]
        for features, right in asked:
            log_odds = features @ weights
            total += np.logaddexp(0, np.logaddexp.reduce(log_odds))
            total -= np.logaddexp.reduce(log_odds[right]) if right.any() else 0
        return total

    def best(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = [(features @ weights).argmax() for features, _ in asked]
        pairs = [(f[n] @ weights, right[n]) for (f, right), n in zip(asked, places, strict=True)]
        return np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])

    # First to rank passages. The best one's chance gives the slope, and absent topics the level.
    weights = minimize(loss, topics.WEIGHTS).x
    tops, is_right = best(weights)
    signs, is_said = np.where(is_right, -1, 1), np.array([right.any() for _, right in asked])
    scale, _ = minimize(lambda w: np.logaddexp(0, signs * (w[0] * tops + w[1])).sum(), [1, 0]).x
    shift = FOUND - scale * np.quantile(tops[~is_said], REJECTED)
    fitted = scale * weights + shift * np.eye(len(weights))[-1]
    tops, is_right = best(topics.WEIGHTS)
    return {
        "fitted weights": fitted.round(2).tolist(),
        "weights in use": topics.WEIGHTS.tolist(),
        "topics ranked first": float(is_right[is_said].mean()),
        "topics right": float((is_right & (tops >= FOUND))[is_said].mean()),
        "absent topics not found": float((tops < FOUND)[~is_said].mean()),
        "six words with one wrong, right": float(np.mean(quoted)),
        "unsaid words not found": float(np.mean(unsaid)),
    }
