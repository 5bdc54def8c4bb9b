import numpy as np
import pytest
from qwen_vl_utils.vision_process import smart_resize

from dart_vtg.judges.native_video.sampling import frame_size, sample_window
from dart_vtg.video.timeline import Timeline


def timeline(seconds, fps=3):
    return Timeline((np.arange(max(round(seconds * fps), 1)) + 0.5) / fps, seconds, fps)


@pytest.mark.parametrize("size", [(1920, 1080), (480, 270), (1080, 1920), (176, 144), (640, 640)])
@pytest.mark.parametrize("tokens", [64, 96, 409.6, 768])
def test_frames_have_the_size_that_qwens_own_rule_gives(size, tokens):
    found = frame_size(*size, tokens, None)
    assert (found.width, found.height) == smart_resize(*size, 32, 32**2, tokens * 32**2)


def test_no_shape_of_picture_exceeds_the_budget_or_the_side_asked_for():
    sliver, limited = frame_size(8000, 16, 64, None), frame_size(1920, 1080, 768, 256)
    assert (sliver.width, sliver.height) == (64 * 32, 32)
    assert limited.width * limited.height <= 256**2


@pytest.mark.parametrize(
    ("seconds", "sample_fps", "window", "fps", "count"),
    [
        (30, 3, range(90), 2, 60),
        (4.7, 3, range(14), 2, 10),
        (40, 1, range(40), 1, 40),
        (4000, 3, range(10801, 11185), 1, 128),
        (4000, 3, range(600, 3672, 8), 0.125, 128),
    ],
)
def test_each_time_has_a_picture_of_its_own_from_near_it(seconds, sample_fps, window, fps, count):
    line = timeline(seconds, sample_fps)
    found = sample_window(line, window, most_pairs=64)
    assert (found.fps, len(found.samples), len(set(found.samples))) == (fps, count, count)
    times = (found.first_index + np.arange(count)) / fps
    assert abs(line.times_seconds[found.samples] - times).max() <= 0.51


def test_a_video_of_one_sample_is_one_pair():
    assert sample_window(timeline(0.1), range(1), 64).samples == [0, 0]
