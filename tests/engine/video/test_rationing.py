from itertools import combinations

import numpy as np
import pytest

from dart_vtg.video.rationing import _medoids, rationed
from dart_vtg.video.thinning import Sampled, thinned

RANDOM = np.random.default_rng(0)


def scene():
    return RANDOM.integers(30, 226, (4, 4, 3), np.uint8).repeat(16, 0).repeat(16, 1)


def pan(frames):
    picture = scene()
    return [np.roll(picture, 2 * number, axis=1) for number in range(frames)]


def placed(pictures):
    frames = (Sampled(picture, n, [(n + 0.5) / 3]) for n, picture in enumerate(pictures))
    result = list(rationed(thinned(frames, 0.13, is_sparse=True)))
    assert [one.frame.frame_id for one in result] == list(range(len(pictures)))
    kept = [n for n, one in enumerate(result) if one.is_kept]
    positions = np.array([one.position for one in result])
    assert positions[kept].tolist() == list(range(len(kept)))
    assert (positions.min(), positions.max()) == (0, len(kept) - 1)
    return kept, positions


@pytest.mark.parametrize("frames", [90, 180, 181, 900])
def test_a_moving_camera_is_held_to_the_budget(frames):
    kept, _ = placed(pan(frames))
    assert 0.5 <= len(kept) / (frames / 3) <= 0.65


def test_a_still_camera_is_embedded_once():
    assert placed([scene()] * 900)[0] == [0]


def test_flicker_costs_little_and_a_small_visitor_is_still_seen():
    picture = scene()
    pictures = [picture + np.uint8(number % 2 * 7) for number in range(300)]
    for number in range(160, 167):
        pictures[number][:4, :4] += 128
    kept, _ = placed(pictures)
    assert len(kept) < 15
    assert set(kept) & set(range(160, 167))


@pytest.mark.parametrize(("still", "busy", "later"), [(169, 1, 150), (0, 170, 0)])
def test_a_flicker_that_overshoots_at_a_blocks_end_shifts_no_frame(still, busy, later):
    base = np.random.default_rng(0).integers(40, 200, (32, 32, 3), np.uint8)
    bright, dimmer = base.copy(), base.copy()
    bright[:4, :4] += 28
    dimmer[:4, :4] += 20
    moving = [np.roll(base, step, 1) for step in range(170, 0, -1)]
    flicker = [base] + [bright] * 12 + [dimmer] * 25
    placed([base] * still + moving[-busy:] + flicker + moving[:later] + [base + 30] * 30)


def test_a_quiet_stretch_pays_for_a_busy_one():
    moving = pan(24)
    kept, _ = placed([moving[0]] * 350 + moving + [moving[-1]] * 100)
    assert len(kept) >= 20


def test_every_shot_of_fast_cutting_is_seen_and_none_leaks_into_another():
    kept, positions = placed([picture for _ in range(50) for picture in pan(3)])
    assert {frame // 3 for frame in kept} == set(range(50))
    shots = np.interp(positions, range(len(kept)), np.array(kept) // 3)
    assert shots == pytest.approx(np.arange(150) // 3, abs=0.05)


@pytest.mark.parametrize("ends", [(False, False), (True, True)])
def test_no_other_choice_of_frames_stands_better_for_the_rest(ends):
    points = RANDOM.normal(size=(11, 4))
    costs = np.linalg.norm(points[:, None] - points, axis=2)

    def total(kept):
        def neighbours(frame):
            return [k for k in kept if k <= frame][-1:] + [k for k in kept if k >= frame][:1]

        return sum(costs[neighbours(frame), frame].min() for frame in range(11))

    choices = [c for c in combinations(range(11), 4) if not ends[0] or (c[0], c[-1]) == (0, 10)]
    assert total(_medoids(costs, 4, *ends)) == pytest.approx(min(map(total, choices)))
