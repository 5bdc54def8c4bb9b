"""Times as people write them."""

import math
import re

_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]\d(?:\.\d+)?)")
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def parse_seconds(text: str) -> float:
    """Reads plain seconds, M:SS or H:MM:SS, each with any decimals. Else raises ValueError."""
    text, seconds = text.strip(), math.nan
    if clock := _CLOCK.fullmatch(text):
        hours, minutes, rest = map(float, clock.groups("0"))
        seconds = round(3600 * hours + 60 * minutes + rest, 9)  # so that 1:00.1 equals 60.1
    elif _NUMBER.fullmatch(text):
        seconds = float(text)
    if not math.isfinite(seconds):
        raise ValueError(f"{text!r} is not a time; write seconds, M:SS or H:MM:SS")
    return seconds
