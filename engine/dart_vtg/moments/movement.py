"""Whether an English query names a movement, which a still picture cannot show."""

import re
from itertools import pairwise

_VERBS = """
    approach arrive attack bend break carry catch chase climb close collapse collide come crash
    crawl cross dance depart descend dive drag dress drive drop enter escape exit explode fall
    fight flee flip fly follow get give go grab hit hug jog jump kick knock leave lift load move
    open overtake pass pick place pour pull punch push put reach remove return reverse ride rise
    roll run rush shake shove shut skate slide slip smash snatch spill spin steal step stumble
    sweep swim swing take throw toss trip turn undress unload walk wave
"""
_PAST = "broke|came|drove|fell|fled|flew|got|ran|rode|stole|threw|took|went"
# After these the word is a noun or an adjective, as in "an open door" and "in running shoes".
_NO_SUBJECT = {
    *("a", "an", "the", "some", "two", "his", "her", "their", "its", "my", "your"),
    *("of", "in", "on", "at", "with", "for", "by", "near"),
}
_NOUNS = re.compile(r"close.?up|(?:is|are|stands?|wide) (?:open|closed?)\b|dress(?:ed)?\b|waves\b")


def _forms(verb: str) -> str:
    stem = verb.removesuffix("e")
    return f"{verb}(?:e?s)?|{stem}{stem[-1]}?(?:ing|ed)"


_MOVEMENT = re.compile("|".join([*map(_forms, _VERBS.split()), _PAST, "flies|carries"]))


def names_movement(query: str) -> bool:
    words = re.findall(r"[a-z]+", _NOUNS.sub("thing", query.lower()))
    return any(
        before not in _NO_SUBJECT and _MOVEMENT.fullmatch(word) for before, word in pairwise(words)
    )
