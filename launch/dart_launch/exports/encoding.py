"""Encodes a moment as H.264 and AAC: exactly its frames, upright, with their sound."""

import heapq
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, groupby, takewhile
from pathlib import Path

import av
from av.video.frame import PictureType
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from dart_launch.exports.sound import SAMPLE_RATE, sound_between
from dart_vtg.errors import LimitError
from dart_vtg.video.av_reader import Packet
from dart_vtg.video.colour import BT709, needs_mapping
from dart_vtg.video.messages import Source
from dart_vtg.video.picture import Display, Shown, even, filtered
from dart_vtg.video.playback import ROUNDING_SECONDS, frame_at, frames_from
from dart_vtg.video.sound_tracks import Sound
from dart_vtg.video.timeline import Span

# Every usual frame rate is a whole number of these.
_TICK = Fraction(1, 120_000)
_LONGEST_FRAME_SECONDS = 0.11
_X264 = {"crf": "18", "preset": "veryfast", "bf": "0", "colorspace": "bt709", "color_range": "tv"}
_PREVIEW_X264 = _X264 | {"crf": "26", "preset": "superfast", "g": "50"}
_PREVIEW_PIXELS = 854 * 480


def encode_clip(
    source: Source,
    moment: Span,
    sound: Sound,
    path: Path,
    on_progress: Callable[[], None] = lambda: None,
    is_preview: bool = False,
) -> None:
    """From the frame on screen at the moment's start, to the last one before its end.

    A preview is small, and its time 0 is the moment's very start, even in the middle of a frame.
    """
    last_seconds = max(moment.end_seconds - 2 * ROUNDING_SECONDS, moment.start_seconds)
    last = frame_at(source, last_seconds, on_progress)
    if moment.start_seconds >= last.end_seconds:
        raise LimitError(f"{source.name} ends at {last.end_seconds:,.1f} s, before that moment")
    with (
        closing(frames_from(source, moment.start_seconds, on_progress)) as frames,
        path.open("wb") as file,
        av.open(file, "w", format="mp4") as container,
    ):
        first = next(frames)
        start, end = first.start_seconds, last.end_seconds
        # A slide may stay on screen for minutes, and sound may begin before the picture.
        if is_preview or abs(start - moment.start_seconds) > _LONGEST_FRAME_SECONDS:
            start = moment.start_seconds
        if abs(end - moment.end_seconds) > _LONGEST_FRAME_SECONDS:
            end = moment.end_seconds
        rate = Fraction(1 / (first.end_seconds - first.start_seconds or 1)).limit_denominator(1001)
        options = _PREVIEW_X264 if is_preview else _X264
        picture = container.add_stream("libx264", max(rate, Fraction(1)), options)
        assert isinstance(picture, av.VideoStream)
        size = max((one.display.upright_size(one.frame) for one in (first, last)), key=math.prod)
        scale = min(math.sqrt(_PREVIEW_PIXELS / math.prod(size)), 1) if is_preview else 1
        picture.width, picture.height = (even(side * scale) for side in size)
        picture.time_base = picture.codec_context.time_base = _TICK
        is_mapped = needs_mapping(first.frame)
        picture.codec_context.color_primaries = BT709 if is_mapped else first.frame.color_primaries
        picture.codec_context.color_trc = BT709 if is_mapped else first.frame.color_trc
        shown = takewhile(
            lambda one: one.start_seconds <= last.start_seconds, chain([first], frames)
        )
        tracks = [_picture_packets(picture, shown, Span(start, end))]
        if sound.tracks:
            aac = container.add_stream("aac", SAMPLE_RATE, layout=sound.layout)
            assert isinstance(aac, av.AudioStream)
            aac.bit_rate = 96_000 if is_preview else 192_000
            samples = sound_between(source, sound, first.origin_seconds + start, end - start)
            tracks.append(p for block in chain(samples, [None]) for p in aac.encode(block))
        for packet in heapq.merge(*tracks, key=lambda p: (p.dts or 0) * (p.time_base or 0)):
            container.mux(packet)
            on_progress()


def _picture_packets(
    stream: av.VideoStream, shown: Iterable[Shown], span: Span
) -> Iterator[Packet]:
    edges: deque[float] = deque([span.start_seconds])  # of the frames that are in the filters
    durations = {}

    def noted(run: Iterable[Shown]) -> Iterator[av.VideoFrame]:
        for one in run:
            edges.append(min(one.end_seconds, span.end_seconds))
            yield one.frame

    def frames() -> Iterator[av.VideoFrame | None]:
        for (display, *_), run in groupby(shown, _kind):
            for frame in _conformed(noted(run), display, stream.width, stream.height):
                start, end = (round((s - span[0]) / _TICK) for s in (edges.popleft(), edges[0]))
                frame.pts, frame.time_base, durations[start] = start, _TICK, end - start
                frame.pict_type = PictureType.NONE  # or the source's keyframes are kept
                yield frame
        yield None

    for frame in frames():
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts or 0)
            yield packet


def _kind(shown: Shown) -> tuple[Display, int, int, str, bool]:
    frame, display = shown.frame, shown.display
    return display, frame.width, frame.height, frame.format.name, display.is_interlaced(frame)


def _conformed(
    frames: Iterator[av.VideoFrame], display: Display, width: int, height: int
) -> Iterator[av.VideoFrame]:
    """Frames of one kind: progressive, upright, in BT.709, and with bars if their shape differs."""
    first, reformatter = next(frames), VideoReformatter()
    frames = chain([first], frames)
    if display.is_interlaced(first):
        frames = filtered(frames, ("bwdif", "mode=send_frame"))
    transposed, row_step, column_step = display.orientation(first)
    own_width, own_height = display.upright_size(first)
    scale = min(width / own_width, height / own_height)
    fitted = even(own_width * scale), even(own_height * scale)
    stored = (fitted[1], fitted[0]) if transposed else fitted

    def converted(frame: av.VideoFrame) -> av.VideoFrame:
        if needs_mapping(frame):
            frame = av.VideoFrame.from_ndarray(display.rgb(frame, *stored), "rgb24")
        return reformatter.reformat(
            frame,
            *stored,
            "yuv420p",
            dst_colorspace=Colorspace.ITU709,
            dst_color_range=ColorRange.MPEG,
        )

    turns = [("transpose", "cclock_flip")] * transposed
    turns += [("vflip", "")] * (row_step < 0) + [("hflip", "")] * (column_step < 0)
    return filtered(map(converted, frames), *turns, ("pad", f"{width}:{height}:-1:-1"))
