"""Colours, fields, and what changes in mid-file."""

import hashlib

import numpy as np
import pytest

from dart_vtg.errors import VideoError
from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.reading import frames_at, identify
from tests.support.clips import HEIGHT, WIDTH, write_numbered
from tests.support.scanned import Scanned
from tests.support.signals import (
    HLG,
    PQ,
    RED,
    bt2020_signal,
    combing,
    write_changing,
    write_colour,
    write_interlaced,
)


def colour_of(path):
    return Scanned(path).pictures[0].mean(axis=(0, 1))


@pytest.mark.parametrize(
    "tags",
    [
        *({"colorspace": number} for number in (0, 3, 8, 11, 12, 13, 14, 15, 16, 17)),
        *({"color_trc": number} for number in (0, 3, 9, 10, 17)),
        *({"color_primaries": number} for number in (0, 3, 10, 22)),
    ],
    ids=str,
)
def test_a_stray_colour_tag_is_passed_over(tmp_path, tags):
    path = write_colour(tmp_path / "v.mkv", RED, "bt601", **tags)
    assert colour_of(path) == pytest.approx(RED, abs=3)


@pytest.mark.parametrize(
    ("size", "matrix", "tags"),
    [
        ((720, 576), "bt601", {}),
        ((1280, 720), "bt709", {}),
        ((720, 1280), "bt709", {}),
        ((1280, 536), "bt709", {}),
        ((1280, 720), "bt601", {"colorspace": 6}),
        ((64, 64), "bt709", {"colorspace": 1}),
    ],
)
def test_untagged_hd_is_bt_709_and_a_tag_overrules_the_size(tmp_path, size, matrix, tags):
    path = write_colour(tmp_path / "v.mp4", RED, matrix, size, **tags)
    assert colour_of(path) == pytest.approx(RED, abs=3)


@pytest.mark.parametrize("transfer", [PQ, HLG, 14])
@pytest.mark.parametrize("colour", [RED, (60, 170, 90), (128, 128, 128)])
def test_hdr_and_wide_gamut_video_shows_its_ordinary_colours(tmp_path, transfer, colour):
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": transfer}
    path = write_colour(tmp_path / "v.mp4", bt2020_signal(colour, transfer), "bt2020", **tags)
    assert colour_of(path) == pytest.approx(colour, abs=5)


def test_highlights_above_white_stay_apart(tmp_path):
    levels = []
    for signal in (0.5081, 0.5807, 0.6526, 0.7518):  # 100, 203, 400 and 1,000 nits in PQ
        path = write_colour(tmp_path / "v.mp4", [255 * signal] * 3, "bt2020", color_trc=PQ)
        levels.append(colour_of(path)[0])
    assert levels == sorted(set(levels))
    assert levels[1] > 235


def test_decord_refuses_hdr_rather_than_show_it_dull(tmp_path):
    path = write_colour(tmp_path / "v.mp4", RED, "bt2020", color_trc=HLG)
    with pytest.raises(VideoError, match=r"HDR.*use --decoder av"):
        Scanned(path, decoder="decord")


@pytest.mark.parametrize(
    ("name", "codec"), [("v.mts", "libx264"), ("v.mpg", "mpeg2video"), ("v.mov", "mjpeg")]
)
def test_interlaced_video_shows_no_combing(tmp_path, name, codec):
    scanned = Scanned(write_interlaced(tmp_path / name, codec))
    assert scanned.pictures[0].shape == (HEIGHT, WIDTH, 3)
    assert max(map(combing, scanned.pictures)) < 1
    scanned.assert_comes_back()


@pytest.mark.parametrize("container", ["mpegts", "h264"])
def test_size_pixel_shape_and_rate_are_followed_as_they_change(tmp_path, container):
    scanned = Scanned(write_changing(tmp_path / "v", container), FrameSize(96, 96, "stretch"))
    assert scanned.duration == pytest.approx(6, abs=0.1)
    whole = frames_at(scanned.source, scanned.frame_ids, FrameSize(96, 96, "fit"))
    assert list(map(len, whole)) == [48] * 6 + [24] * 6 + [96] * 6
    expected = [int(time % 2 * (25, 10, 50)[int(time // 2)]) for time in scanned.shown]
    assert list(scanned.shown.values()) == pytest.approx(expected, abs=1)
    scanned.assert_comes_back()


PAUSES = [*range(40), 100, 101, *range(150, 170), 230, *range(250, 275)]


def test_pauses_among_b_frames_keep_their_length(tmp_path):
    scanned = Scanned(write_numbered(tmp_path / "v.mp4", ticks=PAUSES))
    scanned.assert_shows(lambda time: np.searchsorted(PAUSES, time * 25, "right") - 1, 11)


@pytest.mark.parametrize(
    ("write", "is_kept"),
    [
        (write_numbered, True),
        (lambda path: write_colour(path, RED, "bt709", (1280, 720)), True),
        (lambda path: write_interlaced(path, "libx264"), True),
        (lambda path: write_colour(path, RED, "bt2020", color_trc=PQ), False),
        (lambda path: write_numbered(path, ticks=PAUSES), False),
    ],
)
def test_features_from_release_0_2_0_are_found_unless_it_misread_the_file(tmp_path, write, is_kept):
    path = write(tmp_path / "v.mp4")
    stored_under = hashlib.sha256(path.read_bytes()).hexdigest()
    assert (identify(Source(str(path), path.name)).digest == stored_under) == is_kept
