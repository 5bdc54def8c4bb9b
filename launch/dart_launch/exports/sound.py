"""A stretch of a video's sound, to the sample, with silence where it has none."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from dart_vtg.video.clock import Clock
from dart_vtg.video.container import has_index, open_video
from dart_vtg.video.messages import Source

SAMPLE_RATE = 48_000
# A decoder needs some sound before the first sample that is to be right.
_LEAD_SECONDS = 1
# A smaller gap is only the rounding of timestamps, and mending it would click.
_LEAST_GAP = SAMPLE_RATE // 50


def sound_layout(source: Source) -> str | None:
    with open_video(source) as (container, _):
        if (track := _track(container)) is None:
            return None
        return "mono" if track.channels == 1 else "stereo"


def sound_between(
    source: Source, start_seconds: float, seconds: float, layout: str
) -> Iterator[av.AudioFrame]:
    """`start_seconds` is on the container's clock."""
    total, written = round(seconds * SAMPLE_RATE), 0
    silence = np.zeros((1 if layout == "mono" else 2, SAMPLE_RATE), np.float32)

    def frames(samples: NDArray[np.float32]) -> Iterator[av.AudioFrame]:
        nonlocal written
        if (samples := np.ascontiguousarray(samples[:, : total - written])).size:
            frame = av.AudioFrame.from_ndarray(samples, "fltp", layout)
            frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
            frame.pts, written = written, written + frame.samples
            yield frame

    def silence_until(position: int) -> Iterator[av.AudioFrame]:
        while written < min(position, total):
            yield from frames(silence[:, : position - written])

    for block_seconds, samples in _blocks(source, start_seconds - _LEAD_SECONDS, layout):
        position = round((block_seconds - start_seconds) * SAMPLE_RATE)
        if written and abs(position - written) < _LEAST_GAP:
            position = written
        yield from silence_until(position)
        yield from frames(samples[:, max(written - position, 0) :])
        if written == total:
            return
    yield from silence_until(total)


def _blocks(
    source: Source, from_seconds: float, layout: str
) -> Iterator[tuple[float, NDArray[np.float32]]]:
    with open_video(source) as (container, _), suppress(av.FFmpegError):
        track = _track(container)
        assert track and track.time_base
        if has_index(container) and from_seconds > 0:
            container.seek(round((from_seconds - _LEAD_SECONDS) * av.time_base))
        clock, resamplers = Clock(container, track), {}
        for packet in container.demux(track):
            pts = clock.advance(clock.stamp(packet), packet.duration)
            if pts is None or pts * track.time_base < from_seconds:
                continue
            mending = pts - packet.pts if packet.pts is not None else 0
            with suppress(av.FFmpegError):
                for decoded in packet.decode():
                    kind = decoded.format.name, decoded.layout.name, decoded.sample_rate
                    if kind not in resamplers:  # broadcasts change theirs between programmes
                        resamplers[kind] = av.AudioResampler("fltp", layout, SAMPLE_RATE)
                    for block in resamplers[kind].resample(decoded):
                        stated = pts * track.time_base if block.time is None else block.time
                        samples = np.asarray(block.to_ndarray(), np.float32)
                        yield float(stated + mending * track.time_base), samples


def _track(container: InputContainer) -> av.AudioStream | None:
    track = container.streams.best("audio")
    return track if isinstance(track, av.AudioStream) and track.codec_context else None
