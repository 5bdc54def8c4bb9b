"""Qwen3-VL, which is also TimeLens2's architecture, built with no download."""

import json

import torch
import transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from dart_vtg.judges.native_video.spans import QUESTION

# What the real template does with one turn of a user's.
TEMPLATE = (
    "{% for message in messages %}<|im_start|>user\n{% for part in message.content %}"
    "{% if part.type == 'text' %}{{ part.text }}"
    "{% else %}<|vision_start|><|{{ part.type }}_pad|><|vision_end|>{% endif %}"
    "{% endfor %}<|im_end|>\n{% endfor %}<|im_start|>assistant\n"
)
_MARKS = ["im_start", "im_end", "vision_start", "vision_end", "image_pad", "video_pad"]
_SIZES = ["hidden_size", "intermediate_size", "num_hidden_layers", "num_attention_heads"]

TINY = (
    {"depth": 2, "hidden_size": 64, "intermediate_size": 64, "num_heads": 2}
    | {"deepstack_visual_indexes": [0]},
    dict(zip(_SIZES, (128, 128, 2, 2), strict=True))
    | {"num_key_value_heads": 1, "vocab_size": 512},
)
# From the configuration that TimeLens2-4B was trained with.
REAL_4B = (
    {"depth": 24, "hidden_size": 1024, "intermediate_size": 4096}
    | {"deepstack_visual_indexes": [5, 11, 17]},
    dict(zip(_SIZES, (2560, 9728, 36, 32), strict=True))
    | {"num_key_value_heads": 8, "vocab_size": 151936},
)


def _tokenizer():
    """Qwen's own rules of splitting, with a small vocabulary."""
    learner = Tokenizer(models.BPE())
    learner.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = trainers.BpeTrainer(
        vocab_size=480, initial_alphabet=pre_tokenizers.ByteLevel.alphabet(), show_progress=False
    )
    learner.train_from_iterator([QUESTION, "<0.2 seconds>"], trainer)
    learnt = json.loads(learner.to_str())["model"]
    return hf.Qwen2Tokenizer(
        vocab=learnt["vocab"],
        merges=list(map(tuple, learnt["merges"])),
        eos_token="<|im_end|>",
        extra_special_tokens=[f"<|{mark}|>" for mark in _MARKS],
    )


def config_and_processor(sizes=TINY):
    tokenizer, (vision, text) = _tokenizer(), sizes
    ids = {mark: tokenizer.convert_tokens_to_ids(f"<|{mark}|>") for mark in _MARKS}
    rope = {"rope_type": "default", "rope_theta": 5e6}
    rope |= {"mrope_section": [24, 20, 20], "mrope_interleaved": True}
    config = hf.Qwen3VLConfig(
        architectures=["Qwen3VLForConditionalGeneration"],
        vision_config=vision | {"out_hidden_size": text["hidden_size"], "initializer_range": 0.1},
        # Weights this large make answers depend clearly on the prompt.
        text_config=text
        | {"rope_parameters": rope, "eos_token_id": ids["im_end"], "initializer_range": 0.1},
        image_token_id=ids["image_pad"],
        video_token_id=ids["video_pad"],
        vision_start_token_id=ids["vision_start"],
        vision_end_token_id=ids["vision_end"],
        tie_word_embeddings=True,
    )
    # vLLM normalises video by these too.
    norm = dict.fromkeys(["image_mean", "image_std"], (0.5, 0.5, 0.5))
    size = {"shortest_edge": 256**2, "longest_edge": 4096**2}
    images = hf.Qwen2VLImageProcessor(patch_size=16, size=size, **norm)
    videos = hf.Qwen3VLVideoProcessor(size={"shortest_edge": 4096, "longest_edge": 25165824})
    return config, hf.Qwen3VLProcessor(images, tokenizer, videos, chat_template=TEMPLATE)


def save_tiny_qwen3(folder):
    config, processor = config_and_processor()
    torch.manual_seed(0)
    hf.Qwen3VLForConditionalGeneration(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
