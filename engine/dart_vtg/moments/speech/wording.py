"""Which part of a query is to be heard, and which seen."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from dart_vtg.moments.intent import intent_of

# A quotation is found by its words, a topic by meaning, and a statement by whichever is better.
Manner: TypeAlias = Literal["quotation", "statement", "topic"]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_QUOTED = _pattern(
    '["\u201c\u201e\u00ab\u300c](?P<double>.*\\w.*?)["\u201d\u201c\u00bb\u300d]|'
    "(?<!\\w)['\u2018](?P<single>.*\\w.*?)'(?!\\w)"
)
_HEARER = r"(?: (?:him|her|them|us|everyone|someone|(?:the|an?|his|her|their) \w+))"
_TOPIC = (
    r"(?:talk(?:s|ed|ing)?|speak(?:s|ing)?|spoke|say(?:s|ing)?|said|ask(?:s|ed|ing)?|told|"
    r"tell(?:s|ing)?(?! me\b)|complain(?:s|ed|ing)?|argu(?:es?|ed|ing)|jok(?:es?|ed|ing)|"
    r"warn(?:s|ed|ing)?)(?: (?!and\b|while\b)\w+){0,4}? about|"
    r"(?:discussion|explanation|mention|talk|conversation|question)s? (?:of|about)|"
    r"(?:part|section|bit|passage) about|discuss(?:es|ed|ing)?(?! with\b)|"
    r"(?:explain(?:s|ed|ing)|describ(?:es|ed|ing)|(?<=\w )(?<!you )(?<!please )"
    r"(?<!to )(?:explain|describe))|"
    r"(?:spricht|sprechen|redet) \u00fcber|hablan? (?:de|sobre)|parl(?:ent|e) de|parla di|"
    r"fala (?:de|sobre)"
)
_STATEMENT = (
    r"(?:say(?:s|ing)?|said|mention(?:s|ed|ing)?|announc(?:es|ed|ing)|whisper(?:s|ed|ing)?|"
    r"(?:shout|yell|exclaim|utter|admit)(?:s|ed)|repl(?:ies|ied))(?! (?:at|in|into|from)\b)|"
    r"(?:states?|claims?|notes?|argues?|adds?|warns?|suggests?|promises?|points? out)(?= that\b)|"
    rf"ask(?:s|ed|ing)?{_HEARER}?(?= (?:if|whether|why|what|how|when|where|who)\b)|"
    rf"(?:tells|told){_HEARER}(?= (?:that|how|why|what|s?he|it|they)\b)|"
    r"sagt|erw\u00e4hnt|menciona|mentionne|dijo|\u0433\u043e\u0432\u043e\u0440\u0438\u0442"
)
_VERB = _pattern(rf"\b(?:(?P<topic>{_TOPIC})|{_STATEMENT})\b")
# These tell of speech only beside a quotation.
_QUOTING = _pattern(
    r"\b(?:(?:ask|answer|call|shout|yell|scream|sing|tell|read|repeat|hear|add|state|claim)"
    r"(?:s|ed|ing)?(?: out| aloud)?|told|sang|heard|spoken|speaks?|goes|dice|dit|diz|zegt|"
    r"words?|phrase|line|quot(?:e|ation)|sentence)\b|[\u8bf4\u8aaa\u8a00]"
)
_WRITING = _pattern(
    r"\b(?:sign|text|caption|title|label|t?-?shirt|banner|poster|screen|slide|button|logo|\w*board|"
    r"card|sticker|headline|graphic|note|paper|display|watermark|plaque|popup|written|printed|"
    r"appears?|words? (?=say))s?\b"
)
_PERSON = (
    r"(?:person|people|some(?:one|body)|m[ae]n|wom[ae]n|lady|ladies|guys?|adults?|child|children|"
    r"kids?|boys?|girls?|baby|couple|crowd|he|she|they)"
)
_IS_PERSON = _pattern(rf"\b{_PERSON}\b")
_OPENING = _pattern(
    r"^(?:(?:please|can you|could you|find|out|show|tell|me|search|for|jump|go|to|at|what|which|"
    r"when|where|exactly|do|does|did|is|are|was|were|(?:the|every|each|all|any)? ?"
    r"(?:moment|part|point|time|place|scene|clip|section)s?)\b,? ?)+"
)
_JOINT = r"(?P<joint>and then|then|and|while|whilst|as|when|just|(?:right |just )?after|before)"
_BEFORE_VERB = _pattern(rf"(?P<seen>.*\w.*?),? {_JOINT}\b(?: (?!and\b)\S+){{0,3}}$")
_AFTER_QUOTE = _pattern(rf"\W*{_JOINT} (?P<seen>.*\w.*)")
_MEANWHILE = _pattern(r",? (?=(?:while|whilst) \w|and then \w)")
_DESCRIBED = _pattern(r"\b(?:(?:in|with|at|on) an?|wearing|holding|who|while)\b|\w \w{2,}ing \w")
_LEAD_IN = _pattern(rf"^[\s:,]*(?:to{_HEARER} )?(?:(?:that|of|about|the (?:words?|phrase)) )?")
# "He says something to her" tells only of what is seen.
_NO_CONTENT = _pattern(
    r"(?:(?:some|any|no)thing|things|an? (?:few )?words?|(?:to|with|and|while)\b)(?! about).*|"
    r"(?:it|this|them|the (?:video|clip))?\W*"
)
_NEGATED = _pattern(r"\b(?:no one|nobody|never|not|without)\b|n't\b")
_ORDINAL = _pattern(r"\b(?:first|second|third|last) time\b")
_NAME = re.compile(r"(?<!\w)(?!(?:The|An?|He|She|They|We|You|It|Some\w+)\b)[A-Z][a-z]+$")
_PICTURE = _pattern(
    rf"^(?:an?|two|three|several|some) |\b{_PERSON}\b|"
    r"\b(?:shot|close-?up|camera|footage|scene|view of|on screen|appears?|(?:is|are) (?:seen|shown))\b"
)
_SOUND = _pattern(
    r"\b(?:(?:sounds?|noises?) of|(?:loud|\w+ing) (?:noise|sound|bang)s?|(?:is|are|be) heard|"
    r"(?:we|you|i)(?: can)? hear|audible|applause|laughter|(?<!to )(?<!to the )(?<!sheet )"
    r"(?:music|song|jingle|melody)(?= (?:start|stop|play|begin|end|is|fade|come|get)|\W*$)|"
    r"bark(?:s|ing)|meow\w*|honk\w*|beep\w*|sirens?|thunder|gunshots?|footsteps|silence|"
    r"(?:phone|bell|doorbell|alarm)s? (?:is )?(?:rings?|ringing|goes off))\b"
)
_SHORT_WORDS = 3


class Request(NamedTuple):
    said: str
    manner: Manner = "statement"
    is_spoken: bool = False  # the query says that it is about speech
    seen: str | None = None  # what it also wants to be seen
    # Whether the words come later or earlier than what is seen; None for the same time.
    order: Literal["later", "earlier"] | None = None
    warnings: tuple[str, ...] = ()

    @property
    def depicts(self) -> bool:
        """It reads like the description of a picture."""
        return bool(_PICTURE.search(self.said)) or intent_of(self.said).names_movement

    @property
    def is_short(self) -> bool:
        """A thing's name, which may as well be seen as said."""
        return len(self.said.split()) <= _SHORT_WORDS and self.said.isascii()


@lru_cache(1024)
def request_of(query: str) -> Request:
    text = " ".join(query.replace("\u2019", "'").split())
    quoted = _QUOTED.search(text)
    request = _quotation(text, quoted) if quoted else _reported(text)
    return request or Request(intent_of(query).event)


def other_sound(query: str) -> str | None:
    """The words that name a sound which is not speech."""
    request = request_of(query)
    sound = _SOUND.search((request.seen or "") if request.is_spoken else query)
    return sound[0] if sound else None


def _quotation(text: str, quoted: re.Match[str]) -> Request | None:
    before, after = text[: quoted.start()], text[quoted.end() :]
    said = (quoted["double"] or quoted["single"]).strip()
    if verb := _VERB.search(before) or _QUOTING.search(before):
        if _is_written(before[: verb.start()]) or (
            _WRITING.search(after) and not _AFTER_QUOTE.match(after)
        ):
            return None
        manner: Manner = "topic" if verb.lastgroup == "topic" else "quotation"
        return _framed(said, manner, before[: verb.start()], after)
    if _OPENING.sub("", before.strip()).strip(" :"):
        return None  # a "STOP" sign
    is_passive = (_VERB.search(after) or _QUOTING.search(after)) and not _WRITING.search(after)
    return Request(said, "quotation", True) if is_passive or not re.search(r"\w", after) else None


def _reported(text: str) -> Request | None:
    if not (verb := _VERB.search(text)) or _is_written(before := text[: verb.start()]):
        return None
    manner: Manner = "topic" if verb["topic"] else "statement"
    rest, *after = _MEANWHILE.split(text[verb.end() :], maxsplit=1)
    said = re.sub(r"^some\w* about ", "", _LEAD_IN.sub("", rest)).strip(" ?.")
    if not said and verb[0].lower().endswith(("ed", "said", "ed about")):  # "when is it mentioned"
        said = re.sub(r" (?:is|are|was|were|gets?)$", "", _OPENING.sub("", before).strip())
        return None if _NO_CONTENT.fullmatch(said) else Request(said, manner, True)
    return None if _NO_CONTENT.fullmatch(said) else _framed(said, manner, before, "".join(after))


def _framed(said: str, manner: Manner, before: str, after: str) -> Request:
    """`before` leads up to the verb of speaking, and `after` follows what is said."""
    warnings = [f'"{m[0]}" was ignored; --every finds all' for m in _ORDINAL.finditer(before)]
    speaker = _OPENING.sub("", _ORDINAL.sub("time", before)).strip(" ,")
    request = Request(said, manner, True)
    if joined := _BEFORE_VERB.match(speaker):
        order = _order(joined["joint"], "later", "earlier")
        request = request._replace(seen=joined["seen"], order=order)
        speaker = speaker[joined.end("joint") :]
    elif joined := _AFTER_QUOTE.match(after):
        order = _order(joined["joint"], "earlier", "later")
        has_subject = re.match(rf"(?i)(?:an?|the|{_PERSON})\b", joined["seen"])
        seen = joined["seen"] if has_subject else f"{speaker} {joined['seen']}".strip()
        request = request._replace(seen=seen, order=order)
    elif _DESCRIBED.search(speaker):
        request = request._replace(seen=re.sub(r" (?:is|are|who)$", "", speaker))
    if negation := _NEGATED.search(speaker):
        warnings.append(f'negation ("{negation[0]}") cannot be judged; this is where it is said')
    if name := _NAME.search(speaker):
        warnings.append(f'voices are not told apart, so the speaker may not be "{name[0]}"')
    return request._replace(warnings=tuple(warnings))


def _order(
    joint: str, onward: Literal["later", "earlier"], back: Literal["later", "earlier"]
) -> Literal["later", "earlier"] | None:
    joint = joint.lower()
    return onward if joint.endswith(("then", "before")) else back if "after" in joint else None


def _is_written(subject: str) -> bool:
    """ "A sign that says" is read, and "a man at a screen says" is heard."""
    nearest = subject.split()[-3:]
    if not _WRITING.search(" ".join(nearest)) or nearest[-1].lower() in {"and", "then"}:
        return False
    is_relative = nearest[-1].lower() in {"that", "which", "the"}
    return is_relative or not _IS_PERSON.search(subject) or bool(re.search(r"ing?\b|with", subject))
