from fractions import Fraction

import av
import numpy as np
import pytest

from dart_launch.exports import write_clips
from dart_launch.exports.clips import ClipError
from tests.support.clips import HEIGHT, WIDTH, number_of, numbered_picture, write_numbered
from tests.support.results import found_in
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


def test_handles_are_added_as_far_as_the_video_goes(tmp_path):
    result = found_in(write_numbered(tmp_path / "v.mp4"), (0.4, 1), (3, 3.6), duration=4)
    clips = write_clips([result], tmp_path / "clips", pad_seconds=1)
    numbers = [list(map(number_of, pictures_of(clip))) for clip in clips]
    assert numbers == [list(range(50)), list(range(50, 100))]
    assert clips[0].name == "a-cat_01_v_0.0-2.0s.mp4"


@pytest.mark.parametrize(
    ("colour", "matrix", "size", "tags"),
    [
        (RED, "bt601", (64, 64), {"colorspace": 8}),
        (RED, "bt601", (64, 64), {"color_trc": 3, "color_primaries": 3}),
        (RED, "bt709", (1280, 720), {}),
        *[
            (bt2020_signal(RED, hdr), "bt2020", (64, 64), {"color_trc": hdr, "color_primaries": 9})
            for hdr in (PQ, HLG)
        ],
    ],
)
def test_a_clip_has_ordinary_colours_and_says_so(tmp_path, colour, matrix, size, tags):
    video = write_colour(tmp_path / "v.mp4", colour, matrix, size, **tags)
    [clip] = write_clips([found_in(video, (0, 0.4))], tmp_path)
    assert pictures_of(clip)[0].mean(axis=(0, 1)) == pytest.approx(RED, abs=5)
    with av.open(clip) as container:
        codec = container.streams.video[0].codec_context
        assert {codec.color_trc, codec.color_primaries, codec.colorspace} <= {1, 2}  # BT.709, none


@pytest.mark.parametrize(
    ("name", "codec"), [("v.mts", "libx264"), ("v.mpg", "mpeg2video"), ("v.mov", "mjpeg")]
)
def test_a_clip_of_interlaced_video_has_no_combing(tmp_path, name, codec):
    [clip] = write_clips([found_in(write_interlaced(tmp_path / name, codec), (0.2, 0.8))], tmp_path)
    pictures = pictures_of(clip)
    assert len(pictures) == 15
    assert max(map(combing, pictures)) < 2


def test_a_picture_that_changes_shape_gets_bars_and_keeps_its_time(tmp_path):
    video = write_changing(tmp_path / "v.ts", "mpegts")
    [clip] = write_clips([found_in(video, (3, 5))], tmp_path)
    with av.open(clip) as container:
        times = [frame.time for frame in container.decode()]
    assert times == pytest.approx([*np.arange(10) / 10, *(1 + np.arange(50) / 50)], abs=1e-3)
    wide, *_, square = pictures_of(clip)
    assert (wide.shape, number_of(wide)) == ((96, 384, 3), 10)
    assert number_of(square[:, 144:240]) == 49
    assert max(square[:, :140].max(), square[:, 244:].max()) < 10


def write_with_tones(path, *tracks):
    """Each track is a codec, a layout, a language and its tone's amplitude."""

    def add_tracks(stream):
        container, sounds = stream.container, []
        for codec, layout, language, _ in tracks:
            sounds.append(container.add_stream(codec, 48_000, layout=layout))
            sounds[-1].metadata["language"] = language
        for sound, (_, layout, _, amplitude) in zip(sounds, tracks, strict=True):
            tone = amplitude * np.sin(np.arange(3 * 48_000) / 10, dtype="f4")
            frame = av.AudioFrame.from_ndarray(np.tile(tone, (sound.channels, 1)), "fltp", layout)
            frame.sample_rate, frame.pts = 48_000, 0
            container.mux(sound.encode(frame) + sound.encode())

    write_numbered(path, 3, prepare=add_tracks)
    path.write_bytes(path.read_bytes().replace(b"alac", b"apac"))  # which has no decoder
    return path


PCM = "pcm_s16le"


@pytest.mark.parametrize(
    ("tracks", "amplitudes"),
    [
        ([("alac", "4.0", "eng", 0.1), ("aac", "stereo", "eng", 0.5)], [0.5, 0.5]),
        ([(PCM, "mono", "eng", 0), (PCM, "mono", "eng", 0.5)], [0, 0.5]),
        ([(PCM, "mono", "eng", amplitude) for amplitude in (0.2, 0.5, 0, 0)], [0.2, 0.5]),
        ([(PCM, "mono", "eng", amplitude) for amplitude in (0, 0, 0.2, 0.5)], [0.2, 0.5]),
        ([(PCM, "mono", "eng", 0.2), (PCM, "mono", "fra", 0.5)], [0.2]),
        ([(PCM, "stereo", "eng", 0.2), (PCM, "stereo", "eng", 0.5)], [0.2, 0.2]),
    ],
)
def test_a_clip_takes_sound_that_decodes_and_joins_a_mono_pair(tmp_path, tracks, amplitudes):
    video = write_with_tones(tmp_path / "v.mov", *tracks)
    [clip] = write_clips([found_in(video, (0.4, 2.6))], tmp_path)
    with av.open(clip) as container:
        samples = np.hstack([frame.to_ndarray() for frame in container.decode(audio=0)])
    assert samples.std(axis=1) * 2**0.5 == pytest.approx(amplitudes, abs=0.02)


def test_sound_that_cannot_be_decoded_is_reported(tmp_path):
    video = write_with_tones(tmp_path / "v.mov", ("alac", "4.0", "eng", 0.5))
    with pytest.warns(UserWarning, match=r"v\.mov decodes, so its clips are silent"):
        [clip] = write_clips([found_in(video, (1, 2))], tmp_path)
    assert len(pictures_of(clip)) == 25
