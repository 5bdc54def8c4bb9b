"""From configurations alone: the folders hold no weights."""

from contextlib import closing

import pytest

from dart_vtg import Grounder
from tests.support import llava_replica, qwen3_vl

_MODELS = {
    "LLaVA-1.6-7B": lambda: llava_replica.config_and_processor(),
    "a narrow LLaVA": lambda: llava_replica.config_and_processor(llava_replica.NARROW),
    "a narrow Qwen3-VL": qwen3_vl.config_and_processor,
}


@pytest.mark.parametrize(
    ("model", "options", "is_consulted"),
    [
        ("LLaVA-1.6-7B", {}, True),
        ("LLaVA-1.6-7B", {"model_weight": 0}, False),
        ("LLaVA-1.6-7B", {"method": "similarity"}, False),
        ("LLaVA-1.6-7B", {"every": True}, False),
        ("a narrow Qwen3-VL", {}, True),
        ("a narrow Qwen3-VL", {"every": True}, True),
        ("a narrow LLaVA", {}, False),
        ("a narrow LLaVA", {"model_weight": 0.01}, True),
    ],
)
def test_trust_goes_by_what_a_folder_holds(tiny_clip, tmp_path, model, options, is_consulted):
    _MODELS[model]()[0].save_pretrained(tmp_path)
    with closing(Grounder(model=str(tmp_path), encoder=tiny_clip, **options)) as grounder:
        line = str(grounder.describe())
    assert (f"consulting {tmp_path}" if is_consulted else "no language model is consulted") in line


def test_whoever_names_a_weak_model_hears_once_how_to_run_it(tiny_llava, tiny_clip, clip, caplog):
    with Grounder(model=tiny_llava, encoder=tiny_clip) as grounder:
        grounder.ground_many([(clip, "a cat"), (clip, "a dog")])
    assert caplog.text.count("too small to be trusted") == 1
