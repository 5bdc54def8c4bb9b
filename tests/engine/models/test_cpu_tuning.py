from types import SimpleNamespace

import pytest
import torch
import transformers as hf
from transformers.models.smolvlm.modeling_smolvlm import SmolVLMVisionTransformer

from dart_vtg.models.cpu_tuning import tune_vision_tower
from tests.support.random_models import TINY


@pytest.mark.parametrize(
    "kind", [hf.SiglipVisionModel, hf.CLIPVisionModel, SmolVLMVisionTransformer]
)
@torch.inference_mode()
def test_a_tuned_tower_computes_what_the_plain_one_does(kind):
    """In float32, so that every CPU runs the private operations of the installed torch."""
    tower = kind(kind.config_class(**TINY, num_hidden_layers=1, image_size=32, patch_size=8)).eval()
    pixels = torch.randn(2, 3, 32, 32)
    expected = tower(pixels).last_hidden_state
    tune_vision_tower(tower, SimpleNamespace(is_bfloat16_cpu=True))
    with torch.profiler.profile() as profile:
        torch.testing.assert_close(tower(pixels).last_hidden_state, expected, atol=1e-4, rtol=0)
    used = {event.name for event in profile.events()}
    assert "mkldnn::_linear_pointwise" in used
    assert "aten::scaled_dot_product_attention" not in used or kind is hf.SiglipVisionModel
