from dataclasses import replace

import numpy as np
import pytest

from dart_vtg.video import av_reader, reading
from dart_vtg.video.messages import FrameSize, Source
from tests.support.clips import HEIGHT, WIDTH, number_of, write_numbered

SIZE, CUT_SECONDS = FrameSize(WIDTH, HEIGHT, "stretch"), 6.4


@pytest.fixture(autouse=True)
def _small_frames_count_as_large(monkeypatch):
    monkeypatch.setattr(av_reader, "_SKIMMED_PIXELS", {"h264": 0, "hevc": 0})


def clip(path, codec, frames_per_group, structure="open-gop=1", **options):
    """Ten seconds, whose background turns from black to white at the cut."""

    def prepare(stream):
        given = f"keyint={frames_per_group}:scenecut=0:{structure}"
        stream.options = {"x264-params": given, "x265-params": f"{given}:log-level=none"}

    def store(picture):
        shade = 255 * (number_of(picture) >= CUT_SECONDS * 25)
        return np.concatenate([picture, np.full((7 * HEIGHT, WIDTH, 3), shade, np.uint8)])

    write_numbered(path, 10, codec=codec, prepare=prepare, store=store, **options)
    return Source(str(path), path.name, min_change=0.13, is_sparse=True)


def scanned(source):
    *messages, end = reading.scan(source, SIZE)
    rows = [zip(one.frame_ids, one.times_seconds, strict=True) for one in messages]
    return {time: frame for own in rows for frame, times in own for time in times}, end


@pytest.mark.parametrize(("codec", "suffix"), [("libx264", "mp4"), ("libx265", "mkv")])
def test_close_keyframes_stand_for_their_groups_and_a_cut_stays_exact(tmp_path, codec, suffix):
    source = clip(tmp_path / f"a.{suffix}", codec, 25)
    (frames, end), (exact, exact_end) = scanned(source), scanned(replace(source, is_sparse=False))
    assert (list(frames), end) == (list(exact), exact_end)
    assert len({frames[time] for time in frames if 1 < time < 6}) == 5
    assert all(frames[time] == exact[time] for time in frames if 6 < time < 7)
    pictures = reading.frames_at(source, list(frames.values()), SIZE)
    assert [one[-1].mean() > 128 for one in pictures] == [time > CUT_SECONDS for time in frames]


def test_far_keyframes_are_not_relied_on(tmp_path):
    source = clip(tmp_path / "a.mp4", "libx265", 75)
    assert scanned(source) == scanned(replace(source, is_sparse=False))


def test_keyframes_that_are_no_whole_pictures_are_not_relied_on(tmp_path):
    source = clip(tmp_path / "a.mp4", "libx264", 25, "intra-refresh=1")
    (frames, end), (exact, exact_end) = scanned(source), scanned(replace(source, is_sparse=False))
    assert end == exact_end
    assert all(frames[time] == exact[time] for time in exact if time > 3)


def test_a_hidden_first_keyframe_moves_no_time(tmp_path):
    source = clip(tmp_path / "a.mp4", "libx264", 25, first_tick=-10)
    (frames, end), (exact, exact_end) = scanned(source), scanned(replace(source, is_sparse=False))
    assert (list(frames), end) == (list(exact), exact_end)


def test_a_range_has_its_own_samples(tmp_path):
    source = replace(clip(tmp_path / "a.mp4", "libx265", 25), from_seconds=3, to_seconds=8)
    assert list(scanned(source)[0]) == pytest.approx((np.arange(9, 24) + 0.5) / 3)
