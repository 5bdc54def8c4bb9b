"""SubRip and WebVTT: a cue for each moment."""

import html
import re
from collections.abc import Callable, Iterable

from pysubs2 import SSAEvent, SSAFile

from dart_launch.exports.cuts import Cut, one_line

# SubRip has no escapes, and players read tags in these brackets and after a backslash.
_LOOK_ALIKES = str.maketrans("<>{}\\", "\u2039\u203a()\u29f5")
# Some take any line with such a time in it for the start of a cue.
_TIME_COLON = re.compile(r":(?=\d+[,.]\d)")
# pysubs2 would read these as styling.
_REFERENCES = {ord(character): f"&#{ord(character)};" for character in "{}\\"}


_INERT: dict[str, Callable[[str], str]] = {
    "srt": lambda text: _TIME_COLON.sub("\u2236", text.translate(_LOOK_ALIKES)),
    "vtt": lambda text: html.escape(text, quote=False).translate(_REFERENCES),
}


def srt(cuts: list[Cut]) -> str:
    return _moments(cuts, "srt")


def vtt(cuts: list[Cut]) -> str:
    return _moments(cuts, "vtt")


def cues(timed_lines: Iterable[tuple[float, float, list[str]]], format_name: str) -> str:
    file = SSAFile()
    for start, end, lines in timed_lines:
        text = r"\N".join(_INERT[format_name](one_line(line)) for line in lines)
        file.append(SSAEvent(round(start * 1000), round(end * 1000), text))
    return file.to_string(format_name)


def _moments(cuts: list[Cut], format_name: str) -> str:
    has_several_videos = len({cut.video for cut in cuts}) > 1

    def lines(cut: Cut) -> list[str]:
        where = f" in {cut.video}" if has_several_videos else ""
        # By its score such a file is told from a video's own subtitles.
        label = f"{cut.label}{where} (score {cut.moment.score:.2f})"
        return [label, cut.moment.text] if cut.moment.text else [label]

    in_order = sorted(cuts, key=lambda cut: cut.span.start_seconds)
    return cues(((*cut.span, lines(cut)) for cut in in_order), format_name)
