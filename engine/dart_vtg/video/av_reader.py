"""Decoding with PyAV, for sampling, seeking and playback."""

import bisect
import math
import os
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from itertools import chain, islice, pairwise
from typing import Any, TypeAlias

import av

from dart_vtg.errors import BadContentError, VideoError
from dart_vtg.video.clock import Clock, SampleGrid
from dart_vtg.video.colour import needs_mapping, settle_matrix
from dart_vtg.video.container import (
    TRUNCATION_SECONDS,
    check_frame_size,
    check_length,
    has_fields,
    has_index,
    least_frames,
    open_video,
    stated_seconds,
    timestamps_may_jump,
)
from dart_vtg.video.editions import edition
from dart_vtg.video.messages import ScanEnd, Source
from dart_vtg.video.picture import Display, Shown

Packet: TypeAlias = "av.Packet[Any]"
# Whether the frame that is on screen from one timestamp to another is needed.
IsWanted: TypeAlias = Callable[[int, int], bool]

_REORDER_PACKETS = 17  # H.264 moves a frame by at most 16 places
# A second thread costs a sixth more work, and only larger frames need its speed.
_PIXELS_FOR_ONE_THREAD = 1280 * 720
# Decoding on costs less than seeking back to the start of a typical group of pictures.
_SEEK_BEYOND_SECONDS = 2.0
_LEAD_SECONDS = 1  # frames just after a keyframe may depend on the one before it
_LARGEST_STEP_SECONDS = 5
# From these sizes on, a sparse pass decodes only keyframes, if they are at most this far apart.
_SKIMMED_PIXELS = {"h264": 2560 * 1440, "hevc": 1920 * 1080}
_SKIMMED_GAP_SECONDS, _GROUP_PACKETS = 1.55, 200


class AvReader:
    """Each call is one pass over the file. `on_progress` is called for each packet read."""

    def __init__(self, source: Source, on_progress: Callable[[], None] = lambda: None) -> None:
        self._source, self._on_progress = source, on_progress
        self._may_skim = False

    def check_start(self) -> None:
        """Refuses a file whose start shows that it is not a video."""
        with self._open():
            frames = list(islice(self._decode(), least := least_frames(self._container)))
            if not frames:
                raise self._no_frames()
            if len(frames) < least:
                raise BadContentError(f"{self._source.name} is a still image, not a video")
            if needs_mapping(frames[0]) and self._source.decoder == "decord":
                raise VideoError(
                    f"decord cannot show the HDR colours of {self._source.name}; use --decoder av"
                )
            self.edition = edition(self._container, self._stream, frames[0])
            self.picture_size = self._display.upright_size(frames[0])
            self._clock.advance(self._clock.stamp(frames[0]), 0)
            self.origin_seconds = self._clock.origin_seconds

    def play(
        self,
        start_seconds: float,
        is_wanted: IsWanted | None = None,
        lead_seconds: float = _LEAD_SECONDS,
    ) -> Generator[Shown, None, None]:
        """The first is the frame on screen at that time, or the video's last."""
        for may_skip in (True, False):
            with self._open():
                frames = self._timed(is_wanted)
                if (held := next(frames, None)) is None:  # it also sets the clock's origin
                    raise self._no_frames()
                self._first_seconds = held.start_seconds
                target_seconds = start_seconds - lead_seconds
                if may_skip and target_seconds > held.start_seconds and self._skip(target_seconds):
                    frames = self._timed(is_wanted)
                    if (held := next(frames, None)) is None or held.start_seconds > start_seconds:
                        continue  # it landed too late
                    self._damaged_packets = 0  # what was passed over is no damage
                for following in frames:
                    if following.start_seconds > start_seconds:
                        yield held._replace(end_seconds=following.start_seconds)
                    held = following
                check_length(held.end_seconds, self._source)
                self._has_ended = True
                yield held
                return

    def sampled(self, grid: SampleGrid, start_seconds: float) -> Iterator[Shown]:
        """At least the frames that are on screen at a sample."""

        def is_wanted(*edges: int) -> bool:
            return not self._clock.has_started or grid.has_sample(*map(self._clock.seconds, edges))

        self._may_skim = self._source.is_sparse
        return self.play(start_seconds, is_wanted)

    def end(self) -> ScanEnd:
        duration, stated = self._clock.end_seconds, self.stated_seconds
        warnings = []
        if not self._has_ended:
            duration = max(self._source.to_seconds, self._estimated_seconds())
        if (
            self._has_ended
            and stated
            and stated - max(duration, self._others_end_seconds) > TRUNCATION_SECONDS
        ):
            warnings.append(
                f"the file is truncated: only {duration:.1f} s of its stated {stated:.1f} s decode"
            )
        elif self._damaged_packets:
            warnings.append("the file is damaged or truncated: some frames could not be decoded")
        return ScanEnd(duration, warnings)

    def _estimated_seconds(self) -> float:
        if self.stated_seconds:
            return self.stated_seconds + self._first_seconds * self._has_own_length
        reached = self._clock.end_seconds
        if self._is_steady and reached <= self._spanned_seconds <= self._source.max_seconds:
            return self._spanned_seconds
        return reached * self._size_bytes / (self._read_bytes or self._size_bytes)

    def seek(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame, Display]]:
        """The frames at these rising timestamps, as far as seeking finds them."""
        with self._open():
            # Without an index, a seek lands on any packet and decoding starts at the next keyframe.
            lead = round(10 / self._tick) if timestamps_may_jump(self._container) else 0
            position, kept, stamp = None, set(wanted), self._clock.stamp
            for pts in wanted:
                if position is None or self._is_worth_seeking(position, pts - lead):
                    self._seek(pts - lead)
                    frames = self._decode(lambda start, _: start in kept)
                for frame in frames:
                    if (position := stamp(frame)) is None:
                        return
                    if position >= pts:
                        yield pts, frame, self._display
                        break
                else:
                    return

    @contextmanager
    def _open(self) -> Iterator[None]:
        with open_video(self._source) as (container, stream):
            self._container, self._stream = container, stream
            self._clock = Clock(container, stream)
            # The container's pixel shape overrules the codec's, until the codec's changes.
            first_aspect = stream.codec_context.sample_aspect_ratio or 1
            self._display = Display(stream.sample_aspect_ratio, has_fields(stream))
            self._displays = {first_aspect: self._display}
            self._tick = float(stream.time_base or 1)
            self.stated_seconds = stated_seconds(container, stream)
            self._has_own_length = bool(stream.duration)
            self._spanned_seconds = (stream.duration or 0) * self._tick  # false across a jump
            self._size_bytes, self._read_bytes = container.size or 1, 0
            self._damaged_packets, self._others_end_seconds, self._has_ended = 0, 0.0, False
            self._unread, self._is_steady = self._demux(), True
            self._waiting: deque[Packet] = deque()  # read, and not yet decoded
            stream.thread_type = "AUTO"
            stream.thread_count = _threads(stream.width * stream.height)
            # Only here is it certain that no frame depends on a dropped one, and times are true.
            self._can_drop = stream.codec_context.name == "h264" and has_index(container)
            least = _SKIMMED_PIXELS.get(stream.codec_context.name, math.inf)
            is_large = stream.width * stream.height >= least
            self._skims = self._may_skim and is_large and has_index(container)
            self._skimmed: set[int | None] = set()  # keyframes that are decoded and not yet shown
            yield

    def _skip(self, seconds: float) -> bool:
        """Goes on from the last keyframe before that time. False if nothing was passed over."""
        target, waiting = self._clock.pts(seconds), self._waiting
        if has_skipped := has_index(self._container):
            self._seek(target)
            waiting.extend(islice(self._unread, 1))
        else:  # times may jump unseen, so packets are read, and only decoding mends a jump
            for packet in self._unread:
                waiting.append(packet)
                if not self._is_steady or (self._clock.stamp(packet) or 0) > target:
                    break
                if packet.is_keyframe:
                    waiting.clear()
                    waiting.append(packet)
                    has_skipped = True
        if has_skipped and waiting:
            self._stream.codec_context.flush_buffers()
            self._clock.skip_to(self._clock.stamp(waiting[0]) or 0)
        return has_skipped

    def _seek(self, pts: int) -> None:
        self._waiting.clear()
        self._unread = iter(())
        with suppress(av.FFmpegError):  # then no frame comes, and the caller reads from the start
            self._container.seek(pts, stream=self._stream)
            self._unread = self._demux()

    def _is_worth_seeking(self, position: int, pts: int) -> bool:
        index = self._stream.index_entries
        if self._can_drop and (entry := index.search_timestamp(pts)) >= 0:
            return bool(index[entry].timestamp > position)  # a keyframe lies between
        return (pts - position) * self._tick > _SEEK_BEYOND_SECONDS

    def _timed(self, is_wanted: IsWanted | None) -> Iterator[Shown]:
        clock = self._clock
        for frame in self._decode(is_wanted):
            if (pts := clock.advance(clock.stamp(frame), frame.duration)) is not None:
                check_length(seconds := clock.seconds(pts), self._source)
                is_skimmed = frame.pts in self._skimmed
                self._skimmed.discard(frame.pts)
                origin = clock.origin_seconds
                yield Shown(
                    pts, seconds, clock.end_seconds, frame, self._display, origin, is_skimmed
                )

    def _decode(self, is_wanted: IsWanted | None = None) -> Iterator[av.VideoFrame]:
        packets = self._packets(is_wanted if self._can_drop else None)
        for packet in self._keyframes() if self._skims else packets:
            try:
                frames = self._stream.decode(packet)
            except av.FFmpegError:
                self._damaged_packets += 1
                continue
            for frame in frames:
                check_frame_size(frame.width, frame.height, self._source)
                settle_matrix(frame)
                if frame.key_frame:  # the decoder runs ahead of its frames
                    aspect = self._stream.codec_context.sample_aspect_ratio or Fraction(1)
                    display = Display(aspect, has_fields(self._stream))
                    self._display = self._displays.setdefault(aspect, display)
                yield frame

    def _packets(self, is_wanted: IsWanted | None) -> "Iterator[Packet | None]":
        """Reads ahead to learn how long each frame stays on screen, which packets do not say."""
        waiting, decoder, stamps = self._waiting, self._stream.codec_context, list[int]()
        for packet in self._unread:
            waiting.append(packet)
            bisect.insort(stamps, packet.pts or 0)
            while len(waiting) > (_REORDER_PACKETS if is_wanted else 0):
                if is_wanted:
                    pts = waiting[0].pts
                    is_needed = (
                        pts is None
                        or pts >= stamps[-1]
                        or is_wanted(pts, stamps[bisect.bisect(stamps, pts)])
                    )
                    decoder.skip_frame = "DEFAULT" if is_needed else "NONREF"
                yield waiting.popleft()
            del stamps[: -4 * _REORDER_PACKETS]
        decoder.skip_frame = "DEFAULT"
        while waiting:
            yield waiting.popleft()
        yield None  # drains the decoder

    def _keyframes(self) -> "Iterator[Packet | None]":
        """Passes over the frames between two keyframes that lie close together."""
        decoder, passed_until = self._stream.codec_context, -math.inf
        # The first group is decoded whole, as its keyframe may be hidden and it starts the clock.
        for number, (group, following) in enumerate(pairwise(chain(self._groups(), [[]]))):
            is_between_keys = following and group[0].is_keyframe and following[0].is_keyframe
            start, end = group[0].pts or 0, (following or group)[0].pts or 0
            is_short = 0 < (end - start) * self._tick <= _SKIMMED_GAP_SECONDS
            if number and is_between_keys and is_short and not self._skimmed:
                self._skimmed.add(start)
                yield from [group[0], None]
                decoder.flush_buffers()  # as after a seek, or it would lose count of the frames
                if not self._skimmed:  # else keyframes give no picture alone, and skimming ends
                    passed_until = end
            # By time: frames may be stored after a keyframe and shown before it.
            yield from (packet for packet in group if (packet.pts or 0) >= passed_until)
        yield None

    def _groups(self) -> Iterator[list[Packet]]:
        """From each keyframe to the next, in pieces where that is long."""
        group: list[Packet] = []
        for packet in chain(self._waiting, self._unread):
            if group and (packet.is_keyframe or len(group) == _GROUP_PACKETS):
                yield group
                group = []
            group.append(packet)
        if group:
            yield group

    def _demux(self) -> Iterator[Packet]:
        start_seconds, last_dts = (self._container.start_time or 0) / av.time_base, None
        try:
            for packet in self._container.demux():
                self._on_progress()
                if packet.stream is self._stream:
                    self._damaged_packets += packet.is_corrupt
                    if packet.size:
                        step = (
                            0 if last_dts is None or packet.dts is None else packet.dts - last_dts
                        )
                        self._is_steady &= 0 <= step * self._tick <= _LARGEST_STEP_SECONDS
                        self._is_steady &= self._clock.stamp(packet) is not None
                        last_dts, self._read_bytes = packet.dts, packet.pos or self._read_bytes
                        yield packet
                # Where only the whole file states a length, that may be the length of its sound.
                elif packet.pts is not None and packet.time_base and not self._has_own_length:
                    end = (packet.pts + (packet.duration or 0)) * float(packet.time_base)
                    self._others_end_seconds = max(self._others_end_seconds, end - start_seconds)
        except av.FFmpegError:
            self._damaged_packets += 1

    def _no_frames(self) -> VideoError:
        return VideoError(f"{self._source.name} has a video track, but no frame of it decodes")


def _threads(pixels: int) -> int:
    """In proportion to a frame's size, as far as that leaves half of the cores to the encoder."""
    most = max((os.cpu_count() or 1) // 2, 2)
    return min(math.ceil(pixels / _PIXELS_FOR_ONE_THREAD), most) or 1
