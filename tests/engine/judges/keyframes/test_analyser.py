"""Leaving the GPU. Its kernels run on CPU threads, and the tests inject their faults."""

import sys
from functools import partial
from types import SimpleNamespace
from unittest.mock import MagicMock

import numpy as np
import pytest

from dart_kernels import KernelSettings, analyse
from dart_kernels.fused import select_fused
from dart_vtg.judges.keyframes import analyser
from dart_vtg.judges.keyframes.analyser import Analyser, WindowQuery
from dart_vtg.models.device import Device
from dart_vtg.video.timeline import Timeline
from tests.support.cuda_on_cpu import build_kernels

GPU = SimpleNamespace(is_gpu=True)
FEATURES = np.eye(4, dtype=np.float32)
QUERY = WindowQuery(
    FEATURES, Timeline(np.arange(4) / 3, 4 / 3, 3), range(4), FEATURES[2], KernelSettings()
)


class OnGpu(np.ndarray):
    pass


@pytest.fixture
def gpu(monkeypatch):
    """Its `analyse` is what arrays on the GPU get."""
    gpu = SimpleNamespace(analyse=analyse)
    cupy = MagicMock(asarray=lambda x: x.view(OnGpu), asnumpy=np.asarray)
    cupy.cuda.using_allocator().__exit__.return_value = False
    cupy.__spec__ = np.__spec__

    def by_device(videos, settings):
        run = gpu.analyse if isinstance(videos[0].features, OnGpu) else analyse
        return run([video._make(map(np.asarray, video)) for video in videos], settings)

    monkeypatch.setitem(sys.modules, "cupy", cupy)
    monkeypatch.setattr(analyser, "analyse", by_device)
    return gpu


def failing(*_):
    raise RuntimeError("CUSOLVER_STATUS_INTERNAL_ERROR")


def wrong(field, change):
    return lambda *given: [
        one._replace(**{field: change(getattr(one, field))}) for one in analyse(*given)
    ]


def test_the_cuda_source_passes_the_check_and_is_used(gpu, tmp_path, caplog):
    fused = partial(select_fused, kernel=build_kernels(tmp_path))
    gpu.analyse = MagicMock(wraps=partial(analyse, select=fused))
    assert Analyser(GPU)([QUERY])[0].keyframes[0] == 2
    assert (gpu.analyse.call_count, caplog.text) == (2, "")


@pytest.mark.parametrize(
    ("faulty", "cause"),
    [
        (failing, "CUSOLVER"),
        (wrong("entropy", lambda entropy: entropy * np.nan), "differ from NumPy's"),
        (wrong("keyframes", np.zeros_like), "differ from NumPy's"),
    ],
)
def test_kernels_that_fail_the_check_give_way_to_numpy_with_a_warning(gpu, faulty, cause, caplog):
    gpu.analyse = faulty
    checked = Analyser(GPU)
    assert cause in caplog.text
    [result] = checked([QUERY])
    assert result.keyframes[0] == 2
    assert 0 <= result.entropy <= 1


def test_a_later_failure_loses_no_query_and_warns_once(gpu, caplog):
    checked, gpu.analyse = Analyser(GPU), failing
    assert [checked([QUERY])[0].keyframes[0] for _ in range(2)] == [2, 2]
    assert caplog.text.count("CUSOLVER") == 1


def test_a_bad_query_is_not_blamed_on_the_gpu(gpu, caplog):
    with pytest.raises(ValueError, match="expected"):
        Analyser(GPU)([QUERY._replace(feature=np.ones(5, np.float32))])
    assert not caplog.text


@pytest.mark.cuda
def test_a_real_gpu_passes_the_check(caplog):
    assert Analyser(Device.choose("cuda"))([QUERY])[0].keyframes[0] == 2
    assert not caplog.text
