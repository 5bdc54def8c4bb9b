"""Languages as file names and track tags write them."""

import re

# Whisper's code, and then the others: ISO 639-2's, and the English name.
_SPELLINGS = """
    ar ara arabic, bn ben bengali, cs ces cze czech, da dan danish, de deu ger german,
    el ell gre greek, en eng english, es spa spanish, fa fas per persian, fi fin finnish,
    fr fra fre french, he heb hebrew, hi hin hindi, hu hun hungarian, id ind indonesian,
    it ita italian, ja jpn japanese, ko kor korean, nl nld dut dutch, no nor nob nb norwegian,
    pl pol polish, pt por portuguese, ro ron rum romanian, ru rus russian, sv swe swedish,
    th tha thai, tr tur turkish, uk ukr ukrainian, vi vie vietnamese, zh zho chi chinese
"""
_CODES = {name: row.split()[0] for row in _SPELLINGS.split(",") for name in row.split()}


def language_code(tag: str | None) -> str | None:
    """`de` for `de-AT`, `ger` and `German`. None for what names no language."""
    name = re.split("[-_]", (tag or "").lower())[0]
    return _CODES.get(name) or (name if re.fullmatch("[a-z]{2}", name) else None)
