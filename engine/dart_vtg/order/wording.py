"""Finds the order that an English query states, and the ways of cutting it into two events.

Words only propose an order. Whether there are two events at all is for the video to show.
"""

import re
from typing import Literal, NamedTuple, TypeAlias

Relation: TypeAlias = Literal["later", "earlier", "sequence"]


class Split(NamedTuple):
    """`target` comes later or earlier than `anchor`; in a sequence, it and then the anchor."""

    target: str
    relation: Relation
    anchor: str


def _words(pattern: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w'])(?:{pattern})(?![\w'])")


_LATER = (
    r"afterwards?|after|subsequent to|subsequently|later than|later on than|later on|later|"
    r"(?:in the wake|on the heels|in the aftermath) of|preceded by|following on from|following|"
    r"follows|succeeding|succeeds|as soon as|once|since|"
    r"post(?=-(?!it\b))|(?<![^,.;] )(?:skip|go|get|move) past"
)
_EARLIER = (
    r"beforehand|before|(?:prior|previous) to|(?:earlier|sooner) than|earlier on|earlier|"
    r"(?:ahead|in advance) of|(?:lead(?:s|ing)[ -]up|in the (?:run|lead|build)[ -]up) to|"
    r"lead(?:s|ing) into|preceding|precedes|(?:up )?until|(?<!the )till|pre(?=-(?!heat))|previously"
)
_CONNECTIVE = _words(
    rf"(?P<later>{_LATER})|(?P<earlier>{_EARLIER})|(?P<sequence>followed by|then|next(?! to| door))"
)
# Other ways of saying "after" and "before", each with what it is rewritten to.
_PARAPHRASES = [
    (_words(pattern), plain)
    for pattern, plain in [
        (r"not? (?:after|later than) (.{1,200}?)(?:,? but (?:before|earlier))?$", r"before \1"),
        (
            r"not? (?:before|until|earlier than) (.{1,200}?)(?:,? but (?:after|later))?$",
            r"after \1",
        ),
        (
            r"(?:when|while|where|with) (.{1,200}?) (?:(?:is|has) )?(?:still|yet) to \w+",
            r"before \1",
        ),
        (
            r"(?:when|while|where) (.{0,200}?)(?:ha(?:s|ve)|is|did)(?:n't| not)(?= .*yet| yet)"
            r"(?: yet)?(.{0,200}?)(?: yet)?\W{0,3}$",
            r"before \1\2",
        ),
        (
            r"(?:when|now that|with) (.{1,200}?) (?:is|has|was|had) (?:already \w+|"
            r"over|done|ended|finished|passed|gone)(?=[,.;:?]|$)",
            r"after \1",
        ),
        (
            r"^(?:\w+ )?(?:back(?:wards?)?|rewind\w*) from (.{1,200}?),? (?:to|and|until)",
            r"before \1,",
        ),
        (
            r"^(?:\w+ )?(?:forwards?|onwards?|on|ahead) from (.{1,200}?),? (?:to|and|until)",
            r"after \1,",
        ),
        (r"^(?:start\w* )?from (.{1,200}?),? (?:\w+ )?back(?:wards?)? to", r"before \1,"),
        (r"^(?:start\w* )?from (.{1,200}?),? (?:\w+ )?(?:forwards?|ahead|on) to", r"after \1,"),
    ]
]
_IDIOM = _words(
    r"(?:look|chas|run|ran|nam|tak|took|sought|clean(?:s|ed|ing)? up)(?:e|es|s|ed|n?ing)? after|"
    r"after (?:all|dark|hours)|(?:stand|stood|kneel|knelt|bow)(?:s|ed|ing)? before(?= an? | the )|"
    r"before[ -]and[ -]after|(?:at|all at|just this) once|once (?:more|again|upon|in a)|"
    r"(?:never|ever) (?:seen )?before|(?:now|back) (?:and )?then|the following(?: \w+)?(?=:)|"
    r"once(?= and )|ever after|before (?:i|you) forget"
)
# "After that", "before it": the word points back at an event that was already named.
_POINTS_BACK = re.compile(r"(?:that|this|it|which|there)\b(?! (?:is|was)\b)(?: (?:point|moment))?")
_ADVERB = _words(r"afterwards?|subsequently|later(?: on)?|beforehand|earlier(?: on)?|previously")
_VERB = _words("follows|precedes|succeeds")
_RELATIVE = _words(r"that|which|when|where|one|is|gets")
_WHERE = re.compile(r" in the (?:video|clip|footage|recording|timeline)\b")
_PLAIN = _words("after|before|(?:prior|subsequent) to|(?:later|earlier) than|then")
_ASIDE = re.compile(r"\w.*(?:\(| (?:with|where|when|that has) )")
_REQUEST = _words(
    r"find|show me|give me|locate|want|need|(?:jump|go|skip|take me) to|look(?:ing)? for"
)
_WISH = _words(r"the (former|latter|first|second)(?= one\b|\W{0,3}$)")
_PUNCTUATION = re.compile(r"[,;:?!()\u2013\u2014]|\.(?!\d)| - ")
# Words about the search or about time, which describe nothing in the picture.
_FILLER = (
    r"(?:we|i|you)'ve|(?:there|it|that|what|where)'s|ok|okay|go|pull up|retrieve|remember|plays?|"
    r"a (?:little|bit|while)|at some point|the (?:latter|former)|either|the$|an?$|"
    r"please|can|could|would|you|i'm|i'd|i|am|we|me|find|show|give|get|locate|want|need|like|"
    r"jump to|skip to|go to|take me to|look(?:ing)? for|see|seen|saw|search for|to|when|where|what|"
    r"which|does|do|is|are|was|were|has|have|had|been|it|that|this|and|but|only|just|right|so|"
    r"immediately|directly|shortly|sometime|some time|already|still|first|second|again|there|of|"
    r"(?:the|a|that|its) (?:(?:first|second|last|other|same) )?"
    r"(?:part|bit|scene|clip|moment|shot|one|time|instance|occurrence|appearance|segment|point)|"
    r"from|than|kindly|identify|return|showing|"
    r"comes?|came|coming|happen(?:s|ed|ing)?|occur(?:s|red|ring)?|"
    r"appear(?:s|ed|ing)?|shown|shows up|ends?|ended|finish(?:es|ed)|over|done|starts?|begins?|with"
)
_LEADING_FILLER = re.compile(rf"(?:(?:{_FILLER})(?![\w'])|[\W_])*")
_TRAILING_FILLER = re.compile(rf"(?:(?<![\w'])(?:{_FILLER})|[\W_])$")
_ORDINAL = _words(r"(?:for )?(?:the )?(first|second|third|fourth|last|final) time")
_PLACES = {"first": 0, "second": 1, "third": 2, "fourth": 3, "last": -1, "final": -1}
_OPPOSITE: dict[Relation, Relation] = {"later": "earlier", "earlier": "later"}
_MOST_CUTS = 12


def splits(query: str) -> list[Split]:
    """Several where no punctuation divides the two events; none where no order is stated."""
    text = " ".join(query.lower().replace("\u2019", "'").split())
    text = _WHERE.sub("", text)
    for paraphrase, plain in _PARAPHRASES:
        if match := paraphrase.search(text):
            # "The cat, once the part with the rocket has ended" says it plainly already.
            rest = text[: match.start()] + match[1]
            text = text if _CONNECTIVE.search(rest) else paraphrase.sub(plain, text, count=1)
    idioms = [match.span() for match in _IDIOM.finditer(text)]
    matches = [
        match
        for match in _CONNECTIVE.finditer(text)
        if not any(start <= match.start() < end for start, end in idioms)
    ]
    # In "after the rocket, then the cat" it is "after" that decides.
    matches.sort(key=lambda match: (match.lastgroup == "sequence", bool(_is_adverb(match))))
    if not matches:
        return []
    found = (
        Split(_trimmed(target), relation, _trimmed(anchor))
        for target, relation, anchor in _splits_at(text, matches[0])
    )
    return list(dict.fromkeys(split for split in found if split.target and split.anchor))


def is_plain(query: str) -> bool:
    """Whether its order is in words that seldom mean anything else, as "following" may."""
    return bool(_PLAIN.search(query.lower()))


def ordinal(query: str) -> tuple[str, int] | None:
    """The event and its place among its occurrences, from "the second time a cat appears"."""
    text = query.lower()
    if (match := _ORDINAL.search(text)) and (
        event := _trimmed(text[: match.start()] + text[match.end() :])
    ):
        return event, _PLACES[match[1]]
    return None


def _splits_at(text: str, match: re.Match[str]) -> list[Split]:
    left, right = text[: match.start()].rstrip(), text[match.end() :].lstrip(" -")
    if match.lastgroup == "sequence":
        if wish := _WISH.search(right):  # "the cat, then the rocket: I want the former"
            second = _clauses(right)[0]
            is_first = wish[1] in {"former", "first"}
            return [Split(left, "earlier", second) if is_first else Split(second, "later", left)]
        if _REQUEST.search(right):  # "the rocket, then find the cat"
            return [Split(right, "later", left)]
        is_relative = match[0] == "followed by" and _RELATIVE.fullmatch(left.rpartition(" ")[2])
        return [Split(left, "earlier" if is_relative else "sequence", right)]

    relation: Relation = "later" if match.lastgroup == "later" else "earlier"
    pointer = _POINTS_BACK.match(right)
    if _is_adverb(match) or (pointer and _trimmed(left)):
        if _trimmed(right):  # "the rocket, and after that the cat"
            return [Split(right, relation, left)]
        pairs = _halves(left)
        if pairs and not _REQUEST.search(pairs[0][1]) and _ASIDE.search(left):
            # "the cat, with a rocket after it"
            return [Split(first, _OPPOSITE[relation], second) for first, second in pairs]
        return [Split(second, relation, first) for first, second in pairs]
    if not _trimmed(left):  # "after the rocket, the cat"
        return [Split(second, relation, first) for first, second in _halves(right)]
    if not _trimmed(right) and _VERB.fullmatch(match[0]):  # "the cat that the rocket follows"
        return [Split(first, _OPPOSITE[relation], second) for first, second in _halves(left)]
    return [Split(left, relation, next(iter(_clauses(right)), ""))]


def _is_adverb(match: re.Match[str]) -> bool:
    return bool(_ADVERB.fullmatch(match[0]))


def _clauses(text: str) -> list[str]:
    return [clause for clause in _PUNCTUATION.split(text) if _trimmed(clause)] or [""]


def _halves(text: str) -> list[tuple[str, str]]:
    pieces = _clauses(text)
    if len(pieces) == 1:
        pieces = _trimmed(text).split()
    cuts = sorted(range(1, len(pieces)), key=lambda cut: abs(2 * cut - len(pieces)))[:_MOST_CUTS]
    return [(" ".join(pieces[:cut]), " ".join(pieces[cut:])) for cut in cuts]


def _trimmed(text: str) -> str:
    text = _LEADING_FILLER.sub("", text, count=1)
    # Only the end is searched, or a long query would cost the square of its length.
    while match := _TRAILING_FILLER.search(text, max(len(text) - 30, 0)):
        text = text[: match.start()]
    return text
