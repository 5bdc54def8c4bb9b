"""A cell's value as text, a number or a time. What cannot be read raises ValueError."""

import math
import re
from contextlib import suppress

from dart_vtg.video.times import parse_seconds

_YES, _NO = ("true", "yes", "y", "1"), ("false", "no", "n", "0")
_THOUSANDS_OR_DECIMALS = re.compile(r"[1-9]\d{0,2}([,.])\d{3}")
# With both marks, or with spaces or apostrophes, it is plain which one groups the digits.
_GROUPED = re.compile(
    r"\d{1,3}(?:([,.])\d{3})+(?!\1)[,.]\d+|\d{1,3}(?:([\s'\u2019])\d{3})+([,.]\d+)?"
)


def text_of(value: object) -> str:
    """Empty for a missing value, which pandas writes as NaN."""
    is_missing = value is None or (isinstance(value, float) and math.isnan(value))
    return "" if is_missing else str(value).strip()


def with_point(value: object, decimal_marks: str = ".") -> str:
    """A number's text with a decimal point, and with no marks between its thousands."""
    text = text_of(value)
    if grouped := _GROUPED.fullmatch(text):
        text = text.replace(grouped[1] or grouped[2], "")
    elif (doubtful := _THOUSANDS_OR_DECIMALS.fullmatch(text)) and doubtful[1] not in decimal_marks:
        raise ValueError(
            f'the "{doubtful[1]}" in {text} may mark thousands or decimals; '
            f'remove it, or write "{decimal_marks}" for decimals'
        )
    return text.replace(",", ".") if text.count(",") == 1 and text[-1].isdigit() else text


def seconds(value: object, decimal_marks: str = ".") -> float:
    if (type(value) is float or type(value) is int) and abs(value) < 2**53:  # as JSON gives them
        return float(value)
    if not text_of(value):
        raise ValueError("a time is missing")
    return parse_seconds(with_point(value, decimal_marks))


def number(value: object, decimal_marks: str = ".") -> float:
    with suppress(ValueError):
        if math.isfinite(result := float(with_point(value, decimal_marks))):
            return result
    raise ValueError(f"{text_of(value)!r} is not a plain number, such as 0.5")


def is_yes(value: object) -> bool:
    text = text_of(value).lower().removesuffix(".0")  # pandas makes floats of a column with gaps
    if text not in (*_YES, *_NO):
        raise ValueError(f"{text_of(value)!r} is neither true nor false")
    return text in _YES
