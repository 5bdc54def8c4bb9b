"""Encodes a moment as H.264 and AAC: exactly its frames, upright, with their sound."""

import heapq
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from fractions import Fraction
from itertools import chain, takewhile
from pathlib import Path

import av
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from dart_launch.exports.sound import SAMPLE_RATE, sound_between, sound_layout
from dart_vtg.results import Moment
from dart_vtg.video.av_reader import Packet
from dart_vtg.video.messages import Source
from dart_vtg.video.picture import Orientation, Shown
from dart_vtg.video.playback import ROUNDING_SECONDS, frame_at, frames_from
from dart_vtg.video.timeline import Span

# Every usual frame rate is a whole number of these.
_TICK = Fraction(1, 120_000)
_LONGEST_FRAME_SECONDS = 0.11
_UNSPECIFIED, _SD_LINES = 2, 576
_X264 = {"crf": "18", "preset": "veryfast", "bf": "0", "colorspace": "bt709", "color_range": "tv"}


def encode_clip(source: Source, moment: Moment, path: Path) -> None:
    """From the frame on screen at the moment's start, to the last one before its end."""
    last_seconds = max(moment.end_seconds - 2 * ROUNDING_SECONDS, moment.start_seconds)
    last = frame_at(source, last_seconds)
    with (
        closing(frames_from(source, moment.start_seconds)) as frames,
        path.open("wb") as file,
        av.open(file, "w", format="mp4") as container,
    ):
        first = next(frames)
        start, end = first.start_seconds, last.end_seconds
        # A slide may stay on screen for minutes, and sound may begin before the picture.
        if abs(start - moment.start_seconds) > _LONGEST_FRAME_SECONDS:
            start = moment.start_seconds
        if abs(end - moment.end_seconds) > _LONGEST_FRAME_SECONDS:
            end = moment.end_seconds
        rate = Fraction(1 / (first.end_seconds - first.start_seconds or 1)).limit_denominator(1001)
        picture = container.add_stream("libx264", max(rate, Fraction(1)), _X264)
        assert isinstance(picture, av.VideoStream)
        picture.width, picture.height = first.display.upright_size(first.frame)
        picture.time_base = picture.codec_context.time_base = _TICK
        picture.codec_context.color_primaries = first.frame.color_primaries
        picture.codec_context.color_trc = first.frame.color_trc
        shown = takewhile(
            lambda one: one.start_seconds <= last.start_seconds, chain([first], frames)
        )
        tracks = [_picture_packets(picture, shown, first, Span(start, end))]
        if layout := sound_layout(source):
            sound = container.add_stream("aac", SAMPLE_RATE, layout=layout)
            assert isinstance(sound, av.AudioStream)
            sound.bit_rate = 192_000
            samples = sound_between(source, first.origin_seconds + start, end - start, layout)
            tracks.append(p for block in chain(samples, [None]) for p in sound.encode(block))
        for packet in heapq.merge(*tracks, key=lambda p: (p.dts or 0) * (p.time_base or 0)):
            container.mux(packet)


def _picture_packets(
    stream: av.VideoStream, shown: Iterable[Shown], first: Shown, span: Span
) -> Iterator[Packet]:
    upright, durations = _uprighter(first.frame, stream.width, stream.height), {}

    def frames() -> Iterator[av.VideoFrame | None]:
        for one in shown:
            frame = upright(one.frame)
            edges = span[0] if one is first else one.start_seconds, min(one.end_seconds, span[1])
            start, end = (round((seconds - span[0]) / _TICK) for seconds in edges)
            frame.pts, frame.time_base, durations[start] = start, _TICK, end - start
            frame.pict_type = av.video.frame.PictureType.NONE  # or the source's keyframes are kept
            yield frame
        yield None

    for frame in frames():
        for packet in stream.encode(frame):
            packet.duration = durations.pop(packet.pts or 0)
            yield packet


def _uprighter(
    first: av.VideoFrame, width: int, height: int
) -> Callable[[av.VideoFrame], av.VideoFrame]:
    transposed, row_step, column_step = Orientation.of(first)
    stored = (height, width) if transposed else (width, height)
    turns = [("transpose", "cclock_flip")] * transposed
    turns += [("vflip", "")] * (row_step < 0) + [("hflip", "")] * (column_step < 0)
    reformatter, graph = VideoReformatter(), av.filter.Graph()
    entrance = graph.add_buffer(None, *stored, av.VideoFormat("yuv420p"), time_base=_TICK)
    filters = [graph.add(name, arguments or None) for name, arguments in turns]
    graph.link_nodes(entrance, *filters, graph.add("buffersink")).configure()

    def upright(frame: av.VideoFrame) -> av.VideoFrame:
        colours = {"dst_colorspace": Colorspace.ITU709, "dst_color_range": ColorRange.MPEG}
        if frame.colorspace == _UNSPECIFIED and min(frame.width, frame.height) > _SD_LINES:
            colours["src_colorspace"] = (
                Colorspace.ITU709
            )  # as players assume, though FFmpeg does not
        graph.vpush(reformatter.reformat(frame, *stored, "yuv420p", **colours))
        return graph.vpull()

    return upright
