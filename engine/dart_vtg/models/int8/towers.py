"""SigLIP's two towers as ONNX graphs, each for one picture or one text."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np

from dart_vtg.models.encoder import Features
from dart_vtg.models.int8.graph import INPUT, Affine, Graph
from dart_vtg.models.regions import region_masks

Weights: TypeAlias = Callable[[str], Features]  # by their names in the checkpoint

_LAYERS, _HEADS = 12, 12


def vision_tower(graph: Graph, weights: Weights) -> str:
    """From patches of pixels to the features of the whole frame and its regions."""

    def part(name: str) -> Affine:
        return _affine(weights, f"vision_model.{name}")

    kernel, bias = part("embeddings.patch_embedding")
    positions = weights("vision_model.embeddings.position_embedding.weight")
    patches = Affine(kernel.transpose(0, 2, 3, 1).reshape(len(kernel), -1), bias + positions)
    # Rounding the first layer would add as much error as rounding the other eleven.
    tokens = _layers(graph, weights, "vision_model", graph.exact(INPUT, patches), exact_layers=1)

    masks = region_masks(len(positions))
    masks, width = np.concatenate([np.ones_like(masks[:1]), masks]), len(kernel)
    weight, bias = (
        weights(f"vision_model.head.attention.in_proj_{name}") for name in Affine._fields
    )
    probe = weights("vision_model.head.probe") @ weight[:width].T + bias[:width]
    both = graph.linear(tokens, Affine(weight[width:], bias[width:]), part("post_layernorm"))
    pooled = _attention(graph, probe.repeat(len(masks), axis=1), *_split(graph, both, 2), masks)
    pooled = graph.exact(pooled, part("head.attention.out_proj"))
    hidden = _gelu(graph, graph.exact(pooled, part("head.mlp.fc1"), part("head.layernorm")))
    return graph("Add", pooled, graph.exact(hidden, part("head.mlp.fc2")))


def text_tower(graph: Graph, weights: Weights) -> str:
    """From the embeddings of a padded text's tokens to its feature."""
    tokens = graph("Add", INPUT, weights("text_model.embeddings.position_embedding.weight"))
    last = graph("Gather", _layers(graph, weights, "text_model", tokens), np.array([-1]), axis=1)
    head, norm = (_affine(weights, f"text_model.{name}") for name in ("head", "final_layer_norm"))
    return graph.exact(last, head, norm)


def _layers(graph: Graph, weights: Weights, tower: str, tokens: str, exact_layers: int = 0) -> str:
    for number in range(_LAYERS):

        def part(name: str, number: int = number) -> Affine:
            return _affine(weights, f"{tower}.encoder.layers.{number}.{name}")

        is_exact = number < exact_layers
        linear = graph.exact if is_exact else graph.linear
        projections = (part(f"self_attn.{letter}_proj") for letter in "qkv")
        joined = Affine(*map(np.concatenate, zip(*projections, strict=True)))
        attended = _attention(graph, *_split(graph, linear(tokens, joined, part("layer_norm1")), 3))
        tokens = graph("Add", tokens, linear(attended, part("self_attn.out_proj")))
        hidden = _gelu(graph, linear(tokens, part("mlp.fc1"), part("layer_norm2")))
        options = {} if is_exact else {"by_token": True}
        tokens = graph("Add", tokens, linear(hidden, part("mlp.fc2"), None, **options))
    return tokens


def _affine(weights: Weights, name: str) -> Affine:
    return Affine(weights(f"{name}.weight"), weights(f"{name}.bias"))


def _attention(graph: Graph, *inputs: object) -> str:
    return graph("Attention", *inputs, q_num_heads=_HEADS, kv_num_heads=_HEADS)


def _split(graph: Graph, tokens: str, count: int) -> list[str]:
    return graph("Split", tokens, outputs=count, num_outputs=count, axis=-1)


def _gelu(graph: Graph, tokens: str) -> str:
    return graph("Gelu", tokens, approximate="tanh")
