"""Decoding with PyAV."""

import bisect
from collections import deque
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, TypeAlias

import av
from av.container import InputContainer
from av.video import VideoStream

from dart_vtg.errors import VideoError
from dart_vtg.video.clock import Clock, SampleGrid
from dart_vtg.video.container import (
    TRUNCATION_SECONDS,
    check_frame_size,
    check_length,
    has_index,
    is_picture_format,
    stated_seconds,
    timestamps_may_jump,
)
from dart_vtg.video.messages import ScanEnd, Source

Packet: TypeAlias = "av.Packet[Any]"

_REORDER_PACKETS = 17  # H.264 moves a frame by at most 16 places
# A second thread costs a sixth more work, and only larger frames need its speed.
_PIXELS_FOR_ONE_THREAD = 1280 * 720
# Decoding on costs less than seeking back to the start of a typical group of pictures.
_SEEK_BEYOND_SECONDS = 2.0


class AvReader:
    """One pass over a track. `on_progress` is called for each packet read."""

    def __init__(
        self,
        container: InputContainer,
        stream: VideoStream,
        source: Source,
        on_progress: Callable[[], None],
    ) -> None:
        self._container, self._stream, self._source = container, stream, source
        self._on_progress = on_progress
        self._grid = SampleGrid(source.sample_fps)
        self._clock = Clock(container, stream)
        self._damaged_packets = 0
        self._other_tracks_end_seconds = 0.0
        stream.thread_type = "AUTO"
        stream.thread_count = 1 if stream.width * stream.height <= _PIXELS_FOR_ONE_THREAD else 2
        # Only here is it certain that no frame depends on a skipped one and that times are true.
        self._can_skip = stream.codec_context.name == "h264" and has_index(container)

    def check_start(self) -> None:
        """Refuses a file whose start shows that it is not a video."""
        frames = len(list(islice(self._decode(self._packets()), 2)))
        if frames == 0:
            raise self._no_frames()
        if frames == 1 and is_picture_format(self._container):
            raise VideoError(f"{self._source.name} is a still image, not a video")

    def samples(self) -> Iterator[tuple[int, av.VideoFrame, list[float]]]:
        """Each frame that is on screen at a sample, with its timestamp and those samples' times."""
        clock, held, sampled = self._clock, None, False
        packets = self._packets()
        for frame in self._decode(self._skipping_unsampled(packets) if self._can_skip else packets):
            if (pts := clock.advance(frame.pts, frame.dts, frame.duration)) is None:
                continue
            check_length(clock.seconds(pts), self._source)
            if held and (times := self._grid.between(clock.seconds(held[0]), clock.seconds(pts))):
                sampled = True
                yield *held, times
            held = pts, frame
        if held is None:
            raise self._no_frames()
        check_length(clock.end_seconds, self._source)
        start_seconds = clock.seconds(held[0])
        if times := self._grid.between(start_seconds, clock.end_seconds):
            yield *held, times
        elif not sampled:  # shorter than half an interval
            yield *held, [start_seconds]

    def end(self) -> ScanEnd:
        duration = self._clock.end_seconds
        stated = stated_seconds(self._container, self._stream)
        # Where only the whole file states a length, that may be the length of its sound.
        reached = max(duration, 0 if self._stream.duration else self._other_tracks_end_seconds)
        warnings = []
        if stated and stated - reached > TRUNCATION_SECONDS:
            warnings.append(
                f"the file is truncated: only {duration:.1f} s of its stated {stated:.1f} s decode"
            )
        elif self._damaged_packets:
            warnings.append("the file is damaged or truncated: some frames could not be decoded")
        return ScanEnd(duration, warnings)

    def seek(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame]]:
        """The frames at these rising timestamps, as far as seeking finds them."""
        assert self._stream.time_base
        frames: Iterator[av.VideoFrame] = iter(())
        position, kept = None, set(wanted)
        for pts in wanted:
            if position is None or self._is_worth_seeking(position, pts):
                try:
                    self._container.seek(self._seek_target(pts), stream=self._stream)
                except av.FFmpegError:
                    return
                frames = self._decode(self._skipping_all_but(kept))
            frame = next((f for f in frames if f.pts is None or f.pts >= pts), None)
            if frame is None or frame.pts is None:
                return
            position = frame.pts
            yield pts, frame

    def _seek_target(self, pts: int) -> int:
        """Without an index, a seek lands on any packet and decoding starts at the next keyframe."""
        assert self._stream.time_base
        if timestamps_may_jump(self._container):
            return pts - round(10 / self._stream.time_base)
        return pts

    def _is_worth_seeking(self, position: int, pts: int) -> bool:
        assert self._stream.time_base
        index = self._stream.index_entries
        if self._can_skip and (entry := index.search_timestamp(pts)) >= 0:
            return bool(index[entry].timestamp > position)  # a keyframe lies between
        return (self._seek_target(pts) - position) * self._stream.time_base > _SEEK_BEYOND_SECONDS

    def _packets(self) -> Iterator[Packet]:
        start_seconds = (self._container.start_time or 0) / av.time_base
        try:
            for packet in self._container.demux():
                self._on_progress()
                if packet.stream is self._stream:
                    self._damaged_packets += packet.is_corrupt
                    if packet.size:
                        yield packet
                elif packet.pts is not None and packet.time_base:
                    end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    self._other_tracks_end_seconds = max(
                        self._other_tracks_end_seconds, end - start_seconds
                    )
        except av.FFmpegError:
            self._damaged_packets += 1

    def _decode(self, packets: Iterator[Packet]) -> Iterator[av.VideoFrame]:
        for packet in _then_flush(packets):
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self._damaged_packets += 1
                continue
            for frame in frames:
                check_frame_size(frame.width, frame.height, self._source)
                yield frame

    def _skipping_unsampled(self, packets: Iterator[Packet]) -> Iterator[Packet]:
        """Reads ahead to learn how long each frame stays on screen, which packets do not say."""
        waiting: deque[Packet] = deque()
        stamps: list[int] = []
        for packet in packets:
            waiting.append(packet)
            bisect.insort(stamps, packet.pts or 0)
            if len(waiting) > _REORDER_PACKETS:
                self._allow_skip(not self._may_be_sampled(waiting[0].pts, stamps))
                yield waiting.popleft()
                del stamps[: -4 * _REORDER_PACKETS]
        self._allow_skip(False)
        yield from waiting

    def _may_be_sampled(self, pts: int | None, stamps: list[int]) -> bool:
        if pts is None or self._clock.origin_seconds is None or pts >= stamps[-1]:
            return True
        following = stamps[bisect.bisect_right(stamps, pts)]
        return self._grid.has_sample(self._clock.seconds(pts), self._clock.seconds(following))

    def _skipping_all_but(self, kept: set[int]) -> Iterator[Packet]:
        for packet in self._packets():
            self._allow_skip(self._can_skip and packet.pts not in kept)
            yield packet

    def _allow_skip(self, allowed: bool) -> None:
        """Lets the decoder drop the next packet if no other frame refers to it."""
        self._stream.codec_context.skip_frame = "NONREF" if allowed else "DEFAULT"

    def _no_frames(self) -> VideoError:
        return VideoError(f"{self._source.name} has a video track, but no frame of it decodes")


def _then_flush(packets: Iterator[Packet]) -> "Iterator[Packet | None]":
    yield from packets
    yield None
