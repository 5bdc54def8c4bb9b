"""The CUDA kernels: compiled for real GPUs, run on the CPU, and run on a GPU where there is one."""

from functools import partial

import numpy as np
import pytest

from dart_kernels import KernelSettings, VideoAnalysis, VideoQueries, analyse
from dart_kernels.chunks import split_into_chunks
from dart_kernels.fused import cuda_source, select_fused
from dart_kernels.greedy import select_with_arrays
from tests.support.cuda_on_cpu import build_kernels
from tests.support.reference import DEFAULTS, assert_matches, random_video


def on_gpu(videos, settings=DEFAULTS, select=None):
    import cupy

    inputs = [VideoQueries(*map(cupy.asarray, video)) for video in videos]
    results = analyse(inputs, settings, select=select)
    return [VideoAnalysis(*(array.get() for array in result)) for result in results]


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    return partial(select_fused, kernel=build_kernels(tmp_path_factory.mktemp("cuda")))


@pytest.fixture(params=["emulated", pytest.param("gpu", marks=pytest.mark.cuda)])
def fused(request):
    if request.param == "gpu":
        return on_gpu
    return partial(analyse, select=request.getfixturevalue("emulated"))


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_source_compiles_with_nvrtc(architecture):
    from cuda.bindings import nvrtc

    _, program = nvrtc.nvrtcCreateProgram(cuda_source().encode(), b"fused.cu", 0, [], [])
    [status] = nvrtc.nvrtcCompileProgram(program, 1, [f"-arch={architecture}".encode()])
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    assert (int(status), log.strip(b"\0 ")) == (0, b"")
    assert nvrtc.nvrtcGetCUBINSize(program)[1] > 0


@pytest.mark.parametrize(
    ("frames", "dimensions"), [(1, 1), (2, 3), (31, 33), (33, 768), (97, 50), (129, 7), (384, 24)]
)
def test_odd_sizes_match_the_reference(fused, frames, dimensions):
    video = random_video(frames, frames, 2, dimensions)
    assert_matches(video, fused([video])[0], near_tie=1e-3)


def test_videos_of_unequal_length_share_a_launch(fused):
    videos = [random_video(n, 33 + n, queries) for n, queries in enumerate([2, 0, 1, 3])]
    for video, analysis in zip(videos, fused(videos), strict=True):
        assert_matches(video, analysis, near_tie=1e-3)


def test_the_longest_video_spills_out_of_shared_memory(fused):
    video = random_video(0, 2700, 1, 8)
    assert_matches(video, fused([video])[0], near_tie=1e-3)


@pytest.mark.parametrize(
    "settings",
    [
        KernelSettings(relevance_rule="printed", stop_rule="printed", max_keyframes=30),
        KernelSettings(0.3, 0.5, 0.2, 0.5, stop_ratio=0.2, max_keyframes=5, memory_budget_bytes=1),
    ],
)
def test_settings_reach_the_kernels(fused, settings):
    video = random_video(3, 45, 3)
    assert_matches(video, fused([video], settings)[0], settings, near_tie=1e-3)


def test_still_video_breaks_ties_as_the_reference_does(fused):
    video = random_video(0, 90, 1)
    video = video._replace(features=np.repeat(video.features[:1], 90, axis=0))
    assert_matches(video, fused([video])[0])


def test_strided_half_precision_input_is_converted(fused):
    video = random_video(0, 80, 2, dtype=np.float16)
    video = VideoQueries(video.features[::2], video.times_seconds[::2], video.queries)
    assert_matches(video, fused([video])[0], near_tie=1e-3)


def test_nan_selects_nothing_and_reads_nothing_out_of_bounds(emulated):
    video = random_video(0, 9, 1)
    video.features[:] = np.nan
    [chunk] = split_into_chunks([video], DEFAULTS)
    assert (emulated(chunk, DEFAULTS).keyframes == -1).all()


@pytest.mark.cuda
def test_the_array_code_runs_on_cupy():
    video = random_video(0, 70, 4)
    assert_matches(video, on_gpu([video], select=select_with_arrays)[0], near_tie=1e-3)
