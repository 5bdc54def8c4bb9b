import re
from pathlib import Path

import pytest

from dart_vtg import Settings
from dart_vtg.errors import SettingsError
from dart_vtg.models.presets import GIB, Hardware, choose, vllm_memory_fraction
from dart_vtg.settings import flag


def test_options_override_variables_which_override_the_file(tmp_path, monkeypatch):
    config = tmp_path / "dart.toml"
    config.write_text('\ufefftop-k = 2\r\nSample_FPS = 1\r\ncache_size = "5MB"\r\n', "utf-8")
    monkeypatch.setenv("DART_VTG_TOP_K", "3")
    monkeypatch.setenv("DART_VTG_SAMPLE_FPS", "2")
    monkeypatch.setenv("DART_VTG_VLLM_OPTIONS", '{"seed": 1}')
    settings = Settings.load(config, top_k=4).changed(method="paper")
    assert (settings.top_k, settings.sample_fps, settings.cache_size) == (4, 2, 5_000_000)
    assert (settings.vllm_options, settings.method) == ({"seed": 1}, "paper")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"topk": 1}, "--topk is not an option; did you mean top_k"),
        ({"top_k": 0}, "--top-k cannot be 0: .* greater than or equal to 1"),
        ({"method": "best"}, "--method cannot be 'best': .*'refined', 'paper' or 'similarity'"),
        ({"sample_fps": "nan"}, "--sample-fps cannot be 'nan'"),
        ({"cache_size": "lots"}, "--cache-size cannot be 'lots'"),
        ({"vllm_options": "[1]"}, "--vllm-options cannot be"),
        ({"from_seconds": "1:99"}, "--from cannot be '1:99': write seconds, M:SS or H:MM:SS"),
        ({"from_seconds": "1:00", "to_seconds": 30}, r"--to \(30 s\) must be later than --from"),
        ({"min_score": 30}, "--min-score cannot be 30"),
        ({"backend": "openai"}, "needs --base-url"),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(SettingsError, match=message):
        Settings.load(**options)


def test_an_unknown_variable_or_key_is_named_with_where_it_stands(tmp_path, monkeypatch):
    (tmp_path / "dart.toml").write_text("colour = 1")
    with pytest.raises(SettingsError, match=r'"colour" in .*dart.toml is not an option'):
        Settings.load(tmp_path / "dart.toml")
    monkeypatch.setenv("DART_VTG_TOPK", "1")
    with pytest.raises(SettingsError, match="DART_VTG_TOPK is not an option"):
        Settings.load()


def test_weights_that_release_0_2_fitted_open_and_name_what_is_retired(tmp_path, caplog):
    (config := tmp_path / "fit.toml").write_text("edge_bonus = 2\nregion_weight = 1\n")
    assert Settings.load(config).region_weight == 1
    assert caplog.messages == [f'"edge_bonus" in {config} no longer has any effect']


def test_every_option_is_documented():
    pages = "".join(page.read_text() for page in Path(__file__).parents[2].glob("docs/*.md"))
    assert set(map(flag, Settings.model_fields)) <= set(re.findall(r"`(--[\w-]+)", pages))


@pytest.mark.parametrize(
    ("gibibytes", "has_vllm", "options", "expected"),
    [
        (0, True, {}, ("small", "transformers")),
        (80, False, {}, ("small", "transformers")),
        (15, True, {}, ("small", "vllm")),
        (15, True, {"tensor_parallel": 2}, ("llava", "vllm")),
        (22.3, True, {}, ("llava", "vllm")),  # what a card sold as 24 GB reports
        (80, True, {"gpu_memory_fraction": 0.1}, ("small", "vllm")),
        (0, False, {"preset": "paper"}, ("paper", "transformers")),
    ],
)
def test_presets_follow_the_hardware(gibibytes, has_vllm, options, expected):
    choice = choose(Settings(**options), Hardware(gibibytes * GIB, has_vllm))
    assert (choice.preset, choice.backend) == expected


def test_the_memory_fraction_covers_the_whole_engine():
    settings = Settings(gpu_memory_fraction=0.5)
    assert vllm_memory_fraction(settings, Hardware(80 * GIB, True)) * 80 == pytest.approx(37)
    with pytest.raises(SettingsError, match="--gpu-memory-fraction"):
        vllm_memory_fraction(settings, Hardware(6 * GIB, True))
