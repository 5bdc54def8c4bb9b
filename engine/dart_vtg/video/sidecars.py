"""The subtitle files beside a video: `talk.srt`, `talk.en.vtt` or `talk.mp4.ass`."""

import os
import re
from collections import defaultdict
from functools import lru_cache
from pathlib import Path
from typing import TypeAlias

from dart_vtg.video.catalogue import Stamp
from dart_vtg.video.languages import language_code
from dart_vtg.video.messages import Sidecar
from dart_vtg.video.names import composed, has_video_suffix

SUBTITLE_SUFFIXES = (".srt", ".vtt", ".ass", ".ssa")
# Beside a language, these say what kind of subtitles they are. Forced ones leave most words out.
_KIND = re.compile("sdh|cc|default|auto|captions?|subs?|subtitles?|transcript")
_MOST_TAGS = 2

_ByStem: TypeAlias = dict[str, list[tuple[str, str | None]]]  # file names, with their languages


def sidecars_of(location: str) -> tuple[Sidecar, ...]:
    """None for an address, whose folder cannot be listed."""
    folder, name = os.path.split(location)
    if "://" in location or not (stamp := Stamp.of(folder)):
        return ()
    by_stem = _remembered(folder, stamp) if stamp.is_settled else _listed(folder)
    stems = dict.fromkeys(map(_folded, (name, Path(name).stem))) if by_stem else {}
    named = (
        (str(Path(folder, file)), language)
        for stem in stems
        for file, language in by_stem.get(stem, [])
    )
    return tuple(
        Sidecar(path, code, own.version, own.is_settled)
        for path, code in named
        if (own := Stamp.of(path))
    )


def sidecars_version(location: str) -> str:
    """Changes when one is added, edited or removed. Empty where there is none."""
    return "".join(f"+{sidecar.version}" for sidecar in sidecars_of(location))


@lru_cache(256)
def _remembered(folder: str, _: Stamp) -> _ByStem:
    return _listed(folder)


def _listed(folder: str) -> _ByStem:
    try:
        names = os.listdir(folder)  # noqa: PTH208 (a Path for each is slow)
    except OSError:
        return {}
    if not (files := sorted(name for name in names if name.lower().endswith(SUBTITLE_SUFFIXES))):
        return {}
    videos = {_folded(name.rpartition(".")[0]) for name in names if has_video_suffix(name)}
    by_stem: _ByStem = defaultdict(list)
    for file in files:
        stem, language = _folded(file.rpartition(".")[0]), None
        by_stem[stem].append((file, None))
        for _ in range(_MOST_TAGS):
            rest, _, tag = stem.rpartition(".")
            # `talk.de.srt` is for `talk.de.mp4` alone, if there is one.
            if stem in videos or not (_KIND.fullmatch(tag) or language_code(tag)):
                break
            stem, language = rest, language if _KIND.fullmatch(tag) else language_code(tag)
            by_stem[stem].append((file, language))
    return dict(by_stem)


def _folded(name: str) -> str:
    return composed(name).casefold()
