"""llava-hf/llava-v1.6-mistral-7b-hf with random weights, built with no download.

It has the real vocabulary, template, tensor names, shards and float16 storage. To save one with the
real widths: `python -m tests.support.llava_replica FOLDER --layers 2`.
"""

import argparse
import json
import shutil
import tempfile
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

import torch
import transformers as hf
from safetensors.torch import save_file

# It moves every image in front of the text, and adds no BOS.
TEMPLATE = (
    "[INST] {% for part in messages[0].content if part.type == 'image' %}<image>\n{% endfor %}"
    "{% for part in messages[0].content if part.type == 'text' %}{{ part.text }}{% endfor %}"
    " [/INST]"
)
_TILINGS = [(1, 2), (2, 1), (2, 2), (3, 1), (1, 3)]
_SHARDS = 4
_LAYERS = "num_hidden_layers"
_STORED_NAMES = {
    "model.vision_tower.": "vision_tower.vision_model.",
    "model.language_model.": "language_model.model.",
    "lm_head.": "language_model.lm_head.",
    "model.": "",
}


class Sizes(NamedTuple):
    vision: dict
    text: dict

    def with_layers(self, count):
        """The tower keeps at least two, since its last is not used."""
        tower = min(max(count, 2), self.vision[_LAYERS])
        return Sizes(self.vision | {_LAYERS: tower}, self.text | {_LAYERS: count})


def _transformer(layers, width, inner_width, heads, **more):
    sizes = {_LAYERS: layers, "hidden_size": width, "intermediate_size": inner_width}
    return sizes | {"num_attention_heads": heads, **more}


REAL = Sizes(
    _transformer(24, 1024, 4096, 16, image_size=336),
    _transformer(32, 4096, 14336, 32, num_key_value_heads=8, max_position_embeddings=32768),
)
NARROW = Sizes(
    _transformer(3, 128, 128, 2, image_size=56),
    _transformer(2, 128, 128, 2, num_key_value_heads=1, max_position_embeddings=2048),
)


def sentencepiece_file():
    """Mistral's own copy, from its package mistral-common."""
    return Path(find_spec("mistral_common").origin).with_name("data") / "tokenizer.model.v1"


@cache
def mistral_tokenizer():
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(sentencepiece_file(), Path(folder, "tokenizer.model"))
        tokenizer = hf.LlamaTokenizer.from_pretrained(folder, add_bos_token=True)
    tokenizer.add_special_tokens({"extra_special_tokens": ["<image>"]})
    tokenizer.add_special_tokens({"pad_token": "<pad>"})
    return tokenizer


def config_and_processor(sizes=REAL, tokenizer=None):
    """All but the weights. `tokenizer` replaces Mistral's where mistral-common is not installed."""
    tokenizer, side = tokenizer or mistral_tokenizer(), sizes.vision["image_size"]
    tiles = [[side * down, side * across] for down, across in _TILINGS]
    config = hf.LlavaNextConfig(
        architectures=["LlavaNextForConditionalGeneration"],
        vision_config=hf.CLIPVisionConfig(patch_size=14, projection_dim=768, **sizes.vision),
        text_config=hf.MistralConfig(
            architectures=["MistralForCausalLM"],
            vocab_size=32064,
            sliding_window=None,
            rms_norm_eps=1e-5,
            rope_theta=1e6,
            dtype="bfloat16",  # as the real one says, though its weights are float16
            **sizes.text,
        ),
        image_token_index=tokenizer.convert_tokens_to_ids("<image>"),
        image_grid_pinpoints=tiles,
        dtype="float16",
    )
    images = hf.LlavaNextImageProcessor(
        size={"shortest_edge": side},
        crop_size={"height": side, "width": side},
        image_grid_pinpoints=tiles,
    )
    processor = hf.LlavaNextProcessor(
        images,
        tokenizer,
        patch_size=14,
        vision_feature_select_strategy="default",
        num_additional_image_tokens=1,
        chat_template=TEMPLATE,
    )
    return config, processor


def save_replica(folder, sizes):
    """Holds one shard at a time, so that the full depth needs no more memory than a shard."""
    config, processor = config_and_processor(sizes)
    config.save_pretrained(folder)
    processor.save_pretrained(folder)
    with torch.device("meta"):
        tensors = list(hf.LlavaNextForConditionalGeneration(config).state_dict().items())
    chance, files, size = torch.Generator().manual_seed(0), {}, 0
    for shard in range(_SHARDS):
        own = tensors[len(tensors) * shard // _SHARDS : len(tensors) * (shard + 1) // _SHARDS]
        weights = {_stored_name(name): _weight(name, like.shape, chance) for name, like in own}
        file = f"model-{shard + 1:05}-of-{_SHARDS:05}.safetensors"
        save_file(weights, Path(folder, file), {"format": "pt"})
        files |= dict.fromkeys(weights, file)
        size += sum(weight.nbytes for weight in weights.values())
    index = {"metadata": {"total_size": size}, "weight_map": files}
    Path(folder, "model.safetensors.index.json").write_text(json.dumps(index))
    return str(folder)


def _stored_name(name):
    prefix = next(prefix for prefix in _STORED_NAMES if name.startswith(prefix))
    return _STORED_NAMES[prefix] + name.removeprefix(prefix)


def _weight(name, shape, chance):
    if name.endswith(".bias"):
        return torch.zeros(shape, dtype=torch.float16)
    if "norm" in name:
        return torch.ones(shape, dtype=torch.float16)
    # Large enough at any width that answers depend clearly on the prompt.
    bound = 3 / (shape[1:] or shape).numel() ** 0.5
    return torch.empty(shape, dtype=torch.float16).uniform_(-bound, bound, generator=chance)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("--layers", type=int, default=2, help="32 is the full depth, of 15 GB")
    arguments = parser.parse_args()
    save_replica(arguments.folder, REAL.with_layers(arguments.layers))
