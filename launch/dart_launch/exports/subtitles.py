"""SubRip and WebVTT: a cue for each moment."""

import html
import re
from collections.abc import Callable

from pysubs2 import SSAEvent, SSAFile

from dart_launch.exports.cuts import Cut, one_line

# SubRip has no escapes, and players read tags in these brackets and after a backslash.
_LOOK_ALIKES = str.maketrans("<>{}\\", "\u2039\u203a()\u29f5")
# Some take any line with such a time in it for the start of a cue.
_TIME_COLON = re.compile(r":(?=\d+[,.]\d)")
# pysubs2 would read these as styling.
_REFERENCES = {ord(character): f"&#{ord(character)};" for character in "{}\\"}


def srt(cuts: list[Cut]) -> str:
    return _cues(cuts, lambda text: _TIME_COLON.sub("\u2236", text.translate(_LOOK_ALIKES)), "srt")


def vtt(cuts: list[Cut]) -> str:
    return _cues(cuts, lambda text: html.escape(text, quote=False).translate(_REFERENCES), "vtt")


def _cues(cuts: list[Cut], inert: Callable[[str], str], format_name: str) -> str:
    cues, has_several_videos = SSAFile(), len({cut.video for cut in cuts}) > 1
    for cut in sorted(cuts, key=lambda cut: cut.span.start_seconds):
        where = f" in {cut.video}" if has_several_videos else ""
        text = inert(one_line(f"{cut.label}{where} (score {cut.moment.score:.2f})"))
        start, end = (round(seconds * 1000) for seconds in cut.span)
        cues.append(SSAEvent(start, end, text))
    return cues.to_string(format_name)
