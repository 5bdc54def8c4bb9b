"""A scan of part of a video is that part of a scan of the whole."""

import math

import numpy as np
import pytest

from dart_vtg.errors import LimitError
from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.reading import frames_at, scan
from tests.support.clips import HEIGHT, WIDTH, cut_short, number_of, write_numbered

SIZE = FrameSize(WIDTH, HEIGHT, "stretch")


def scanned(path, start=0, end=math.inf, decoder="av", on_progress=lambda: None):
    """Each sample's time, with its frame's id and number; and the scan's end."""
    source = Source(str(path), path.name, decoder, from_seconds=start, to_seconds=end)
    *messages, scan_end = scan(source, SIZE, on_progress)
    rows = [row for one in messages for row in zip(*one[:3], strict=True)]
    again = frames_at(source, [frame_id for _, frame_id, _ in rows], SIZE)
    np.testing.assert_array_equal(again, [picture for picture, _, _ in rows])
    return {t: (id_, number_of(picture)) for picture, id_, times in rows for t in times}, scan_end


@pytest.mark.parametrize(
    ("name", "options", "decoder"),
    [
        ("v.mp4", {}, "av"),
        ("v.mp4", {}, "decord"),
        ("v.mkv", {"first_tick": 2500}, "av"),
        ("v.ts", {"first_tick": 2500}, "av"),
        ("v.avi", {}, "av"),
        ("v.flv", {}, "av"),
        ("v.mpg", {"codec": "mpeg2video"}, "av"),
        ("open_groups.mp4", {"codec": "libx265"}, "av"),
        ("late_picture.mp4", {"first_tick": 50, "ticks": range(250), "sound_seconds": 12}, "av"),
        ("slides.mp4", {"ticks": [0, 30, 60, 200, 298, 299], "codec": "mpeg4"}, "av"),
        ("slides.mkv", {"ticks": [0, 30, 60, 200, 298, 299]}, "decord"),
    ],
)
def test_a_range_gives_the_same_samples_and_the_whole_length(tmp_path, name, options, decoder):
    path = write_numbered(tmp_path / name, 12, **options)
    whole, _ = scanned(path, decoder=decoder)
    for start, end in [(0, 2.5), (1.1, 4), (6.3, 9), (10.5, 99)]:
        samples, scan_end = scanned(path, start, end, decoder)
        assert samples == {time: frame for time, frame in whole.items() if start <= time < end}
        assert scan_end == (pytest.approx(12, abs=0.15), [])


@pytest.mark.parametrize("name", ["v.ts", "v.h264"])
def test_a_range_counts_on_where_timestamps_restart_or_are_missing(tmp_path, name):
    path = write_numbered(tmp_path / name, 4)
    path.write_bytes(path.read_bytes() * 4)
    samples, (duration, _) = scanned(path, 9, 10)
    assert [number for _, number in samples.values()] == [29, 37, 45]
    assert duration == pytest.approx(16, rel=0.1)


def test_only_the_range_is_read(tmp_path):
    path, packets = write_numbered(tmp_path / "v.mp4", 60), []
    scanned(path, 30, 32, on_progress=lambda: packets.append(1))
    assert len(packets) < 200  # of 1,500


@pytest.mark.parametrize("decoder", ["av", "decord"])
@pytest.mark.parametrize(
    ("start", "end", "time"),
    [(2.2, 2.4, 13 / 6), (2.3, 2.45, 15 / 6), (4.01, 4.05, 23 / 6), (3.9, math.inf, 23 / 6)],
)
def test_a_range_between_samples_gives_the_nearest(tmp_path, start, end, time, decoder):
    samples, _ = scanned(write_numbered(tmp_path / "v.mp4", 4.08), start, end, decoder)
    assert [(t, n) for t, (_, n) in samples.items()] == [(pytest.approx(time), int(time * 25))]


@pytest.mark.parametrize(
    ("name", "decoder"), [("v.mp4", "av"), ("v.ts", "av"), ("v.mkv", "decord")]
)
@pytest.mark.parametrize("start", [4, 100])
def test_a_range_past_the_end_is_refused_with_the_length(tmp_path, name, decoder, start):
    with pytest.raises(LimitError, match=r"lasts 4\.0 s"):
        scanned(write_numbered(tmp_path / name, 4), start, decoder=decoder)


def test_truncation_is_reported_only_to_a_range_that_meets_it(tmp_path):
    path = cut_short(write_numbered(tmp_path / "v.mkv", 20), 0.6)
    assert scanned(path, 2, 4)[1] == (pytest.approx(20), [])
    assert "truncated" in scanned(path, 5, 19)[1].warnings[0]
    with pytest.raises(LimitError, match="lasts 1"):
        scanned(path, 18, 19)
