"""Real architectures with random weights, built with no download."""

import json
import string
from dataclasses import astuple

import torch
import transformers as hf
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers

from dart_vtg.models.prompts import Prompts

IN_ORDER_TEMPLATE = (
    "User: {% for part in messages[0].content %}"
    "{{ part.text if part.type == 'text' else '<start><image><end>' }}{% endfor %} Assistant:"
)
TINY = {"hidden_size": 128, "intermediate_size": 128, "num_attention_heads": 2}


def small_tokenizer():
    """A few hundred tokens of SentencePiece's kind, learnt from our prompts."""
    tokenizer = Tokenizer(models.BPE(byte_fallback=True, unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Metaspace(prepend_scheme="first"), pre_tokenizers.Digits(True)]
    )
    trainer = trainers.BpeTrainer(
        special_tokens=["<unk>", "<s>", "</s>", "<image>", "<video>", "<start>", "<end>"],
        initial_alphabet=list(string.printable),
        show_progress=False,
    )
    tokenizer.train_from_iterator(astuple(Prompts()), trainer)
    state = json.loads(tokenizer.to_str())
    vocabulary = state["model"]["vocab"]
    vocabulary |= {f"<0x{byte:02X}>": len(vocabulary) + byte for byte in range(256)}
    tokenizer = Tokenizer.from_str(json.dumps(state))
    tokenizer.decoder = decoders.Sequence(
        [
            decoders.Replace("▁", " "),
            decoders.ByteFallback(),
            decoders.Fuse(),
            decoders.Strip(" ", 1),
        ]
    )
    tokenizer.post_processor = processors.TemplateProcessing("<s> $A", special_tokens=[("<s>", 1)])
    return hf.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<s>",
        eos_token="</s>",
        unk_token="<unk>",
        pad_token="<unk>",
        extra_special_tokens={"image_token": "<image>", "video_token": "<video>"},
    )


def save_tiny_clip(folder):
    tokenizer = small_tokenizer()
    layers = TINY | {"num_hidden_layers": 1}
    config = hf.CLIPConfig(
        text_config=layers | {"vocab_size": len(tokenizer), "bos_token_id": 1, "eos_token_id": 2},
        vision_config=layers | {"image_size": 32, "patch_size": 8},
        projection_dim=32,
    )
    images = hf.CLIPImageProcessor(size={"shortest_edge": 32}, crop_size=32)
    return _save(folder, hf.CLIPModel, config, hf.CLIPProcessor(images, tokenizer))


def save_tiny_qwen(folder):
    """A model that needs pixels, takes any frame size and has positions of its own kind."""
    tokenizer = small_tokenizer()
    ids = tokenizer.convert_tokens_to_ids
    config = hf.Qwen2VLConfig(
        text_config=TINY
        | {"num_hidden_layers": 1, "num_key_value_heads": 1, "vocab_size": len(tokenizer)}
        | {"bos_token_id": 1, "eos_token_id": 2}
        | {"rope_parameters": {"rope_type": "default", "mrope_section": [8, 12, 12]}},
        vision_config={"depth": 1, "embed_dim": 64, "hidden_size": 128, "num_heads": 2},
        image_token_id=ids("<image>"),
        video_token_id=ids("<video>"),
        vision_start_token_id=ids("<start>"),
        vision_end_token_id=ids("<end>"),
    )
    processor = hf.Qwen2VLProcessor(
        hf.Qwen2VLImageProcessor(size={"shortest_edge": 56**2, "longest_edge": 112**2}),
        tokenizer,
        hf.Qwen2VLVideoProcessor(),
        chat_template=IN_ORDER_TEMPLATE,
    )
    return _save(folder, hf.Qwen2VLForConditionalGeneration, config, processor)


def _save(folder, model_class, config, processor):
    torch.manual_seed(0)
    model_class(config).save_pretrained(folder)
    processor.save_pretrained(folder)
    return str(folder)
