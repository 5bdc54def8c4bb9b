"""Fixtures import what they need themselves: the GPU tests run where little is installed."""

import os

import pytest

pytest.register_assert_rewrite("tests.support")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # the tests' voice may load it before the engine does


def pytest_runtest_setup(item):
    if item.get_closest_marker("cuda"):
        import torch

        if not torch.cuda.is_available():
            pytest.skip("needs an NVIDIA GPU")


@pytest.fixture(scope="session", autouse=True)
def _private_settings(tmp_path_factory):
    """No test reads the developer's settings or writes to their cache."""
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name.startswith("DART_VTG_")]:
            patch.delenv(name)
        patch.setenv("DART_VTG_CACHE_DIR", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="session")
def tiny_llava(tmp_path_factory):
    from tests.support.llava_replica import NARROW, save_replica

    return save_replica(tmp_path_factory.mktemp("llava"), NARROW)


@pytest.fixture(scope="session")
def tiny_clip(tmp_path_factory):
    from tests.support.random_models import save_tiny_clip

    return save_tiny_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def tiny(tiny_llava, tiny_clip):
    """Options for the whole engine with models that take milliseconds."""
    return {
        "model": tiny_llava,
        "encoder": tiny_clip,
        "backend": "transformers",
        "dtype": "float32",
        "route": "adaptive",  # or a model this small is not consulted
        "found_threshold": -1,
        "min_level_drop": 1e-4,  # their curves are nearly flat
        "max_level_drop": 1e-3,
    }


@pytest.fixture(scope="session")
def unasked(tiny):
    """The same, with nothing that asks for the language model."""
    return {name: value for name, value in tiny.items() if name != "route"}


@pytest.fixture(scope="session")
def clip(tmp_path_factory):
    """Coffee until 3 s, a cat until 5 s, a rocket until 9 s."""
    from dart_vtg.sample_clip import write_clip

    scenes = [("coffee", 3), ("chelsea", 2), ("rocket", 4)]
    return write_clip(tmp_path_factory.mktemp("clips") / "clip.mp4", scenes)
