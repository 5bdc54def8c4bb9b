import pytest


@pytest.fixture(scope="session")
def tiny_qwen3(tmp_path_factory):
    from tests.support.qwen3_vl import save_tiny_qwen3

    return save_tiny_qwen3(tmp_path_factory.mktemp("qwen3"))
