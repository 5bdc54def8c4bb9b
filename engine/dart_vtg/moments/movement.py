"""Whether an English query names a movement, which a still picture cannot show."""

import re

_VERBS = """
    approach arrive attack bend break carry catch chase climb close collapse collide come crash
    crawl cross dance depart descend dive drag dress drive drop enter escape exit explode fall
    fight flee flip fly follow get give go grab hit hug jog jump kick knock leave lift load move
    open overtake pass pick place pour pull punch push put reach remove return reverse ride rise
    roll run rush shake shove shut skate slide slip smash snatch spill spin steal step stumble
    sweep swim swing take throw toss trip turn undress unload walk wave
"""
_PAST = "broke|came|drove|fell|fled|flew|got|ran|rode|stolen?|thr[eo]wn?|took|went"
# After these the word is a noun or an adjective, as in "an open door" and "in running shoes".
_NO_SUBJECT = {
    *("a", "an", "the", "some", "two", "his", "her", "their", "its", "my", "your"),
    *("of", "in", "on", "at", "with", "for", "by", "near"),
}
_NOUNS = re.compile(
    r"\b(?:close.?ups?|close (?:to|by)|dressed|(?<!man )(?<!son )(?<!he )waves|the waves|"
    r"(?:is|are|stands?|wide|left|eyes|with (?:\w+ )?\w+) (?:open|closed?|shut)(?! (?:an?|the)\b)|"
    r"(?:stone|front|wooden|concrete) steps|(?:road|pedestrian|zebra|level|railway) crossing|"
    r"(?:swimming pool|running (?:shoe|track)|loading (?:dock|bay)|dressing (?:gown|room|table)|"
    r"walking stick|diving board|climbing (?:wall|frame)|rolling (?:pin|hill)|skating rink)s?)\b"
)
# With no ending these are as often things, as in "a fire exit", unless the words around say not.
_ALSO_NOUNS = re.compile(
    r"break|close|cross|dress|drive|drop|escape|exit|lift|load|open|pass|place|ride|rise|roll|run|"
    r"shake|shut|slide|step|swing|trip|walk|wave"
)
_BEFORE_VERB = re.compile(r"\w+[^s]s|people|person|(?:wo)?m[ae]n|children|s?he|they|to|and|then")
_AFTER_VERB = re.compile(r"an?|the|his|her|their|it|up|down|off|out|past|away|into|through|around")


def _forms(verb: str) -> str:
    stem = verb.removesuffix("e")
    return f"{verb}(?:e?s)?|{stem}{stem[-1]}?(?:ing|ed)"


_MOVEMENT = re.compile("|".join([*map(_forms, _VERBS.split()), _PAST, "flies|carries|parks"]))


def names_movement(query: str, has_bare_verb: bool = False) -> bool:
    """A question leaves a bare verb: "when does the door open?" is read as "the door open"."""
    words = re.findall(r"[a-z]+", _NOUNS.sub("thing", query.lower()))
    return any(
        before not in _NO_SUBJECT
        and _MOVEMENT.fullmatch(word)
        and (
            has_bare_verb
            or not _ALSO_NOUNS.fullmatch(word)
            or _BEFORE_VERB.fullmatch(before)
            or _AFTER_VERB.fullmatch(after)
        )
        for before, word, after in zip(words, words[1:], [*words[2:], ""], strict=False)
    )
