"""Whether a model fits a card, from configurations alone: the folders hold no weights."""

import pytest

from dart_vtg import Settings
from dart_vtg.errors import SettingsError
from dart_vtg.judges.backends import loading
from dart_vtg.models.loading import Loader
from dart_vtg.models.presets import GIB, Hardware
from tests.support import qwen3_vl
from tests.support.llava_replica import config_and_processor

L4_GIB = 22.5  # the smallest of the cards that are sold as 24 GB


@pytest.fixture
def start(tiny_clip, tmp_path, monkeypatch):
    """Gives the options with which vLLM would start."""
    monkeypatch.setattr(loading, "VllmEngine", lambda *arguments: arguments[-1])

    def start(parts, gibibytes, **options):
        for part in parts:
            part.save_pretrained(tmp_path)
        options |= {"backend": "vllm", "device": "cpu", "dtype": "bfloat16"}
        loader = Loader(Settings(model=str(tmp_path), encoder=tiny_clip, **options))
        loader.hardware = Hardware(int(gibibytes * GIB), True)
        return loading.BackendLoader(loader).load(None)

    return start


def test_llava_fits_a_24_gb_card_and_is_refused_on_one_of_16(start):
    llava = config_and_processor()
    assert start(llava, L4_GIB)["gpu_memory_utilization"] == pytest.approx(0.9 - 3 / L4_GIB)
    with pytest.raises(SettingsError, match=r"needs about 16\.5 GiB.* leaves 11\.4"):
        start(llava, 16)


@pytest.mark.parametrize(
    "options", [{"tensor_parallel": 2}, {"vllm_options": {"quantization": "fp8"}}]
)
def test_a_split_or_quantised_model_is_not_refused_for_its_whole_size(start, options):
    assert start(config_and_processor(), 16, **options)


def test_timelens_fits_a_24_gb_card_with_room_for_its_longest_prompts(start):
    config, processor = qwen3_vl.config_and_processor(qwen3_vl.REAL_4B)
    share = start((config, processor), L4_GIB, preset="timelens")["gpu_memory_utilization"]
    text, weight_bytes = config.text_config, 2 * 4.44e9
    token_bytes = 2 * 2 * text.num_hidden_layers * text.num_key_value_heads * text.head_dim
    assert share * L4_GIB * GIB - weight_bytes > 3 * 17408 * token_bytes
    with pytest.raises(SettingsError, match=r"needs about 10\.7 GiB"):
        start((config, processor), 12, preset="timelens")
