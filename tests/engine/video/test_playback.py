import pytest

from dart_vtg.video.messages import FrameSize, Source
from dart_vtg.video.playback import frame_at
from tests.support.clips import HEIGHT, WIDTH, number_of, write_numbered


def number_at(path, seconds):
    shown = frame_at(Source(str(path), path.name), seconds)
    return number_of(shown.display.render(shown.frame, FrameSize(WIDTH, HEIGHT, "stretch")))


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("v.mp4", {}),
        ("v.mkv", {"first_tick": 2500}),
        ("v.ts", {"first_tick": 2500}),
        ("v.flv", {}),
        ("v.avi", {"codec": "mpeg4"}),
        ("v.webm", {"codec": "libvpx"}),
    ],
)
def test_the_frame_on_screen_is_found_in_any_container(tmp_path, name, options):
    path = write_numbered(tmp_path / name, 8, **options)
    times = [0, 0.5, 1.02, 1.6, 3.21, 4.0, 6.399 - 0.01, 7.99, 9]
    assert [number_at(path, t) for t in times] == [0, 12, 25, 40, 80, 100, 159, 199, 199]


def test_times_that_restart_count_on(tmp_path):
    part = write_numbered(tmp_path / "part.ts", 4).read_bytes()
    (tmp_path / "joined.ts").write_bytes(part * 2)
    assert number_at(tmp_path / "joined.ts", 6.02) == 50
