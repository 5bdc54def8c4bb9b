"""What an English query asks for, and which of its words no evidence can judge."""

import re
from typing import NamedTuple

import numpy as np

from dart_vtg.moments.movement import names_movement
from dart_vtg.video.names import VIDEO_SUFFIXES
from dart_vtg.video.timeline import Curve

_IMAGE_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
# What is left of a score when part of the query was passed over, may have been read backwards, or
# names no event at all.
_PARTLY_JUDGED, _MISLEADING, _NO_EVENT = 0.55, 0.25, 0.0
# A small thing, such as a helmet, seldom scores as likely. So this much less counts against it.
_FAINT_LOG_ODDS = 2

_VIDEO = r"(?:the|this|that|my) (?:whole |entire )?(?:video|clip|footage|recording|file|film)"
_POLITE = r"(?:(?:please|kindly|(?:can|could|would|will) you|i (?:want|need) you to),? )*"
_REQUEST = re.compile(
    rf"{_POLITE}(?:(?:describe|summari[sz]e|explain|transcribe|analy[sz]e|"
    r"(?:translate|caption|list|count)(?! of\b|(?: (?!wh)\w+)? (?:is|appears|shows|reads)\b)|"
    r"tell me about|(?:give me|write) an? (?:summary|description|caption))\b|"
    rf"what(?:'s| is| are)? (?:happen\w*|going on|in {_VIDEO}|this\b|{_VIDEO} about|do you see)|"
    r"(?:hi|hello|hey|help|thanks|thank you|test)\W*$)",
    re.IGNORECASE,
)
_OTHER_QUESTION = re.compile(
    r"(?:why|who|whose|which|how(?! about)|what(?! (?:time|point|moment|part|about)))\b", re.I
)
_QUESTION = re.compile(
    rf"{_POLITE}(?:(?:tell me|show me|find(?: out)?) )?(?:"
    r"(?:when|where|(?:at )?(?:what|which) (?:time|point|moment))"
    r"(?: exactly)?(?: (?:do|does|did|can) (?:we|i|you) see| do| does| did| is| are| was| were|'s)"
    r"(?: there)?|(?:is|are|was|were) there(?: ever| any)?|(?:does|did|do|is|are)(?= .*\?)|"
    r"(?<=\w )(?:when|where)) ",
    re.IGNORECASE,
)
_DOES = re.compile(r"\b(?:do|does|did) $", re.IGNORECASE)
_WHERE = re.compile(rf",? (?:anywhere |ever )?in {_VIDEO}\b", re.IGNORECASE)
_NUMBER = r"(?:\d+(?:\.\d+)?|one|two|three|four|five|ten|twenty|thirty|few)"
_UNIT = r"(?:s|secs?|seconds?|mins?|minutes?|hours?)"
_CLOCK = r"\d+:\d\d(?::\d\d)?(?:\.\d+)?(?: ?[ap]m)?"
_POINT = rf"(?:{_CLOCK}|\d+ ?[ap]m|{_NUMBER}[ -]?{_UNIT}(?: mark| in)?|(?:second|minute) \d+)"
_TIME = re.compile(
    rf",? ?\b(?:(?:(?:at|around|about|near|after|before|from|between|until|since|past) )+"
    r"(?!the \d+0s\b|\d{4}s\b)"  # a decade
    rf"(?:the )?(?:(?:{_POINT}|\d+) ?(?:and|to|until|-) ?)?{_POINT}|"
    rf"(?:in|during|within) the (?:(?:first|last|final) (?:{_NUMBER} )?{_UNIT}|"
    rf"(?:first|second|last) half(?! of (?!{_VIDEO})))(?: of {_VIDEO})?|"
    rf"(?:at|near|towards?) the (?:start|beginning|end) of {_VIDEO})\b,?",
    re.IGNORECASE,
)
_WITHOUT = r"(?<!with and )(?<!with or )without\b"
_LACKING = re.compile(
    rf"\b(?:{_WITHOUT}|(?:with|and|but|there (?:is|are)|has|have) "
    r"no(?= (?!longer|\d))|with no(?=body\b)|"
    r"(?:(?:who|that) )?(?:(?:is|are) not|isn't|aren't|not) (?=(?:wearing|holding|carrying) ))\s*",
    re.IGNORECASE,
)
_NEGATION = re.compile(
    r"(?<![\w\"'-])(?:not(?! only)|no(?!\.? ?\d)|never|none|nothing|neither|nobody|except|cannot|"
    rf"{_WITHOUT}|fails? to)"
    r"(?![\w\"'-]| (?:entry|parking|smoking) sign| (?:after|before|until|later|earlier|yet)\b)|"
    r"n't\b(?!.* yet\b)",
    re.IGNORECASE,
)
_CLAUSE = re.compile(r",? (?:but|while|so|(?:al)?though|because|and(?= not\b)) ", re.IGNORECASE)
_KEYBOARD_ROWS = "qwertyuiop asdfghjkl zxcvbnm"
_LEAST_CLAUSE_WORDS = 3
_SOMEONE_DOES = re.compile(
    r"\b(?:person|people|someone|somebody|m[ae]n|wom[ae]n|adult|child|children|boy|girl|couple|"
    r"he|she|they)\b.* \w|\w{2} (?!(?:ceil|din|liv|park|swimm)ing (?:room|table|lot|pool|fan))"
    r"\w{3,}ing \w",
    re.IGNORECASE,
)


class Intent(NamedTuple):
    event: str  # the text to look for
    unwanted: str | None = None  # a thing that must not be there
    warnings: tuple[str, ...] = ()
    score_share: float = 1
    has_bare_verb: bool = False

    @property
    def names_movement(self) -> bool:
        return names_movement(self.event, self.has_bare_verb)

    @property
    def names_action(self) -> bool:
        """As opposed to a thing or a scene."""
        return self.names_movement or bool(_SOMEONE_DOES.search(self.event))


def intent_of(query: str) -> Intent:
    text = " ".join(query.replace("\u2019", "'").split())
    if text.strip("\"'").lower().endswith(_IMAGE_SUFFIXES):
        return Intent(query, None, ("to look for a picture, give it as --image",), _NO_EVENT)
    if _is_path(text):
        return _no_event(query, "is a file's name or an address")
    if _REQUEST.match(text):
        return _no_event(query, "is a request, and only when something happens can be answered")
    if _is_keyboard_run(text):
        return _no_event(query, "names no event")
    warnings, share = [], 1.0
    if opening := _QUESTION.match(text):
        text = _WHERE.sub("", text[opening.end() :]).rstrip(" ?")
    elif _OTHER_QUESTION.match(text) and text.endswith("?"):
        warnings.append("only when something happens can be answered, not who, what, how or why")
        share = _PARTLY_JUDGED
    text, time = without_time(text)
    if time:
        warnings, share = [*warnings, *time], _PARTLY_JUDGED
    if not any(map(str.isalnum, text)) and (time or text.isascii()):
        return _no_event(query, "names no event", *warnings)

    event, unwanted = _apart(text)
    if clause := _negated_clause(event):
        warnings.append(f'negation cannot be judged, so "{clause.strip(", .")}" was ignored')
        event, share = event.removesuffix(clause), _PARTLY_JUDGED
    if negation := _NEGATION.search(f"{event} {unwanted or ''}"):
        warnings.append(
            f'negation ("{negation[0]}") cannot be judged, so the moments may show the opposite; '
            "describe what is there instead"
        )
        return Intent(text, None, tuple(warnings), _MISLEADING)
    if unwanted:
        warnings.append(f'negation is judged only roughly: "{unwanted}" was scored apart')
        share = _PARTLY_JUDGED
    has_bare_verb = bool(opening and _DOES.search(opening[0]))
    event = event if warnings or opening else query
    return Intent(event, unwanted, tuple(warnings), share, has_bare_verb)


def _is_keyboard_run(text: str) -> bool:
    """Such as "asdf qwerty", with which people try a search out."""
    words = text.lower().split()
    return bool(words) and all(len(word) > 3 and word in _KEYBOARD_ROWS for word in words)


def without_time(text: str) -> tuple[str, list[str]]:
    """The rest of it, and a warning if it named a time."""
    if not (time := _TIME.search(text)):
        return text, []
    warning = (
        f'the time in the query ("{time[0].strip(", ")}") was ignored; '
        "use --from and --to (from_seconds and to_seconds)"
    )
    return _TIME.sub(" ", text).strip(), [warning]


def without(event: Curve, unwanted: Curve) -> Curve:
    """The log odds of the event with no sign of the unwanted thing."""
    signs = np.logaddexp(0, unwanted + _FAINT_LOG_ODDS)
    return event - (signs - signs.min()) - np.logaddexp(0, unwanted.min())


def _apart(text: str) -> tuple[str, str | None]:
    """ "A child without a helmet rides a bike" is "a child rides a bike", less "a helmet"."""
    if not (lacking := _LACKING.search(text)) or not text[: lacking.start()].strip():
        return text, None
    rest = re.sub(r"^(?:one|body|anyone|anybody)\b", "a person", text[lacking.end() :])
    end = re.search(
        r"[,.;]|$|(?<!\ba)(?<!\ban)(?<!the)(?<!any) "
        r"(?=(?:in|on|at|by|near|while|and|is|are|was|after|before|then)\b|\w+(?:s|ing) \w)",
        rest,
    )
    stop = end.start() if end else len(rest)
    return (text[: lacking.start()].rstrip() + rest[stop:], rest[:stop]) if stop else (text, None)


def _negated_clause(text: str) -> str:
    """The end of "she hits the box but does not break it", whose start is still an event."""
    negation = _NEGATION.search(text)
    starts = [one.start() for one in _CLAUSE.finditer(text, 0, negation.end())] if negation else []
    has_event = starts and len(text[: starts[-1]].split()) >= _LEAST_CLAUSE_WORDS
    return text[starts[-1] :] if has_event else ""


def _is_path(text: str) -> bool:
    suffix = "." + text.strip("\"'").rpartition(".")[2].lower()
    is_named = "." in text and suffix in {*VIDEO_SUFFIXES, ".csv", ".txt"}
    return is_named or bool(re.match(r"(?:\w+://|[a-zA-Z]:\\|[.~]{0,2}/)\S", text))


def _no_event(query: str, reason: str, *others: str) -> Intent:
    warning = f"the query {reason}; describe what happens, such as 'a dog jumps'"
    return Intent(query, None, (warning, *others), _NO_EVENT)
