"""A stretch of a video's sound, to the sample, with silence where it has none."""

from collections.abc import Iterator
from fractions import Fraction
from itertools import chain, repeat

import av
import numpy as np

from dart_vtg.video.messages import Source
from dart_vtg.video.sound import Waves, by_the_second
from dart_vtg.video.sound_tracks import Sound

SAMPLE_RATE = 48_000


def sound_between(
    source: Source, sound: Sound, start_seconds: float, seconds: float
) -> Iterator[av.AudioFrame]:
    """`start_seconds` is on the container's clock."""
    layout = sound.layout if len(sound.tracks) == 1 else "mono"
    total = round(seconds * SAMPLE_RATE)
    silence = repeat(np.zeros((1 if layout == "mono" else 2, SAMPLE_RATE), np.float32))

    def read(indexes: tuple[int, ...]) -> Iterator[tuple[int, Waves]]:
        tracks = [
            chain(by_the_second(source, index, start_seconds, layout, SAMPLE_RATE), silence)
            for index in indexes
        ]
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
