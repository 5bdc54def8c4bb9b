"""Reads a video's subtitles, from a file beside it or from a text track inside it."""

import codecs
import io
import re
import stat
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.stream import Disposition
from av.subtitles.stream import SubtitleStream

from dart_vtg.errors import BadContentError, VideoError, first_line
from dart_vtg.video.container import open_media
from dart_vtg.video.languages import language_code
from dart_vtg.video.messages import Cue, Sidecar, Source, Subtitles
from dart_vtg.video.names import printable

_TEXT_CODECS = {"ass", "mov_text", "srt", "ssa", "subrip", "text", "webvtt"}
_ASIDE = Disposition.forced | Disposition.comment
_MOST_BYTES = 32 * 2**20
_FIELDS_BEFORE_TEXT = 8
_DRAWING = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*")
_STYLING = re.compile(r"(?<!\\)\{[^{}]*\}|\\(?=[{}])|\u2060")
# How `--export` ends each moment's first line. Such a file holds queries, which nobody said.
_EXPORTED = re.compile(r" \(score \d\.\d\d\)$", re.MULTILINE)


def text_tracks(container: InputContainer) -> list[SubtitleStream]:
    return [
        track
        for track in container.streams.subtitles
        if track.codec_context
        and track.codec_context.name in _TEXT_CODECS
        and not track.disposition & _ASIDE
    ]


def read_subtitles(
    source: Source,
    origin_seconds: float,
    sidecars: tuple[Sidecar, ...],
    language: str | None,
    on_progress: Callable[[], None],
) -> Subtitles:
    """The first that holds cues. Files come before tracks, and `language` before both."""
    warnings = []
    with open_media(source) as container:
        sound = container.streams.best("audio")
        spoken = language_code(sound.language if sound else None)
        # A file that names no language is most likely in the one that is spoken.
        liked = [*filter(None, [language]), None, spoken, "en"]

        def place(one: Sidecar | SubtitleStream) -> int:
            code = language_code(one.language)
            if code is None and not isinstance(one, Sidecar):
                code = "en"
            return liked.index(code) if code in liked else len(liked)

        tracks = sorted(
            text_tracks(container), key=lambda t: not t.disposition & Disposition.default
        )
        offered: list[Sidecar | SubtitleStream] = [*sidecars, *tracks]
        for one in sorted(offered, key=place):
            try:
                if isinstance(one, Sidecar):
                    cues = _from_file(Path(one.path), Path(source.location), on_progress)
                else:
                    with open_media(source) as fresh:
                        cues = list(_cues(fresh, one.index, origin_seconds, on_progress))
            except (VideoError, OSError, av.FFmpegError) as error:
                name = Path(one.path).name if isinstance(one, Sidecar) else "a subtitle track"
                reason = getattr(error, "strerror", None) or first_line(error)
                warnings.append(printable(f"{name} was not used: {reason}"))
                continue
            if not all(_EXPORTED.search(cue.text) for cue in cues):
                return Subtitles(sorted(cues, key=lambda cue: cue.start_seconds), warnings)
    return Subtitles([], warnings)


def _from_file(path: Path, video: Path, on_progress: Callable[[], None]) -> list[Cue]:
    # A server hands over a video's real path, and nothing outside its folder may then be read.
    if not (video.is_symlink() or path.resolve().parent == video.parent.resolve()):
        raise VideoError("it links to another folder; copy it instead")
    if not stat.S_ISREG((status := path.stat()).st_mode) or status.st_size > _MOST_BYTES:
        raise VideoError(f"it is not a plain file of {_MOST_BYTES >> 20} MiB or less")
    content = path.read_bytes()
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError:
        raise BadContentError("it is not UTF-8 text; save it as UTF-8") from None
    # FFmpeg would stop at a NUL, and say nothing.
    if (text := "\n".join(text.replace("\0", "").strip().splitlines())) in {"", "WEBVTT"}:
        return []
    # By content, since such files are often renamed.
    kind = "webvtt" if text.startswith("WEBVTT") else "ass" if "[Events]" in text else "srt"
    with av.open(io.BytesIO(f"{text}\n".encode()), "r", kind) as container:
        if not (cues := list(_cues(container, 0, 0, on_progress))):
            raise BadContentError("it holds no SubRip, WebVTT or ASS cue")
    return cues


def _cues(
    container: InputContainer, index: int, origin_seconds: float, on_progress: Callable[[], None]
) -> Iterator[Cue]:
    packet: Any
    for packet in container.demux():
        on_progress()
        if packet.stream.index != index or packet.pts is None or not packet.size:
            continue
        start = float(packet.pts * packet.time_base) - origin_seconds
        end = start + max(float((packet.duration or 0) * packet.time_base), 0)
        for event in packet.decode():  # FFmpeg gives every text format as ASS
            styled = event.ass.decode(errors="replace").split(",", _FIELDS_BEFORE_TEXT)[-1]
            text = _STYLING.sub("", _DRAWING.sub("", styled))
            if text := re.sub(r"\\[Nn]", "\n", text).replace(r"\h", " ").strip():
                yield Cue(start, end, text)
