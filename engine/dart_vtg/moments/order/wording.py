"""Finds the order that an English query states, and the ways of cutting it into two events.

Words only propose an order. Whether there are two events at all is for the video to show.
"""

import re
from typing import Literal, NamedTuple, TypeAlias

from dart_vtg.moments.order import phrases

Relation: TypeAlias = Literal["later", "earlier", "sequence"]


class Split(NamedTuple):
    """`target` comes later or earlier than `anchor`; in a sequence, it and then the anchor."""

    target: str
    relation: Relation
    anchor: str


_OPPOSITE: dict[Relation, Relation] = {"later": "earlier", "earlier": "later"}
_MOST_CUTS = 12


def splits(query: str) -> list[Split]:
    """Several where no punctuation divides the two events; none where no order is stated."""
    text = " ".join(query.lower().replace("\u2019", "'").split())
    text = phrases.WHERE.sub("", text)
    for paraphrase, plain in phrases.PARAPHRASES:
        if match := paraphrase.search(text):
            # "The cat, once the part with the rocket has ended" says it plainly already.
            rest = text[: match.start()] + match[1]
            text = text if phrases.CONNECTIVE.search(rest) else paraphrase.sub(plain, text, count=1)
    idioms = [match.span() for match in phrases.IDIOM.finditer(text)]
    matches = [
        match
        for match in phrases.CONNECTIVE.finditer(text)
        if not any(start <= match.start() < end for start, end in idioms)
    ]
    # In "after the rocket, then the cat" it is "after" that decides.
    matches.sort(key=lambda match: (match.lastgroup == "sequence", _is_adverb(match)))
    if not matches:
        return []
    found = (
        Split(_trimmed(target), relation, _trimmed(anchor))
        for target, relation, anchor in _splits_at(text, matches[0])
    )
    return list(dict.fromkeys(split for split in found if split.target and split.anchor))


def ordinal(query: str) -> tuple[str, int] | None:
    """The event and its place among its occurrences, from "the second time a cat appears"."""
    text = query.lower()
    if (match := phrases.ORDINAL.search(text)) and (
        event := _trimmed(text[: match.start()] + text[match.end() :])
    ):
        return event, phrases.PLACES[match[1]]
    return None


def _splits_at(text: str, match: re.Match[str]) -> list[Split]:
    left, right = text[: match.start()].rstrip(), text[match.end() :].lstrip(" -")
    if match.lastgroup == "sequence":
        if wish := phrases.WISH.search(right):  # "the cat, then the rocket: I want the former"
            second = _clauses(right)[0]
            is_first = wish[1] in {"former", "first"}
            return [Split(left, "earlier", second) if is_first else Split(second, "later", left)]
        if phrases.REQUEST.search(right):  # "the rocket, then find the cat"
            return [Split(right, "later", left)]
        is_relative = match[0] == "followed by" and phrases.RELATIVE.fullmatch(
            left.rpartition(" ")[2]
        )
        return [Split(left, "earlier" if is_relative else "sequence", right)]

    relation: Relation = "later" if match.lastgroup == "later" else "earlier"
    pointer = phrases.POINTS_BACK.match(right)
    if _is_adverb(match) or (pointer and _trimmed(left)):
        if _trimmed(right):  # "the rocket, and after that the cat"
            return [Split(right, relation, left)]
        pairs = _halves(left)
        if pairs and not phrases.REQUEST.search(pairs[0][1]) and phrases.ASIDE.search(left):
            # "the cat, with a rocket after it"
            return [Split(first, _OPPOSITE[relation], second) for first, second in pairs]
        return [Split(second, relation, first) for first, second in pairs]
    if not _trimmed(left):  # "after the rocket, the cat"
        return [Split(second, relation, first) for first, second in _halves(right)]
    if not _trimmed(right) and phrases.VERB.fullmatch(
        match[0]
    ):  # "the cat that the rocket follows"
        return [Split(first, _OPPOSITE[relation], second) for first, second in _halves(left)]
    return [Split(left, relation, _clauses(right)[0])]


def _is_adverb(match: re.Match[str]) -> bool:
    return bool(phrases.ADVERB.fullmatch(match[0]))


def _clauses(text: str) -> list[str]:
    return [clause for clause in phrases.PUNCTUATION.split(text) if _trimmed(clause)] or [""]


def _halves(text: str) -> list[tuple[str, str]]:
    pieces = _clauses(text)
    if len(pieces) == 1:
        pieces = _trimmed(text).split()
    cuts = sorted(range(1, len(pieces)), key=lambda cut: abs(2 * cut - len(pieces)))[:_MOST_CUTS]
    return [(" ".join(pieces[:cut]), " ".join(pieces[cut:])) for cut in cuts]


def _trimmed(text: str) -> str:
    text = phrases.LEADING_FILLER.sub("", text, count=1)
    # Only the end is searched, or a long query would cost the square of its length.
    while match := phrases.TRAILING_FILLER.search(text, max(len(text) - 30, 0)):
        text = text[: match.start()]
    return text
