"""A stretch of a video's sound, to the sample, with silence where it has none."""

from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import TypeAlias

import av
import numpy as np
from numpy.typing import NDArray

from dart_launch.exports.sound_tracks import Sound
from dart_vtg.video.clock import Clock
from dart_vtg.video.container import has_index, open_video
from dart_vtg.video.messages import Source

Samples: TypeAlias = NDArray[np.float32]  # (channels, samples)

SAMPLE_RATE = 48_000
# A decoder needs some sound before the first sample that is to be right.
_LEAD_SECONDS = 1
# A smaller gap is only the rounding of timestamps, and mending it would click.
_LEAST_GAP = SAMPLE_RATE // 50


def sound_between(
    source: Source, sound: Sound, start_seconds: float, seconds: float
) -> Iterator[av.AudioFrame]:
    """`start_seconds` is on the container's clock."""
    layout = sound.layout if len(sound.tracks) == 1 else "mono"
    total = round(seconds * SAMPLE_RATE)

    def read(indexes: tuple[int, ...]) -> Iterator[tuple[int, Samples]]:
        tracks = [_by_the_second(source, index, start_seconds, layout) for index in indexes]
        for position in range(0, total, SAMPLE_RATE):
            yield position, np.concatenate([next(one)[:, : total - position] for one in tracks])

    # A camera with nothing plugged into its first inputs records its own microphone on the next.
    pairs = [sound.tracks[left : left + 2] for left in range(0, len(sound.tracks), 2)]
    heard = (pair for pair in pairs if any(samples.any() for _, samples in read(pair)))
    for position, samples in read(next(heard, pairs[0]) if len(pairs) > 1 else pairs[0]):
        frame = av.AudioFrame.from_ndarray(samples, "fltp", sound.layout)
        frame.sample_rate, frame.time_base = SAMPLE_RATE, Fraction(1, SAMPLE_RATE)
        frame.pts = position
        yield frame


def _by_the_second(
    source: Source, index: int, start_seconds: float, layout: str
) -> Iterator[Samples]:
    """One track, and then silence without end."""
    second = np.zeros((1 if layout == "mono" else 2, SAMPLE_RATE), np.float32)
    given = written = 0
    for block_seconds, samples in _blocks(source, index, start_seconds - _LEAD_SECONDS, layout):
        position = round((block_seconds - start_seconds) * SAMPLE_RATE)
        if written and abs(position - written) < _LEAST_GAP:
            position = written
        end = position + samples.shape[1]
        while (written := max(written, position)) < end:
            if written >= given + SAMPLE_RATE:
                yield second
                second, given = np.zeros_like(second), given + SAMPLE_RATE
                continue
            stop = min(end, given + SAMPLE_RATE)
            second[:, written - given : stop - given] = samples[
                :, written - position : stop - position
            ]
            written = stop
    while True:
        yield second
        second = np.zeros_like(second)


def _blocks(
    source: Source, index: int, from_seconds: float, layout: str
) -> Iterator[tuple[float, Samples]]:
    with open_video(source) as (container, _), suppress(av.FFmpegError):
        track = container.streams[index]
        assert isinstance(track, av.AudioStream)
        assert track.time_base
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
