"""SubRip and WebVTT: a cue for each moment."""

import html
import re
from collections.abc import Iterator

from dart_launch.exports.cuts import Cut, one_line

# SubRip has no escapes, and players read tags in these brackets and after a backslash.
_LOOK_ALIKES = str.maketrans("<>{}\\", "\u2039\u203a()\u29f5")
# Some take any line with such a time in it for the start of a cue.
_TIME_COLON = re.compile(r":(?=\d+[,.]\d)")


def srt(cuts: list[Cut]) -> str:
    return "".join(
        f"{number}\n{times.replace('.', ',')}\n{_inert(text)}\n\n"
        for number, (times, text) in enumerate(_cues(cuts), 1)
    )


def vtt(cuts: list[Cut]) -> str:
    cues = (f"{times}\n{html.escape(text, quote=False)}\n\n" for times, text in _cues(cuts))
    return "WEBVTT\n\n" + "".join(cues)


def _inert(text: str) -> str:
    return _TIME_COLON.sub("\u2236", text.translate(_LOOK_ALIKES))


def _cues(cuts: list[Cut]) -> Iterator[tuple[str, str]]:
    has_several_videos = len({cut.video for cut in cuts}) > 1
    for cut in sorted(cuts, key=lambda cut: cut.moment.start_seconds):
        where = f" in {cut.video}" if has_several_videos else ""
        times = f"{_time(cut.moment.start_seconds)} --> {_time(cut.moment.end_seconds)}"
        yield times, one_line(f"{cut.query}{where} (score {cut.moment.score:.2f})")


def _time(seconds: float) -> str:
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
