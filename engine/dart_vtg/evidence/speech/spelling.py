"""Words reduced to what two writers of the same speech would agree on."""

import re
import unicodedata
from functools import lru_cache

# These scripts have no spaces, so each character counts as a word.
UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
# Not \w, which leaves out the vowel signs of Indian scripts.
_TOKEN = re.compile(rf"[{UNSPACED}]|[0-9]+|[^\s0-9{UNSPACED}]+")
_DROPPED = re.compile("['\u2019\u0300-\u036f]|(?<=[0-9]),(?=[0-9]{3})")
_SYMBOLS = str.maketrans({"%": " percent ", "&": " and "})
_LONGEST_NUMBER = 9
_ENDING = re.compile(r"(?<=\w{3})(?:ations?|ions?|ings?|ies|ied|ers?|ed|es|ly|(?<!s)s|[ey])$")
_STEM_LETTERS = 7
_SOUNDS = [
    (re.compile(pattern), sound)
    for pattern, sound in [
        ("ph", "f"),
        ("c(?=[eiy])|z", "s"),
        ("ch|ck|[cq]", "k"),
        ("x", "ks"),
        ("gh|(?<=[^ts])h|w(?=r)|k(?=n)", ""),
        ("[aeiouy]+", "a"),
        (r"(.)\1+", r"\1"),
    ]
]
_FILLERS = """
    a about after again all also am an and any are as at be because been before being between both
    but by can could did do does doing during each for from get gets got had has have he her here
    him his how i if im in into is it its just me more most much my of off on one or other our out
    over own she should so some such than that thats the their them then there these they this
    those through to too uh um up us very was we were what when where which while who why will with
    would you youll your
"""
_FUNCTION_WORDS = frozenset(_FILLERS.split())


@lru_cache(2**16)
def tokens_of(text: str) -> tuple[str, ...]:
    """With no case, accents or punctuation, and with numbers in English words."""
    text = unicodedata.normalize("NFKD", text.translate(_SYMBOLS)).casefold()
    text = unicodedata.normalize("NFC", _DROPPED.sub("", text))
    text = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in text)
    return tuple(part for token in _TOKEN.findall(text) for part in _spelled(token))


def is_content(token: str) -> bool:
    return token not in _FUNCTION_WORDS


@lru_cache(2**16)
def stem(token: str) -> str:
    """Rough, and the same for `trade`, `trades` and `trading`."""
    return re.sub(r"(?<=\w\w)(\w)\1$", r"\1", _ENDING.sub("", token))[:_STEM_LETTERS]


def keywords_of(text: str) -> list[str]:
    return list(dict.fromkeys(stem(token) for token in tokens_of(text) if is_content(token)))


@lru_cache(2**16)
def sound_of(token: str) -> str:
    """The same for many words that are heard alike, such as `Marx` and `marks`."""
    for pattern, sound in _SOUNDS:
        token = pattern.sub(sound, token)
    return token


def _spelled(token: str) -> list[str]:
    if not (token.isascii() and token.isdigit()) or len(token) > _LONGEST_NUMBER:
        return [token]
    from num2words import num2words

    is_year = len(token) == 4 and token[:2] in {"17", "18", "19", "20"}
    return re.findall("[a-z]+", num2words(int(token), to="year" if is_year else "cardinal"))
