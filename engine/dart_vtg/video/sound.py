"""A file's sound, to the sample, with silence in its gaps."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import zip_longest
from typing import TypeAlias

import av
import numpy as np
from numpy.typing import NDArray

from dart_vtg.errors import BadContentError
from dart_vtg.video.clock import Clock
from dart_vtg.video.container import check_length, has_index, open_media
from dart_vtg.video.messages import SPEECH_RATE, Source
from dart_vtg.video.sound_tracks import choose_sound

Waves: TypeAlias = NDArray[np.float32]  # (channels, samples)

# A decoder needs some sound before the first sample that is to be right.
_LEAD_SECONDS = 1
# A smaller gap is only the rounding of timestamps, and mending it would click.
_LEAST_GAP_SECONDS = 0.02


def mono_seconds(
    source: Source, origin_seconds: float, start_seconds: float, on_progress: Callable[[], None]
) -> Iterator[NDArray[np.float32]]:
    """The mix that speech is heard in, a second at a time from a time of playback to the end."""
    sound = choose_sound(source)
    if sound.is_lost:
        raise BadContentError(f"{source.name} has a sound track, but none of it decodes")
    start = origin_seconds + start_seconds
    tracks = [
        by_the_second(source, index, start, "mono", SPEECH_RATE, on_progress)
        for index in sound.tracks
    ]
    for count, seconds in enumerate(zip_longest(*tracks)):
        if count > 1:  # sound may outlast the stated length a little
            check_length(start_seconds + count - 1, source)
        yield np.concatenate([one for one in seconds if one is not None]).mean(0, np.float32)


def by_the_second(
    source: Source,
    index: int,
    start_seconds: float,
    layout: str,
    rate: int,
    on_progress: Callable[[], None] = lambda: None,
) -> Iterator[Waves]:
    """One track, from a time on the container's clock. Silence fills its last second."""
    second = np.zeros((1 if layout == "mono" else 2, rate), np.float32)
    given = written = 0
    blocks = _blocks(source, index, start_seconds - _LEAD_SECONDS, layout, rate, on_progress)
    for block_seconds, samples in blocks:
        position = round((block_seconds - start_seconds) * rate)
        if written and abs(position - written) < _LEAST_GAP_SECONDS * rate:
            position = written
        end = position + samples.shape[1]
        while (written := max(written, position)) < end:
            if written >= given + rate:
                yield second
                second, given = np.zeros_like(second), given + rate
                continue
            stop = min(end, given + rate)
            second[:, written - given : stop - given] = samples[
                :, written - position : stop - position
            ]
            written = stop
    if written:
        yield second


def _blocks(
    source: Source,
    index: int,
    from_seconds: float,
    layout: str,
    rate: int,
    on_progress: Callable[[], None],
) -> Iterator[tuple[float, Waves]]:
    with open_media(source) as container, suppress(av.FFmpegError):
        track = container.streams[index]
        assert isinstance(track, av.AudioStream)
        assert track.time_base
        if has_index(container) and from_seconds > 0:
            container.seek(round((from_seconds - _LEAD_SECONDS) * av.time_base))
        clock, resamplers = Clock(container, track), {}
        for packet in container.demux(track):
            on_progress()
            pts = clock.advance(clock.stamp(packet), packet.duration)
            if pts is None or pts * track.time_base < from_seconds:
                continue
            mending = pts - packet.pts if packet.pts is not None else 0
            with suppress(av.FFmpegError):
                for decoded in packet.decode():
                    kind = decoded.format.name, decoded.layout.name, decoded.sample_rate
                    if kind not in resamplers:  # broadcasts change theirs between programmes
                        resamplers[kind] = av.AudioResampler("fltp", layout, rate)
                    for block in resamplers[kind].resample(decoded):
                        stated = pts * track.time_base if block.time is None else block.time
                        samples = np.asarray(block.to_ndarray(), np.float32)
                        yield float(stated + mending * track.time_base), samples
