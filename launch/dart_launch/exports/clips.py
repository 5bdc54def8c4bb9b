"""`--clips`: a file for each moment, under a name that is safe and free."""

import os
import re
import unicodedata
import warnings
from collections.abc import Callable, Sequence
from itertools import count
from pathlib import Path

import av

from dart_launch.exports.cuts import Cut, cuts_of
from dart_launch.exports.destinations import check_folder, writing
from dart_launch.exports.encoding import encode_clip
from dart_vtg import Grounding, GroundingError
from dart_vtg.errors import first_line
from dart_vtg.runtime.atomic import staged
from dart_vtg.video.messages import Source
from dart_vtg.video.sound_tracks import Sound, choose_sound
from dart_vtg.video.timeline import Span

_NAME_PART_BYTES = 80


class ClipError(GroundingError):
    """Some clips could not be cut. The others have been written."""

    def __init__(self, causes: list[str], written: list[Path]) -> None:
        super().__init__("; ".join([*dict.fromkeys(causes), f"{len(written)} others were written"]))
        self.written = written


def write_clips(
    results: Sequence[Grounding],
    folder: str | os.PathLike[str],
    *,
    pad_seconds: float = 0,
    on_warning: Callable[[str], None] = warnings.warn,
) -> list[Path]:
    """Cuts every found moment into `folder`, and gives the new files.

    `pad_seconds` is added before and after each moment, as far as the video goes. `on_warning`
    hears once of each video whose sound cannot be decoded.
    """
    folder, cuts, written, causes = Path(folder), cuts_of(results, pad_seconds), [], []
    sounds: dict[str, Sound] = {}
    check_folder("--clips", folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with staged(folder) as clip:
            for cut in cuts:
                try:
                    if cut.video not in sounds:
                        sounds[cut.video] = choose_sound(cut.source)
                        if sounds[cut.video].is_lost:
                            on_warning(f"no sound of {cut.video} decodes, so its clips are silent")
                    encode_clip(cut.source, cut.span, sounds[cut.video], clip)
                    written.append(clip.replace(claim_name(folder, cut)))
                except (GroundingError, av.FFmpegError) as error:
                    causes.append(f"no clip could be cut from {cut.video}: {first_line(error)}")
    if causes:
        raise ClipError(causes, written)
    return written


def write_clip(source: Source, span: Span, path: Path, on_progress: Callable[[], None]) -> None:
    encode_clip(source, span, choose_sound(source), path, on_progress)


def _name(cut: Cut) -> str:
    times = f"{cut.span.start_seconds:.1f}-{cut.span.end_seconds:.1f}s"
    doubt = "_unsure" if cut.moment.is_unsure else ""
    return f"{_safe(cut.query) or 'clip'}_{cut.rank:02}_{_safe(cut.path.stem)}_{times}{doubt}"


def _safe(text: str) -> str:
    """Letters, their marks and digits in any script, joined by hyphens."""
    kept = "".join(c if unicodedata.category(c)[0] in "LMN" else "-" for c in text)
    short = re.sub("-+", "-", kept).encode()[:_NAME_PART_BYTES].decode(errors="ignore")
    return short.strip("-")


def claim_name(folder: Path, cut: Cut) -> Path:
    """Creates an empty file, so that two runs cannot both take one name."""
    name = _name(cut)
    for number in count(1):
        path = folder / (f"{name}.mp4" if number == 1 else f"{name}_{number}.mp4")
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            continue
        break
    return path
