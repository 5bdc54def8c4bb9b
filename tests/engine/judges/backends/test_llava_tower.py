import shutil
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file
from transformers import LlavaNextForConditionalGeneration

from dart_vtg.errors import ModelError
from dart_vtg.judges.backends.chat import Chat
from dart_vtg.judges.backends.llava_tower import LlavaTower
from dart_vtg.models.checkpoint import Checkpoint
from dart_vtg.models.device import Device
from tests.support.model_requests import noise_frame


def embed(folder, pooling):
    checkpoint = Checkpoint.find(str(folder))
    chat = Chat.load(checkpoint, pooling)
    pixels = noise_frame(chat, 0).pixels
    [tokens] = LlavaTower.load(checkpoint, chat, Device.choose("cpu", "float32"))([pixels])
    assert len(tokens) == len(chat.frame_token_ids(pixels.shape))
    return tokens


def resave(source, folder, rename):
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("*.safetensors*"))
    tensors = {k: v for f in Path(source).glob("*.safetensors") for k, v in load_file(f).items()}
    save_file(
        {new: v for k, v in tensors.items() if (new := rename(k))}, folder / "model.safetensors"
    )
    return folder


def test_unpooled_frame_is_llavas_own_overview_tile_and_newline(tiny_llava):
    model = LlavaNextForConditionalGeneration.from_pretrained(tiny_llava, dtype="float32")
    chat = Chat.load(Checkpoint.find(tiny_llava), 1)
    inputs = chat.processor.image_processor(noise_frame(chat, 0).pixels, return_tensors="pt")
    [own] = model.get_image_features(**inputs).pooler_output
    expected = torch.cat([own[:16], own[-1:]])
    torch.testing.assert_close(embed(tiny_llava, 1), expected, atol=1e-3, rtol=0)


def test_pooling_averages_squares_of_two_by_two(tiny_llava):
    whole, pooled = embed(tiny_llava, 1), embed(tiny_llava, 2)
    torch.testing.assert_close(pooled[1], whole[[2, 3, 6, 7]].mean(dim=0))
    torch.testing.assert_close(pooled[-1], whole[-1])
    assert len(embed(tiny_llava, 3)) == 5


@pytest.mark.parametrize("prefix", ["", "model."])
@pytest.mark.parametrize("tower", ["vision_tower.", "vision_tower.vision_model."])
def test_every_key_layout_loads(tiny_llava, tmp_path, prefix, tower):
    def rename(name):
        plain = name.removeprefix("model.").replace("vision_model.", "")
        return prefix + plain.replace("vision_tower.", tower)

    folder = resave(tiny_llava, tmp_path / "model", rename)
    torch.testing.assert_close(embed(folder, 2), embed(tiny_llava, 2))


def test_a_missing_tensor_is_an_error_not_a_random_weight(tiny_llava, tmp_path):
    folder = resave(tiny_llava, tmp_path / "model", lambda name: "newline" not in name and name)
    with pytest.raises(ModelError, match="cannot be loaded"):
        embed(folder, 2)
