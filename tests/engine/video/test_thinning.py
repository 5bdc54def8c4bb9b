import numpy as np
import pytest

from dart_vtg.video.thinning import Sampled, thinned

RANDOM = np.random.default_rng(0)
FIRST, SECOND = (RANDOM.integers(40, 216, (8, 8, 3)).repeat(8, 0).repeat(8, 1) for _ in range(2))


def placed(pictures, min_change=0.13):
    frames = (Sampled(p.astype(np.uint8), n, [(n + 0.5) / 3]) for n, p in enumerate(pictures))
    result = list(thinned(frames, min_change))
    assert [one.frame.frame_id for one in result] == list(range(len(pictures)))
    return [n for n, one in enumerate(result) if one.is_kept], [one.position for one in result]


def test_a_still_stretch_is_embedded_once_despite_noise():
    pictures = [FIRST + RANDOM.integers(-3, 4, FIRST.shape) for _ in range(300)]
    assert placed([*pictures, SECOND, SECOND]) == ([0, 300], [0] * 300 + [1, 1])


def test_a_small_change_is_embedded_within_two_seconds():
    marked = FIRST.copy()
    marked[:2, :2] += 35
    kept, _ = placed([FIRST] * 2 + [marked] * 30)
    assert kept[0] == 0
    assert 2 <= kept[1] <= 2 + 6


def test_frames_of_a_fade_lie_in_proportion_between_their_neighbours():
    kept, positions = placed([FIRST + (SECOND - FIRST) * n / 40 for n in range(41)])
    assert len(kept) < 20
    assert np.interp(positions, range(len(kept)), kept) == pytest.approx(range(41), abs=1.5)


def test_no_threshold_embeds_every_frame():
    assert placed([FIRST] * 4, 0) == ([0, 1, 2, 3], [0, 1, 2, 3])
