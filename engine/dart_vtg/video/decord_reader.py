"""Decoding with decord, which counts frames and so is trusted only where counting gives times."""

from collections.abc import Callable, Iterator

import av
import numpy as np
from av.container import InputContainer
from av.video import VideoStream

from dart_vtg.errors import SettingsError, VideoError, first_line
from dart_vtg.video.clock import Clock, SampleGrid
from dart_vtg.video.container import (
    TRUNCATION_SECONDS,
    check_length,
    has_index,
    open_video,
    stated_seconds,
)
from dart_vtg.video.messages import ScanEnd, Source
from dart_vtg.video.picture import Display, Shown


class DecordReader:
    """Times come from the container's packets. decord must agree with them, or the file is refused.

    Its timestamps are frame numbers, and its frames are already rotated.
    """

    def __init__(self, source: Source, on_progress: Callable[[], None]) -> None:
        try:
            import decord
        except ImportError:
            raise SettingsError(
                'decord is not installed; install the "decord" extra or use --decoder av'
            ) from None
        self._source, self._on_progress = source, on_progress
        self._errors = (decord.DECORDError, RuntimeError)
        with open_video(source) as (container, stream):
            if not has_index(container):
                raise self._refusal("its container has no frame index")
            self._edges_seconds = self._frame_edges(container, stream)
            self._display = Display(stream.sample_aspect_ratio)
        check_length(self._edges_seconds[-1], source)
        try:
            self._reader = decord.VideoReader(source.location, num_threads=2)
            starts = self._reader.get_frame_timestamp(range(len(self._reader)))[:, 0]
        except self._errors as error:
            raise self._refusal(first_line(error)) from None
        expected = self._edges_seconds[:-1] - self._edges_seconds[0]
        if len(starts) != len(expected) or not np.allclose(starts - starts[0], expected, atol=0.01):
            raise self._refusal("its frame times differ from the container's")

    def sampled(self, grid: SampleGrid, start_seconds: float) -> Iterator[Shown]:
        edges = self._edges_seconds.tolist()
        last = len(edges) - 2
        sampled = [n for n in range(last + 1) if grid.has_sample(edges[n], edges[n + 1])]
        sampled = [n for n in sampled if edges[n + 1] > start_seconds]
        for number, frame, display in self.seek(sampled or [last]):
            yield Shown(number, edges[number], edges[number + 1], frame, display)

    def end(self) -> ScanEnd:
        return ScanEnd(float(self._edges_seconds[-1]), [])

    def seek(self, wanted: list[int]) -> Iterator[tuple[int, av.VideoFrame, Display]]:
        for number in wanted:
            self._on_progress()
            try:
                pixels = self._reader[number].asnumpy()
            except self._errors as error:
                raise self._refusal(first_line(error)) from None
            yield number, av.VideoFrame.from_ndarray(pixels, format="rgb24"), self._display

    def _frame_edges(self, container: InputContainer, stream: VideoStream) -> np.ndarray:
        """When each frame appears, and when the last one ends."""
        spans = []
        try:
            for packet in container.demux(stream):
                self._on_progress()
                if packet.is_corrupt or packet.is_discard:
                    raise self._refusal("it is damaged or starts with hidden frames")
                if packet.pts is not None:
                    spans.append((packet.pts, packet.duration or 0))
        except av.FFmpegError:
            raise self._refusal("it is damaged") from None
        spans.sort()
        clock = Clock(container, stream)
        for pts, ticks in spans:
            clock.advance(pts, ticks)
        stated = stated_seconds(container, stream)
        if not spans or not stated or stated - clock.end_seconds > TRUNCATION_SECONDS:
            raise self._refusal("its video track is not as long as it states")
        return np.array([*(clock.seconds(pts) for pts, _ in spans), clock.end_seconds])

    def _refusal(self, reason: str) -> VideoError:
        return VideoError(f"decord cannot read {self._source.name} ({reason}); use --decoder av")
