"""Every frame from a given time on, on the clock that results use."""

import math
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from itertools import chain
from typing import NamedTuple

import av
from av.container import InputContainer
from av.video import VideoStream

from dart_vtg.errors import VideoError
from dart_vtg.video.av_reader import Packet
from dart_vtg.video.clock import Clock
from dart_vtg.video.container import has_index, open_video
from dart_vtg.video.messages import FrameSize, Pixels, Source, locate
from dart_vtg.video.names import restored
from dart_vtg.video.picture import Display

# Results are rounded to milliseconds, and some containers' timestamps are too.
ROUNDING_SECONDS = 0.0011
# Frames just after a keyframe may depend on the one before it.
_LEAD_SECONDS = 1
_LARGEST_STEP_SECONDS = 5


class Shown(NamedTuple):
    start_seconds: float
    end_seconds: float
    frame: av.VideoFrame
    display: Display
    origin_seconds: float  # the container's time at the start of playback


def source_of(video: str) -> Source:
    """The file that a result names. It has passed the limits of the engine that grounded it."""
    return Source(locate(restored(video)), video, max_seconds=math.inf, max_frame_side=2**20)


def frames_from(source: Source, start_seconds: float) -> Generator[Shown, None, None]:
    """The first is the frame on screen at that time, or the video's last."""
    for may_skip in (True, False):
        with open_video(source) as (container, stream):
            frames = _shown(container, stream, start_seconds if may_skip else 0)
            if (held := next(frames, None)) is None:
                continue
            if may_skip and start_seconds > _LEAD_SECONDS and held.start_seconds > start_seconds:
                continue  # it landed too late
            while held.end_seconds <= start_seconds + ROUNDING_SECONDS and (
                following := next(frames, None)
            ):
                held = following
            yield from chain([held], frames)
            return
    raise VideoError(f"{source.name} has a video track, but no frame of it decodes")


def pictures(source: Source, start_seconds: float, size: FrameSize, fps: float) -> Iterator[Pixels]:
    """What is on screen in the middle of each interval of 1 / fps, until the video ends."""
    number = 0
    for shown in frames_from(source, start_seconds):
        pixels = None
        while start_seconds + (number + 0.5) / fps < shown.end_seconds:
            pixels = shown.display.render(shown.frame, size) if pixels is None else pixels
            number += 1
            yield pixels


def frame_at(source: Source, seconds: float) -> Shown:
    with closing(frames_from(source, seconds)) as frames:
        return next(frames)


def _shown(container: InputContainer, stream: VideoStream, near_seconds: float) -> Iterator[Shown]:
    stream.thread_type = "AUTO"
    clock, display, packets = Clock(container, stream), Display(stream), _packets(container, stream)
    frames = _timed(packets, clock)
    if (held := next(frames, None)) is None:  # it also sets the clock's origin
        return
    origin = clock.origin_seconds or 0
    if near_seconds > _LEAD_SECONDS and container.format.name != "avi":  # AVI has no true times
        assert stream.time_base
        target = round((origin + near_seconds - _LEAD_SECONDS) / stream.time_base)
        if has_index(container):
            container.seek(target, stream=stream)
            packets, held = _packets(container, stream), None
        group = _from_keyframe(packets, target)
        if not group or group[0].pts is None:
            return
        if group[0].is_keyframe:
            stream.codec_context.flush_buffers()
            clock.skip_to(group[0].pts)
            held = None
        frames = _timed(chain(group, packets), clock)
    for following in frames:
        if held:
            yield Shown(held[0], following[0], held[1], display, origin)
        held = following
    if held:
        yield Shown(held[0], clock.end_seconds, held[1], display, origin)


def _from_keyframe(packets: Iterator[Packet], target: int) -> list[Packet]:
    """Reads up to `target` without decoding. Empty if times jump, as only decoding mends that."""
    group: list[Packet] = []
    for packet in packets:
        if packet.pts is None or packet.time_base is None:
            return []
        if group and packet.dts is not None and group[-1].dts is not None:
            step = (packet.dts - group[-1].dts) * packet.time_base
            if not 0 <= step <= _LARGEST_STEP_SECONDS:
                return []
        if packet.is_keyframe and packet.pts <= target:
            group.clear()
        group.append(packet)
        if packet.pts > target:
            break
    return group


def _packets(container: InputContainer, stream: VideoStream) -> Iterator[Packet]:
    with suppress(av.FFmpegError):  # a truncated file plays as far as it goes
        yield from container.demux(stream)


def _timed(packets: Iterator[Packet], clock: Clock) -> Iterator[tuple[float, av.VideoFrame]]:
    for packet in packets:
        with suppress(av.FFmpegError):
            for frame in packet.decode():
                if (pts := clock.advance(frame.pts, frame.dts, frame.duration)) is not None:
                    yield clock.seconds(pts), frame
