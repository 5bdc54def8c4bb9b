"""What a browser is given to play: the file itself where that is safe, and else a small copy."""

from collections.abc import Callable
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
from av.stream import Disposition

from dart_launch.exports.encoding import encode_clip
from dart_launch.exports.sound import SAMPLE_RATE, sound_between
from dart_vtg.video.container import has_index, open_media, open_video
from dart_vtg.video.messages import Source
from dart_vtg.video.playback import ROUNDING_SECONDS, frame_at
from dart_vtg.video.sound_tracks import choose_sound
from dart_vtg.video.timeline import Span

_PLAYS_EVERYWHERE = {
    *(("mp4", "h264", pixels) for pixels in ("yuv420p", "yuvj420p")),
    *(("webm", codec, "yuv420p") for codec in ("vp8", "vp9")),
}
_WEBM_PICTURES = {"av1", "vp8", "vp9"}
_COMMON_SOUND = {"aac", "flac", "mp3", "opus", "vorbis"}


class Original(NamedTuple):
    media_type: str
    plays_everywhere: bool  # else only trying tells whether a browser has the codec


def original(source: Source, on_progress: Callable[[], None] = lambda: None) -> Original | None:
    """None for a file that a browser might play, but at the wrong time or without its sound.

    Browsers disagree on where a file starts whose first picture is not stamped 0.
    """
    if _sound_origin(source) is not None:  # browsers only estimate a time in an MP3
        return None
    with open_video(source) as (container, stream):
        sounds = {
            track.codec_context and track.codec_context.codec.canonical_name
            for track in container.streams.audio
        }
        if not has_index(container) or len(container.streams.video) > 1 or sounds - _COMMON_SOUND:
            return None
        kind = "mp4" if container.format.name.startswith("mov") else "webm"
        codec = stream.codec_context.codec.canonical_name
    # Firefox shows reordered frames of Matroska a few frames late.
    if kind == "webm" and codec not in _WEBM_PICTURES:
        return None
    first = frame_at(source, 0, on_progress)
    if abs(first.origin_seconds) + first.start_seconds > ROUNDING_SECONDS:
        return None
    if first.display.is_interlaced(first.frame):
        return None
    return Original(f"video/{kind}", (kind, codec, first.frame.format.name) in _PLAYS_EVERYWHERE)


def write_preview(
    source: Source, span: Span, path: Path, on_progress: Callable[[], None] = lambda: None
) -> None:
    sound = choose_sound(source)
    if (origin := _sound_origin(source)) is None or not sound.tracks:
        encode_clip(source, span, sound, path, on_progress, is_preview=True)
        return
    start, end = span
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        aac = container.add_stream("aac", SAMPLE_RATE, layout=sound.layout)
        assert isinstance(aac, av.AudioStream)
        for block in chain(sound_between(source, sound, origin + start, end - start), [None]):
            container.mux(aac.encode(block))
            on_progress()


def _sound_origin(source: Source) -> float | None:
    """For a file with sound and no moving picture, its own time at the start of playback."""
    with open_media(source) as container:
        pictures = [
            s for s in container.streams.video if not s.disposition & Disposition.attached_pic
        ]
        is_sound_only = container.streams.audio and not pictures
        return (container.start_time or 0) / av.time_base if is_sound_only else None
