from fractions import Fraction

import av
import numpy as np
import pytest

from dart_launch.exports import write_clips
from dart_launch.exports.clips import ClipError
from tests.support.clips import HEIGHT, WIDTH, number_of, numbered_picture, write_numbered
from tests.support.results import found_in


def pictures_of(path):
    with av.open(path) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


@pytest.mark.parametrize(
    ("name", "options", "first", "last"),
    [
        ("v.mp4", {}, 83, 124),
        ("v.mkv", {"fps": Fraction(30000, 1001)}, 99, 149),
        ("v.ts", {"first_tick": 900}, 83, 124),
        ("v.avi", {"codec": "mpeg4"}, 83, 124),
        ("v.mov", {"ticks": [*range(90), *range(90, 200, 5)]}, 83, 96),
    ],
)
def test_a_clip_holds_exactly_the_moments_frames(tmp_path, name, options, first, last):
    video = write_numbered(tmp_path / name, 8, **options)
    [clip] = write_clips([found_in(video, (3.333, 5))], tmp_path / "clips")
    assert list(map(number_of, pictures_of(clip))) == list(range(first, last + 1))
    with av.open(clip) as container:
        assert container.duration / av.time_base == pytest.approx(1.68, abs=0.03)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_clip_is_upright_and_keeps_its_colours(tmp_path, turns):
    video = write_numbered(
        tmp_path / "v.mp4",
        store=lambda picture: np.rot90(picture, -turns),
        prepare=lambda stream: stream.set_display_rotation(90 * turns),
    )
    [clip] = write_clips([found_in(video, (1, 2))], tmp_path)
    picture = pictures_of(clip)[0]
    assert picture.shape == (HEIGHT, WIDTH, 3)
    assert np.abs(picture.astype(int) - numbered_picture(25)).mean() < 4


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_sound_stays_in_step(tmp_path, name):
    def add_beep(stream):
        sound = stream.container.add_stream("aac", 44_100, layout="mono")
        times = np.arange(8 * 44_100) / 44_100
        samples = (np.sin(times * 6000) * (times >= 5) * (times < 5.5)).astype("f4")
        frame = av.AudioFrame.from_ndarray(samples[None] / 2, "fltp", "mono")
        frame.sample_rate, frame.pts = 44_100, 0
        stream.container.mux(sound.encode(frame) + sound.encode())

    video = write_numbered(tmp_path / name, 8, prepare=add_beep)
    [clip] = write_clips([found_in(video, (4, 6))], tmp_path)
    with av.open(clip) as container:
        samples = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    loud = np.flatnonzero(np.abs(samples) > 0.2) / 48_000
    assert (loud[0], loud[-1], len(samples) / 48_000) == pytest.approx((1, 1.5, 2), abs=0.03)


def test_names_are_safe_and_nothing_is_overwritten(tmp_path):
    video, folder = write_numbered(tmp_path / "v\udcff.mp4"), tmp_path / "clips"
    result = found_in(tmp_path / "v\\udcff.mp4", (0, 0.01), query="../-rf /猫:\n" + "é" * 300)
    [first] = write_clips([result], folder)
    first.write_text("edited")
    [second] = write_clips([result], folder)
    assert sorted(folder.iterdir()) == [first, second]
    assert (first.read_text(), len(pictures_of(second))) == ("edited", 1)
    assert first.name.startswith("rf-猫-é")
    assert video.exists()


def test_one_lost_video_spares_the_other_clips(tmp_path):
    results = [found_in(tmp_path / "gone.mp4", (0, 1))]
    results.append(found_in(write_numbered(tmp_path / "v.mp4"), (0, 1)))
    with pytest.raises(ClipError, match=r"gone\.mp4 does not exist") as raised:
        write_clips(results, tmp_path / "clips")
    assert list((tmp_path / "clips").iterdir()) == raised.value.written != []


def test_a_moment_within_one_long_frame_gives_a_clip_of_its_own_length(tmp_path):
    slides = write_numbered(tmp_path / "v.mp4", ticks=[0, 1500, 3000])
    [clip] = write_clips([found_in(slides, (70, 75))], tmp_path)
    with av.open(clip) as container:
        assert container.duration / av.time_base == pytest.approx(5)
    assert list(map(number_of, pictures_of(clip))) == [1]
