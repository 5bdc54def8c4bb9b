"""Which part of a query is to be heard, and which seen."""

import re
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

from dart_vtg.evidence.speech.spelling import UNSPACED
from dart_vtg.moments.intent import intent_of, without_time

# A quotation is found by its words, a topic by meaning, and a statement by whichever is better.
Manner: TypeAlias = Literal["quotation", "statement", "topic"]


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_QUOTED = _pattern(
    '["\u201c\u201e\u00ab\u300c](?P<double>.+?)["\u201d\u201c\u00bb\u300d](?![a-z])|'
    "(?<!\\w)['\u2018](?P<single>.+?)'(?!\\w)"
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
# Such a subject makes more verbs tell of speech, and a narrator does nothing else.
_LECTURING = _pattern(
    r"\b(?:(?:narrator|voice-?over)s? (?:is )?\w+|(?:speaker|presenter|lecturer|"
    r"teacher|professor|host) (?:introduces|covers|lists|defines|summari[sz]es|compares|reviews|"
    r"outlines|recommends|goes (?:over|through)|(?=thanks|welcomes|greets|apologi)))"
)
# These tell of speech only beside a quotation.
_QUOTING = _pattern(
    r"\b(?:(?:ask|answer|call|shout|yell|scream|sing|tell|read|repeat|hear|add|state|claim)"
    r"(?:s|ed|ing)?(?: out| aloud)?|told|sang|heard|spoken|speaks?|goes|dice|dit|diz|zegt)\b|"
    r"[\u8bf4\u8aaa\u8a00]"
)
_WORDS = _pattern(r"(?:the )?(?:words?|phrase|line|quot(?:e|ation)|sentence)?[\s:]*")
_WRITING = _pattern(
    r"\b(?:sign|text|caption|title|label|t?-?shirt|banner|poster|screen|slide|button|logo|\w*board|"
    r"card|sticker|headline|graphic|note|paper|display|watermark|plaque|popup|written|printed|"
    r"appear|letter|word)s?\b"
)
_PERSON = (
    r"(?:person|people|some(?:one|body)|m[ae]n|wom[ae]n|lady|ladies|guys?|adults?|child|children|"
    r"kids?|boys?|girls?|baby|couple|crowd|he|she|they)"
)
_IS_PERSON = _pattern(rf"\b(?:{_PERSON}|speaker|presenter|teacher)\b(?!')")
_OPENING = _pattern(
    r"^(?:(?:please|can you|could you|find|out|show|tell|me|search|for|jump|go|to|at|what|which|"
    r"when|where|exactly|do|does|did|is|are|was|were|(?:the|every|each|all|any)? ?"
    r"(?:moment|part|point|time|place|scene|clip|section)s?)\b,? ?)+"
)
_JOINT = r"(?P<joint>and then|then|and|while|whilst|as|when|just|(?:right |just )?after|before)"
_BEFORE_VERB = _pattern(rf"(?P<seen>.+?),? {_JOINT}\b(?: (?!and\b)\S+){{0,3}}$")
_AFTER_QUOTE = _pattern(rf"\W*{_JOINT} (?P<seen>\w.*)")
# Any other "while" may be part of what is said.
_MEANWHILE = _pattern(
    r",? (?=(?:while|whilst|and then) (?:an? |(?:s?he |they )?(?:is |are )?"
    r"(?:hold|show|point|stand|sit|walk|wav|wear|look|open|driv)(?:e?s|t?ing)\b))"
)
_ONLY_A_NAME = re.compile(r"(?:[Tt]he|[Aa]n?) \w+|\w+")
_DESCRIBED = _pattern(r"\b(?:(?:in|with|at|on) an?|wearing|holding|who|while)\b|\w \w{2,}ing \w")
_LEAD_IN = _pattern(rf"^[\s:,]*(?:to{_HEARER} )?(?:(?:that|of|about|the (?:words?|phrase)) )?")
# "He says something to her" tells only of what is seen.
_NO_CONTENT = _pattern(
    r"(?:(?:some|any|no)thing|things|an? (?:few )?words?|(?:to|with|and|while)\b)(?! about).*|"
    r"(?:it|this|them|further|more|the (?:video|clip))?\W*"
)
# Nor do "discussing in an office" and "shouts angrily".
_ONLY_HOW = _pattern(
    r"(?:in|at|on|around|near|by|over) (?:an?|the|his|her|their)(?: \w+){1,2}|(?-i:[a-z]{4,}ly)"
)
_PASSIVE = _pattern(r"(?:\w+ed|said)(?: about)?(?: by\b| in the \w+\W*$|\W*$)")
_NEGATED = _pattern(r"\b(?:no one|nobody|never|not|without)\b|n't\b")
_ORDINAL = _pattern(r"\b(?:first|second|third|last) time\b")
_NAME = re.compile(r"(?<!\w)(?!(?:The|An?|He|She|They|We|You|It|Some\w+)\b)[A-Z][a-z]+$")
_PICTURE = _pattern(
    rf"^(?:an?|two|three|several|some) |\b{_PERSON}\b|"
    r"\b(?:shot|close-?up|camera|footage|scene|view of|on screen|appears?|we see|"
    r"(?:is|are) (?:seen|shown))\b"
)
_SOUND = _pattern(
    r"\b(?:(?:sounds?|noises?) of|(?:loud|\w+ing) (?:noise|sound|bang)s?|(?:is|are|be) heard|"
    r"(?:we|you|i)(?: can)? hear|audible|applau(?:se|d\w*)|laughter|"
    r"(?:music|song|jingle|melody)(?= (?:start|stop|play|begin|end|is|fade|come|get))|^\w* ?music$|"
    r"bark(?:s|ing)|meow\w*|honk\w*|beep\w*|sirens?|thunder|gunshots?|footsteps|silence|"
    r"(?:phone|bell|doorbell|alarm)s? (?:is )?(?:rings?|ringing|goes off))\b"
)
_UNSPACED = re.compile(f"[{UNSPACED}]")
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
    def words(self) -> str:
        """What to listen for: "the police" is a topic that "German police" names too."""
        return re.sub(r"(?i)^(?:the|an?) ", "", self.said) if self.manner == "topic" else self.said

    @property
    def depicts(self) -> bool:
        """It reads like the description of a picture."""
        return bool(_PICTURE.search(self.said)) or intent_of(self.said).names_movement

    @property
    def may_be_a_topic(self) -> bool:
        """To speak of opening a door is not to open one, so neither that nor a request is one."""
        is_described = re.match(rf"(?i)(?:an?|the|two|some) |(?:\w+ ){{0,2}}{_PERSON}\b", self.said)
        intent = intent_of(self.said)
        return intent.score_share > 0 and not (
            self.depicts and is_described and intent.names_action
        )

    @property
    def is_short(self) -> bool:
        """A thing's name, which may as well be seen as said."""
        return not (self.is_sentence or re.match(r"(?i)(?:\w{3,}ing|how|why|what) ", self.said))

    @property
    def is_sentence(self) -> bool:
        """Too long to be said word for word by chance."""
        return len(self.said.split()) + len(_UNSPACED.findall(self.said)) // 2 > _SHORT_WORDS

    @property
    def is_settled_by_its_words(self) -> bool:
        """A topic's name may be said in passing, far from where it is the subject."""
        return self.manner != "topic" or self.is_sentence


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
    if not re.search(r"\w", said := (quoted["double"] or quoted["single"]).strip()):
        return None
    is_shown = _WRITING.search(after) and not _AFTER_QUOTE.match(after)
    if verb := _VERB.search(before) or _QUOTING.search(before):
        if is_shown or _is_written(before[: verb.start()], verb[0]):
            return None
        manner: Manner = "topic" if verb.lastgroup == "topic" else "quotation"
        return _framed(said, manner, before[: verb.start()], after)
    if is_shown or not _WORDS.fullmatch(_OPENING.sub("", before)):
        return None  # a "STOP" sign
    is_alone = not re.search(r"\w", after) or _VERB.search(after) or _QUOTING.search(after)
    return Request(said, "quotation", True) if is_alone else None


def _reported(text: str) -> Request | None:
    if not (verb := _VERB.search(text) or _LECTURING.search(text)):
        return None
    if _is_written(before := text[: verb.start()], verb[0]):
        return None
    manner: Manner = "topic" if verb.lastgroup or verb.re is _LECTURING else "statement"
    rest, *after = _MEANWHILE.split(text[verb.end() :], maxsplit=1)
    said = re.sub(r"^some\w* about ", "", _LEAD_IN.sub("", rest)).strip(" ?.")
    if re.search(r"\b(?:is|are|was|were|gets?)\b", before) and _PASSIVE.match(text, verb.start()):
        said = re.sub(
            r"(?: (?:is|are|was|were|gets?|being))+$", "", _OPENING.sub("", before).strip()
        )
        return None if _NO_CONTENT.fullmatch(said) else Request(said, manner, True)
    if _ONLY_HOW.fullmatch(said) and not verb[0].lower().endswith((" about", " of")):
        return None
    return None if _NO_CONTENT.fullmatch(said) else _framed(said, manner, before, "".join(after))


def _framed(said: str, manner: Manner, before: str, after: str) -> Request:
    """`before` leads up to the verb of speaking, and `after` follows what is said."""
    ordinals = _ORDINAL.finditer(f"{before} {after}")
    warnings = [f'"{m[0]}" was ignored; --every finds all' for m in ordinals]
    (before, early), (after, late) = without_time(before), without_time(after)
    warnings += early + late
    speaker = _OPENING.sub("", _ORDINAL.sub("time", before)).strip(" ,")
    request = Request(said, manner, True)
    if (joined := _BEFORE_VERB.match(speaker)) and not _ONLY_A_NAME.fullmatch(joined["seen"]):
        order = _order(joined["joint"], "later", "earlier")
        request = request._replace(seen=joined["seen"], order=order)
        speaker = speaker[joined.end("joint") :]
    elif (other := _QUOTED.search(after)) and not _WRITING.search(after):
        warnings.append(f"only the first quotation was listened for, not {other[0]}")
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


def _is_written(subject: str, verb: str) -> bool:
    """A sign that says something is read, and a man at a screen who does is heard."""
    nearest = subject.lower().split()[-3:]
    if not _WRITING.search(" ".join(nearest)) or nearest[-1] in {"and", "then"}:
        return False
    is_its_own = nearest[-1] in {"that", "which"} or verb.lower() in {"saying", "reading"}
    return is_its_own or not _IS_PERSON.search(subject)
