"""Opens a file's video track, or says why it cannot be used."""

import os
import re
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

import av
from av.container import InputContainer
from av.stream import Disposition, Stream
from av.video import VideoStream

from dart_vtg.errors import (
    BadContentError,
    LimitError,
    SoundOnlyError,
    VideoError,
    VideoNotFoundError,
)
from dart_vtg.video.messages import Source

_OPENING_OTHERS = {"concat", "dash", "hls", "imf", "sdp", "vobsub"}  # files or addresses
_DRAWN_TEXT = {"adf", "bin", "cdg", "idf", "tty", "xbin"}  # which plain text can pass for
_FORMATS = ",".join(
    name
    for name in av.formats_available - _OPENING_OTHERS - _DRAWN_TEXT
    if (format_ := av.ContainerFormat(name)).is_input and not format_.no_file  # as devices are
)
# Formats without a header are found by their looks, and so also inside archives and documents.
_ARCHIVE = re.compile(
    rb"PK\x03\x04|Rar!|7z\xbc\xaf|\x1f\x8b|%PDF|\xd0\xcf\x11\xe0|.{257}ustar", re.S
)
_PICTURE_FORMATS = {"alias_pix", "apng", "brender_pix", "fits", "gif", "ico", "iff", "msp", "txd"}
_PICTURE_BRANDS = {"avif", "heic", "heix", "mif1", "crx "}
_MOST_PICTURES_IN_A_PHOTO = 7  # with its previews, depth map and gain map
_PROGRESSIVE = 1  # FFmpeg's higher field orders are all interlaced
# A track that falls further than this short of its stated length has been cut off.
TRUNCATION_SECONDS = 0.5


def open_file(source: Source) -> BinaryIO:
    try:
        status = Path(source.location).stat()
        if not stat.S_ISREG(status.st_mode):
            kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
            raise VideoError(f"{source.name} is {kind}; give a video file")
        if status.st_size == 0:
            raise VideoError(f"{source.name} is empty (0 bytes)")
        # By descriptor, so that FFmpeg judges the content and never interprets the name.
        return os.fdopen(os.open(source.location, os.O_RDONLY | getattr(os, "O_BINARY", 0)), "rb")
    except FileNotFoundError:
        advice = "download it first" if "://" in source.name else "check the path"
        raise VideoNotFoundError(f"{source.name} does not exist; {advice}") from None
    except (OSError, ValueError) as error:
        reason = getattr(error, "strerror", error)
        raise VideoError(f"{source.name} cannot be read: {reason}") from None


@contextmanager
def open_video(source: Source) -> Iterator[tuple[InputContainer, VideoStream]]:
    with open_media(source) as container:
        stream = _video_track(container, source)
        check_frame_size(stream.codec_context.width, stream.codec_context.height, source)
        check_length(stated_seconds(container, stream) or 0, source)
        yield container, stream


@contextmanager
def open_media(source: Source) -> Iterator[InputContainer]:
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none"}
    with open_file(source) as file:
        if _ARCHIVE.match(file.read(512)):
            raise BadContentError(f"{source.name} is an archive or a document, not a video file")
        file.seek(0)
        try:
            container = av.open(file, "r", container_options=options, metadata_errors="replace")
        except (av.FFmpegError, OSError):
            raise BadContentError(
                f"{source.name} is not a video file, or its header is missing or damaged "
                "(playlists are not followed)"
            ) from None
        with container:
            yield container


def _video_track(container: InputContainer, source: Source) -> VideoStream:
    tracks = [s for s in container.streams.video if not s.disposition & Disposition.attached_pic]
    if not tracks:
        kinds = sorted({stream.type for stream in container.streams})
        held = ["a cover picture" if kind == "video" else kind for kind in kinds]
        message = f"{source.name} has no video track (it holds {' and '.join(held) or 'nothing'})"
        raise (SoundOnlyError if "audio" in kinds else BadContentError)(message)
    best = container.streams.best("video")
    track = next((track for track in tracks if track is best), tracks[0])
    if track.codec_context is None:
        raise BadContentError(f"{source.name} uses a video codec that FFmpeg cannot decode")
    return track


def least_frames(container: InputContainer) -> int:
    """With fewer, the file is a still image."""
    name = container.format.name
    if name.endswith("pipe") or name == "mjpeg":
        return _MOST_PICTURES_IN_A_PHOTO + 1
    brand = container.metadata.get("major_brand")
    return 2 if name in _PICTURE_FORMATS or brand in _PICTURE_BRANDS else 1


def has_index(container: InputContainer) -> bool:
    """True of MP4, MOV and Matroska, where a seek is exact and times are true."""
    return container.format.name.startswith(("mov", "matroska"))


def has_fields(stream: VideoStream) -> bool:
    """True where the track is marked as interlaced, and its codec does not mark each frame."""
    codec: Any = stream.codec_context
    return codec.name not in ("h264", "mpeg2video") and codec.field_order > _PROGRESSIVE


def timestamps_may_jump(container: InputContainer) -> bool:
    """True of broadcast formats, which have no index either."""
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def stated_seconds(container: InputContainer, stream: Stream) -> float | None:
    """The header's claim: the track's length, or else the whole file's."""
    assert stream.time_base
    if container.format.name == "avi" and stream.frames:
        return float(stream.frames * stream.time_base)  # FFmpeg shrinks a cut AVI's duration
    if timestamps_may_jump(container):
        return None  # last timestamp less first, which means nothing across a jump
    if stream.duration:
        return float(stream.duration * stream.time_base)
    if not container.duration:
        return None
    # Matroska states where the last frame ends, not how long playback lasts.
    return (container.duration - max(container.start_time or 0, 0)) / av.time_base


def check_frame_size(width: int, height: int, source: Source) -> None:
    if max(width, height) > source.max_frame_side:
        raise LimitError(
            f"{source.name} has frames of {width} x {height}, past the limit of "
            f"{source.max_frame_side} a side; scale it down or raise --max-frame-side"
        )


def check_length(seconds: float, source: Source) -> None:
    if seconds > source.max_seconds:
        raise LimitError(
            f"{source.name} lasts {seconds:,.0f} s or more, past the limit of "
            f"{source.max_seconds:,g} s; split it or raise --max-video-seconds"
        )
