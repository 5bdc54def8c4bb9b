import subprocess
import sys
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dart_kernels import KernelSettings, VideoQueries, analyse
from dart_kernels.entropy import spectral_entropy
from tests.support.reference import assert_matches, random_video

quick = settings(max_examples=25, derandomize=True, deadline=None, database=None)
shapes = st.tuples(st.integers(0, 2**16), st.integers(1, 50), st.integers(0, 3))
batches = st.lists(shapes, min_size=1, max_size=5)


def still_video(frames, dtype=np.float64):
    video = random_video(0, frames, 1, dtype=dtype)
    return video._replace(features=np.repeat(video.features[:1], frames, axis=0))


def assert_same(first, second):
    np.testing.assert_array_equal(first.keyframes, second.keyframes)
    np.testing.assert_allclose(first.entropy, second.entropy, atol=1e-5)


@quick
@given(batches)
def test_float64_equals_the_determinant_greedy_and_plain_eigenvalues(batch):
    videos = [random_video(*shape, dtype=np.float64) for shape in batch]
    for video, analysis in zip(videos, analyse(videos), strict=True):
        assert_matches(video, analysis)


@quick
@given(shapes)
def test_float32_parts_from_the_reference_only_at_near_ties(shape):
    video = random_video(*shape)
    assert_matches(video, analyse([video])[0], near_tie=1e-3)


@quick
@given(batches, st.randoms(use_true_random=False))
def test_batch_order_and_neighbours_change_nothing(batch, random):
    videos = [random_video(*shape) for shape in batch]
    random.shuffle(videos)
    for video, analysis in zip(videos, analyse(videos), strict=True):
        assert_same(analysis, analyse([video])[0])


@quick
@given(batches, st.integers(1, 100_000))
def test_the_memory_budget_changes_nothing(batch, budget):
    videos = [random_video(*shape, dtype=np.float64) for shape in batch]
    small = analyse(videos, KernelSettings(memory_budget_bytes=budget))
    for first, second in zip(small, analyse(videos), strict=True):
        assert_same(first, second)


def test_memory_stays_within_the_budget():
    videos = [random_video(seed, 96, 100) for seed in range(8)]
    budget = 4 * 2**20  # one matrix for each query would take 29 MB
    tracemalloc.start()
    analyse(videos, KernelSettings(memory_budget_bytes=budget))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.25 * budget


def test_one_frame_is_its_own_keyframe_with_no_entropy():
    [analysis] = analyse([random_video(0, 1, 2)])
    assert analysis.keyframes.tolist() == [[0] + [-1] * 23] * 2
    assert analysis.entropy.tolist() == [0, 0]


@pytest.mark.parametrize(("seconds", "expected"), [(30, 0.519), (120, 0.626), (600, 0.705)])
def test_still_video_has_the_known_entropy(seconds, expected):
    assert analyse([still_video(3 * seconds)])[0].entropy[0] == pytest.approx(expected, abs=6e-4)


@pytest.mark.parametrize("frames", [2, 17, 90])
def test_identical_frames_give_the_same_keyframes_in_either_precision(frames):
    [single], [double] = (analyse([still_video(frames, t)]) for t in (np.float32, np.float64))
    assert_same(single, double)
    assert_matches(still_video(frames), double)


def test_equal_scores_of_unrelated_frames_are_taken_in_time_order():
    video = VideoQueries(np.eye(5), np.arange(5) * 100.0, np.full((1, 5), 5**-0.5))
    [analysis] = analyse([video])
    assert analysis.keyframes[0, :6].tolist() == [0, 1, 2, 3, 4, -1]
    assert analysis.entropy[0] == pytest.approx(1)


def test_times_a_day_into_a_video_change_nothing():
    video = random_video(1, 60, 3)
    assert_same(*analyse([video, video._replace(times_seconds=video.times_seconds + 86_000)]))


def test_the_printed_rules_never_stop():
    printed = KernelSettings(relevance_rule="printed", stop_rule="printed", max_keyframes=40)
    video = random_video(2, 40, 2, dtype=np.float64)
    [analysis] = analyse([video], printed)
    assert_matches(video, analysis, printed)
    assert analysis.keyframes.min() == 0
    assert analyse([video], replace(printed, stop_rule="residual"))[0].keyframes.min() == -1


def test_entropy_survives_subnormal_numbers_being_flushed_as_on_a_gpu():
    import torch

    torch.set_flush_denormal(True)
    try:
        [entropy] = spectral_entropy(np.array([[4, 4, 0, -1e-9]], np.float32), np.array([4]))
    finally:
        torch.set_flush_denormal(False)
    assert entropy == pytest.approx(0.5)


def test_wrong_shapes_are_refused_by_position():
    good = random_video(0, 5, 1)
    with pytest.raises(ValueError, match=r"video 1 has features \(5, 24\), times \(4,\)"):
        analyse([good, good._replace(times_seconds=np.arange(4))])


def test_needs_only_numpy():
    code = "import sys, dart_kernels; assert not {'torch', 'cupy', 'scipy'} & set(sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_tiny_matrices_are_solved_in_batches_whose_workspace_fits_the_budget(monkeypatch):
    batches = []

    def solve(matrices):
        batches.append(len(matrices))
        return np.linalg.eigvalsh(matrices)

    monkeypatch.setattr("dart_kernels.entropy.batched_eigenvalues", solve)
    features = np.eye(4, dtype=np.float32)
    analyse([VideoQueries(features, np.arange(4) / 3, features.repeat(500, axis=0))])
    assert sum(batches) == 2000
    assert max(batches) * 0.3e6 < 128 * 2**20
