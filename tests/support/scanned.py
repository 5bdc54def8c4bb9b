"""All that a scan gives of a numbered clip."""

import numpy as np
import pytest

from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.reading import frames_at, identify, scan
from tests.support.clips import WIDTH, number_of

SIZE = FrameSize(WIDTH, WIDTH, "fit")


class Scanned:
    def __init__(self, path, size=SIZE, **options):
        self.source, self.size = Source(str(path), path.name, **options), size
        identify(self.source)
        *messages, (self.duration, self.warnings) = scan(self.source, size)
        self.pictures = [picture for message in messages for picture in message.pixels]
        self.frame_ids = [frame_id for message in messages for frame_id in message.frame_ids]
        times = [times for message in messages for times in message.times_seconds]
        self.shown = {
            t: number_of(p) for p, ts in zip(self.pictures, times, strict=True) for t in ts
        }

    def assert_shows(self, frame_at, duration):
        assert self.duration == pytest.approx(duration, abs=0.045)
        assert self.shown == {time: frame_at(time) for time in self.shown}
        assert np.diff(list(self.shown)) == pytest.approx(1 / 3)
        assert max(self.shown) > self.duration - 1 / 3 - 1e-6
        assert self.warnings == []
        self.assert_comes_back()

    def assert_comes_back(self):
        for chosen in (slice(None, None, -5), slice(1, 3)):
            again = frames_at(self.source, self.frame_ids[chosen], self.size)
            np.testing.assert_array_equal(again, self.pictures[chosen])
