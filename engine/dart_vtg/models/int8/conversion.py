"""Converts a checkpoint's towers and tokenizer, from nothing but its own files."""

import json
from collections.abc import Callable
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from safetensors import safe_open
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from dart_vtg.models.encoder import Features
from dart_vtg.models.int8.graph import INPUT, Graph
from dart_vtg.models.int8.session import session_of
from dart_vtg.models.int8.towers import Weights
from dart_vtg.video.messages import FrameSize, Pixels

# Outliers lie in the same channels whatever the input, so a few made-up samples find them.
SAMPLE_TEXTS = [
    "a cat",
    "a man opens the door and walks into the kitchen",
    "a photo of two red cars that stop at a crossing in the rain.",
    "xqzt vbnk",
    "ein hund läuft über die wiese",
    "someone pours water, then the crowd cheers as fireworks light up the sky over a harbour",
]
_SHAPE_COUNTS = [5, 40, 300] * 2


def sample_pictures(size: FrameSize) -> list[Pixels]:
    """Overlapping shapes of many sizes, which have the edges and flat areas of photographs."""
    random, pictures = np.random.default_rng(0), []
    for count in _SHAPE_COUNTS:
        corners = Image.fromarray(random.integers(0, 256, (3, 3, 3), np.uint8))
        picture = corners.resize((size.width, size.height), Image.Resampling.BICUBIC)
        pen = ImageDraw.Draw(picture)
        for number in range(count):
            middle = random.uniform(0, picture.size)
            reach = size.width * random.uniform(0.1, 0.6, 2) ** 3 + 1
            colour = (random.uniform(0, 255) + random.normal(0, 30, 3)).clip(0, 255).astype(int)
            draw = pen.ellipse if number % 2 else pen.rectangle
            draw([*(middle - reach), *(middle + reach)], tuple(colour))
        blur = ImageFilter.GaussianBlur(random.uniform(0, 1.5))
        pictures.append(np.asarray(picture.filter(blur)))
    return pictures


def int8_tower(
    build: Callable[[Graph, Weights], str], weights_path: Path, samples: list[Features]
) -> bytes:
    sizes = zip(*(sample.shape for sample in samples), strict=True)
    shape = tuple(own[0] if len(set(own)) == 1 else None for own in sizes)  # or of any size

    def built(graph: Graph) -> bytes:
        with safe_open(weights_path, "numpy") as file:
            return graph.serialised(build(graph, file.get_tensor), shape)

    exact = session_of(built(Graph()))
    runs = [exact.run(None, {INPUT: sample})[1:] for sample in samples]
    del exact
    return built(Graph([np.concatenate(own, axis=1)[0] for own in zip(*runs, strict=True)]))


def sentencepiece_model(tokenizer_path: Path) -> bytes:
    """Gemma's tokenizer.json, which takes a second to read, in a form that takes none."""
    tokenizer = json.loads(tokenizer_path.read_bytes())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    if "<0x09>" not in vocabulary:  # it was written as the character
        vocabulary["<0x09>"] = vocabulary.pop("\t")
    model, piece = ModelProto(), ModelProto.SentencePiece
    model.trainer_spec.model_type, model.trainer_spec.byte_fallback = model.trainer_spec.BPE, True
    model.normalizer_spec.add_dummy_prefix = model.normalizer_spec.remove_extra_whitespaces = False
    # Special tokens are never read from a text.
    kinds = {
        added["content"]: piece.CONTROL if added["special"] else piece.USER_DEFINED
        for added in tokenizer["added_tokens"]
    }
    kinds |= {f"<0x{byte:02X}>": piece.BYTE for byte in range(256)} | {"<unk>": piece.UNKNOWN}
    ranks = {"".join(pair).replace(" ", ""): rank for rank, pair in enumerate(merges)}
    for text in sorted(vocabulary, key=vocabulary.get):
        model.pieces.add(piece=text, score=-ranks.get(text, 0), type=kinds.get(text, piece.NORMAL))
    return model.SerializeToString()
