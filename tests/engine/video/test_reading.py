import os
import socket
import struct
import zipfile
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from dart_vtg.errors import DecoderError, LimitError, VideoError, VideoNotFoundError
from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.reading import frames_at, identify
from tests.support.clips import (
    HEIGHT,
    WIDTH,
    cut_short,
    number_of,
    numbered_picture,
    write_numbered,
    write_sound,
)
from tests.support.scanned import SIZE, Scanned

FAST_START = {"options": {"movflags": "faststart"}}


def at_25_fps(seconds):
    return int(seconds * 25)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("b_frames.mp4", {}),
        ("b_frames.mkv", {}),
        ("b_frames.avi", {}),
        ("b_frames.ts", {}),
        ("b_frames.flv", {}),
        ("no_timestamps.h264", {}),
        ("fragmented.mp4", {"options": {"movflags": "frag_keyframe+empty_moov"}}),
        ("late_start.mp4", {"first_tick": 2500}),
        ("late_start.mkv", {"first_tick": 2500}),
        ("late_start.ts", {"first_tick": 25 * 90_000}),
        ("wrapping.ts", {"first_tick": 25 * 95_440}),
        ("longer_sound.mkv", {"sound_seconds": 9}),
        ("longer_sound.mp4", {"sound_seconds": 9}),
        ("ten_bit_hevc.mp4", {"codec": "libx265", "pixel_format": "yuv420p10le"}),
        ("av1.mkv", {"codec": "libsvtav1"}),
        ("no_duration.webm", {"codec": "libvpx-vp9", "options": {"live": "1"}}),
        ("mpeg4.avi", {"codec": "mpeg4"}),
        ("mpeg2.mpg", {"codec": "mpeg2video"}),
        ("windows.wmv", {"codec": "wmv2"}),
        ("flash.swf", {"codec": "flv"}),
        ("recorder.smjpeg", {"codec": "mjpeg", "pixel_format": "yuvj420p", "format": "smjpeg"}),
        ("camera.mjpeg", {"codec": "mjpeg", "pixel_format": "yuvj420p"}),
        ("raw.drc", {"codec": "vc2", "prepare": lambda stream: stream.options.update(b="8M")}),
        ("one_bit.nut", {"codec": "rawvideo", "pixel_format": "monob"}),
        ("animation.gif", {"codec": "gif", "pixel_format": "rgb8"}),
    ],
)
def test_each_sample_is_the_frame_on_screen_and_comes_back_the_same(tmp_path, name, options):
    Scanned(write_numbered(tmp_path / name, 6, **options)).assert_shows(at_25_fps, 6)


@pytest.mark.parametrize("decoder", ["av", "decord"])
def test_variable_frame_rate_is_sampled_by_time(tmp_path, decoder):
    ticks = [*range(40), 100, 101, *range(150, 250, 2), *range(250, 275)]
    scanned = Scanned(write_numbered(tmp_path / "v.mkv", ticks=ticks), decoder=decoder)
    scanned.assert_shows(lambda t: np.searchsorted(ticks, t * 25, "right") - 1, 11)
    assert len(scanned.pictures) < len(scanned.shown)  # a held frame is sent once


@pytest.mark.parametrize("decoder", ["av", "decord"])
@pytest.mark.parametrize("name", ["v.mp4", "v.mkv"])
def test_picture_that_starts_after_the_sound_keeps_the_players_times(tmp_path, name, decoder):
    path = write_numbered(tmp_path / name, 3, first_tick=50, sound_seconds=5)
    scanned = Scanned(path, decoder=decoder)
    assert scanned.duration == pytest.approx(5, abs=0.03)
    assert all(abs(number - (time - 2) * 25) <= 1.5 for time, number in scanned.shown.items())


def test_a_dahua_recorders_file_is_read(tmp_path):
    raw = write_numbered(
        tmp_path / "v.h264",
        prepare=lambda stream: stream.options.update({"x264-params": "bframes=0"}),
    )
    with av.open(raw) as container, (path := tmp_path / "v.dav").open("wb") as file:
        for number, packet in enumerate(p for p in container.demux() if p.size):
            kind, length = 0xFD if packet.is_keyframe else 0xFC, packet.size + 40
            date = 24 << 26 | 1 << 22 | 1 << 17 | number // 25  # 2024-01-01, and the second
            file.write(
                struct.pack("<4sB3xIIIHBx", b"DHAV", kind, number, length, date, 40 * number, 8)
            )
            file.write(bytes([0x80, 0, WIDTH // 8, HEIGHT // 8, 0x81, 0, 8, 25]))  # H.264, 25 fps
            file.write(bytes(packet) + struct.pack("<4sI", b"dhav", length))
    Scanned(path).assert_shows(at_25_fps, 4)


def test_joined_recordings_whose_timestamps_restart_play_on(tmp_path):
    path = write_numbered(tmp_path / "v.ts", 4)
    path.write_bytes(path.read_bytes() * 2)
    scanned = Scanned(path)
    scanned.warnings = []  # the join breaks the packet counter, which FFmpeg may call damage
    scanned.assert_shows(lambda seconds: at_25_fps(seconds) % 100, 8)


def test_recording_cut_before_a_keyframe_starts_at_its_first_picture(tmp_path):
    path = write_numbered(tmp_path / "v.ts", 6)
    path.write_bytes(path.read_bytes()[188 * 20 :])
    scanned = Scanned(path)
    scanned.warnings = []
    scanned.assert_shows(lambda seconds: 40 + at_25_fps(seconds), 4.4)


@pytest.mark.parametrize("frames", [1, 3])
def test_the_shortest_videos_have_one_sample(tmp_path, frames):
    scanned = Scanned(write_numbered(tmp_path / "v.mp4", frames / 25))
    assert (len(scanned.shown), scanned.duration) == (1, pytest.approx(frames / 25))


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
def test_rotated_video_is_read_upright(tmp_path, degrees, mirrored):
    path = write_numbered(
        tmp_path / "v.mp4",
        1,
        store=lambda picture: np.rot90(picture[:, ::-1] if mirrored else picture, -degrees // 90),
        prepare=lambda stream: stream.set_display_rotation(degrees, hflip=mirrored),
    )
    assert np.abs(Scanned(path).pictures[0].astype(int) - numbered_picture(4)).mean() < 8


def test_pixels_that_are_not_square_get_their_true_shape(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_numbered(tmp_path / "v.mp4", 1, prepare=widen)
    assert Scanned(path).pictures[0].shape == (HEIGHT // 2, WIDTH, 3)


def test_cropping_keeps_the_centre(tmp_path):
    path = write_numbered(tmp_path / "v.mp4", 1)
    picture = Scanned(path, FrameSize(HEIGHT, HEIGHT, "crop")).pictures[0]
    assert np.abs(picture.astype(int) - numbered_picture(4)[:, 48:144]).mean() < 8


@pytest.mark.parametrize(("name", "options"), [("v.mp4", FAST_START), ("v.mkv", {}), ("v.avi", {})])
def test_truncated_video_is_read_as_far_as_it_decodes(tmp_path, name, options):
    scanned = Scanned(cut_short(write_numbered(tmp_path / name, 20, **options), 0.6))
    assert 5 < scanned.duration < 16
    assert "truncated" in scanned.warnings[0]
    assert all(abs(number - time * 25) < 5 for time, number in scanned.shown.items())


def write_cover_art(path):
    with av.open(path, "w") as container:
        cover = container.add_stream("png")
        cover.width, cover.height, cover.pix_fmt = WIDTH, HEIGHT, "rgb24"
        cover.disposition = av.stream.Disposition.attached_pic.value
        sound = container.add_stream("mp3", 48000, layout="mono")
        container.mux(cover.encode(av.VideoFrame.from_ndarray(numbered_picture(0))))
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000), "f4"), "fltp", "mono")
        silence.sample_rate = 48000
        container.mux(sound.encode(silence) + sound.encode())


def write_picture(path):
    Image.fromarray(numbered_picture(0)).save(path)


def write_photo_with_previews(path):
    photo = Image.fromarray(numbered_picture(0))
    photo.save(path, "MPO", save_all=True, append_images=[photo, photo])


def write_archive(path):
    with zipfile.ZipFile(path, "w") as archive:
        archive.write(write_numbered(path.with_suffix(".ts")))


@pytest.mark.parametrize(
    ("name", "write", "message"),
    [
        ("empty.mp4", lambda path: path.touch(), "is empty"),
        ("folder.mp4", lambda path: path.mkdir(), "is a folder"),
        ("pipe.mp4", os.mkfifo, "is a pipe"),
        ("notes.txt", lambda path: path.write_text("some notes\n" * 500), "not a video"),
        ("noise.mp4", lambda path: path.write_bytes(np.random.default_rng(0).bytes(9999)), "not a"),
        ("no_index.mp4", lambda path: cut_short(write_numbered(path), 0.5), "header is missing"),
        ("videos.zip", write_archive, "is an archive"),
        ("phone.jpg", write_photo_with_previews, "still image"),
        ("sound.m4a", write_sound, r"no video track \(it holds audio\)"),
        ("song.mp3", write_cover_art, "it holds audio and a cover picture"),
        *[
            (f"photo.{kind}", write_picture, "still image")
            for kind in ("png", "jpg", "gif", "webp", "bmp", "tiff", "avif", "ico")
        ],
    ],
)
def test_what_is_no_video_is_refused_with_the_cause(tmp_path, name, write, message):
    write(tmp_path / name)
    with pytest.raises(VideoError, match=f"{name}.*{message}"):
        identify(Source(str(tmp_path / name), name))


def test_missing_file_is_refused(tmp_path):
    with pytest.raises(VideoNotFoundError, match=r"gone\.mp4 does not exist"):
        identify(Source(str(tmp_path / "gone.mp4"), "gone.mp4"))


@pytest.mark.parametrize("name", ["list.mp4", "list.m3u8"])
@pytest.mark.parametrize(
    "text",
    [
        "ffconcat version 1.0\nfile real.ts\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\n{folder}/real.ts\n#EXT-X-ENDLIST\n",
        "#EXTM3U\n#EXT-X-TARGETDURATION:4\n#EXTINF:4,\nhttp://127.0.0.1:{port}/a.ts\n",
    ],
)
def test_playlist_opens_no_other_file_or_address(tmp_path, monkeypatch, name, text):
    monkeypatch.chdir(tmp_path)
    write_numbered(tmp_path / "real.ts")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        (tmp_path / name).write_text(text.format(folder=tmp_path, port=listener.getsockname()[1]))
        with pytest.raises(VideoError, match="playlists are not followed"):
            identify(Source(str(tmp_path / name), name))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()


@pytest.mark.parametrize("decoder", ["av", "decord"])
@pytest.mark.parametrize(
    "name", ["a b.mp4", "concat:a|b.mp4", "-i.mp4", "猫 فيديو.mp4", "%03d.mp4"]
)
def test_any_file_name_works(tmp_path, name, decoder):
    path = write_numbered(tmp_path / name, 1, format="mp4")
    Scanned(path, decoder=decoder).assert_shows(at_25_fps, 1)


def test_limits_are_named(tmp_path):
    source = Source(str(write_numbered(tmp_path / "v.mp4")), "v.mp4")
    with pytest.raises(LimitError, match=r"limit of 3 s.*--max-video-seconds"):
        identify(replace(source, max_seconds=3))
    with pytest.raises(LimitError, match=r"192 x 96.*--max-frame-side"):
        identify(replace(source, max_frame_side=100))


def test_length_limit_holds_where_the_header_states_none(tmp_path):
    with pytest.raises(LimitError, match="limit of 3 s"):
        Scanned(write_numbered(tmp_path / "v.ts"), max_seconds=3)


def test_a_frame_that_was_stored_under_a_moved_timestamp_is_found_by_its_picture(tmp_path):
    scanned = Scanned(write_numbered(tmp_path / "v.mkv"))
    stored = scanned.frame_ids[4]._replace(pts=99_000)
    assert list(map(number_of, frames_at(scanned.source, [stored], SIZE))) == [37]  # at 1.5 s


def test_frames_of_a_replaced_file_are_never_passed_off_as_the_old_ones(tmp_path):
    scanned = Scanned(write_numbered(tmp_path / "v.mp4"))
    write_numbered(tmp_path / "v.mp4", store=lambda picture: 255 - picture)
    with pytest.raises(DecoderError, match="changed"):
        frames_at(scanned.source, scanned.frame_ids[:2], SIZE)


@pytest.mark.parametrize("name", ["v.mp4", "v.mkv", "v.ts"])
def test_a_late_frame_comes_back_without_reading_the_whole_file(tmp_path, name):
    scanned, packets = Scanned(write_numbered(tmp_path / name, 60)), []
    frames_at(scanned.source, scanned.frame_ids[-3:-2], SIZE, lambda: packets.append(1))
    assert len(packets) < 300  # of 1,500


@pytest.mark.parametrize(
    "write",
    [
        lambda folder: write_numbered(folder / "v.ts"),
        lambda folder: write_numbered(folder / "v.mkv", codec="libsvtav1"),
        lambda folder: cut_short(write_numbered(folder / "v.mp4", 20, **FAST_START), 0.6),
    ],
)
def test_decord_refuses_what_it_cannot_time(tmp_path, write):
    with pytest.raises(VideoError, match="use --decoder av"):
        Scanned(write(tmp_path), decoder="decord")
