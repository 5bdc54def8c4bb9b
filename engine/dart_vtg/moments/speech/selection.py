"""From places in a transcript to moments that follow its sentences."""

from collections.abc import Iterable

import numpy as np

from dart_vtg.evidence.log_odds import chance_of
from dart_vtg.evidence.speech.quotations import Hit
from dart_vtg.evidence.speech.transcript import Transcript
from dart_vtg.results import Moment
from dart_vtg.settings import Settings

# A topic goes on through neighbouring sentences that are likely, and nearly as likely as its best.
_SAME_TOPIC_DROP, _SAME_TOPIC_PAUSE_SECONDS = 2, 4
_MOST_SCORE = 0.99


def spoken_moments(
    transcript: Transcript, hits: Iterable[Hit], settings: Settings, joins: bool
) -> list[Moment]:
    """`hits` come best first. With `joins`, neighbours become one moment."""
    kept: list[Hit] = []
    owners = np.full(len(transcript.words) + 1, -1)  # the last stands for what lies past both ends
    for hit in hits:
        if settings.every:
            is_wanted = _chance(hit.log_odds) >= settings.min_score
        else:
            is_wanted = len(kept) < settings.top_k
        if not (is_wanted or (joins and hit.log_odds > 0)):
            break
        words = transcript.whole_sentences(hit.words)
        if owners[words.start : words.stop].max() >= 0:
            continue
        neighbours = sorted({int(owners[words.start - 1]), int(owners[words.stop])} - {-1})
        goes_on = [n for n in neighbours if joins and _goes_on(transcript, kept[n], hit, words)]
        if goes_on:
            own = kept[goes_on[0]].words
            whole = range(min(own.start, words.start), max(own.stop, words.stop))
            kept[goes_on[0]] = kept[goes_on[0]]._replace(words=whole)
            owners[words.start : words.stop] = goes_on[0]
        elif is_wanted:
            owners[words.start : words.stop] = len(kept)
            kept.append(Hit(words, hit.log_odds))
    return [_moment(transcript, hit, settings) for hit in kept]


def _goes_on(transcript: Transcript, topic: Hit, hit: Hit, words: range) -> bool:
    starts, ends = zip(transcript.span(topic.words), transcript.span(words), strict=True)
    is_near = max(starts) - min(ends) <= _SAME_TOPIC_PAUSE_SECONDS
    return is_near and hit.log_odds > max(topic.log_odds - _SAME_TOPIC_DROP, 0)


def _moment(transcript: Transcript, hit: Hit, settings: Settings) -> Moment:
    (start, end), (least, most) = transcript.span(hit.words), settings.time_range
    return Moment(
        start_seconds=max(start, least),
        end_seconds=min(end, most, transcript.duration_seconds),
        score=_chance(hit.log_odds),
        evidence="speech",
        text=transcript.text(hit.words),
    )


def _chance(log_odds: float) -> float:
    return round(min(float(chance_of(log_odds)), _MOST_SCORE), 4)
