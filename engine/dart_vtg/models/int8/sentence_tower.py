"""EmbeddingGemma 2's text model as an ONNX graph, for one text of any length up to a limit."""

from typing import Any

import numpy as np

from dart_vtg.models.int8.graph import INPUT, Affine, Graph
from dart_vtg.models.int8.towers import Weights


def sentence_tower(config: dict[str, Any], most_tokens: int, graph: Graph, stored: Weights) -> str:
    """From the embeddings of a text's tokens to the mean of their states."""
    width = config["hidden_size"]

    def weights(name: str) -> Any:
        return stored(f"language_model.{name}").astype(np.float32)

    def linear(tokens: str, *matrices: Any) -> str:
        weight = np.concatenate(matrices)
        return graph.linear(tokens, Affine(weight, np.zeros_like(weight[:, 0])), by_token=True)

    def norm(tokens: str, scale: Any) -> str:
        return graph("RMSNormalization", tokens, scale, epsilon=config["rms_norm_eps"])

    def by_head(tokens: str, scale: Any) -> str:
        apart = graph("Reshape", tokens, np.array([0, 0, -1, len(scale)]))
        return graph("Transpose", norm(apart, scale), perm=[0, 2, 1, 3])

    def gated(gate: str, values: str) -> str:
        return graph("Mul", graph("Gelu", gate, approximate="tanh"), values)

    tokens = embedded = graph("Mul", INPUT, np.float32(width**0.5))
    count = graph("Shape", INPUT, start=1, end=2)
    places = graph("Slice", np.arange(most_tokens)[None], np.array([0]), count, np.array([1]))
    kinds, rotations = config["layer_types"], {}
    projections = np.split(
        weights("ple.per_layer_model_projection.weight") / width**0.5, len(kinds)
    )

    for number, kind in enumerate(kinds):

        def part(name: str, number: int = number) -> Any:
            return weights(f"layers.{number}.{name}.weight")

        # Attention
        matrices = [part(f"self_attn.{letter}_proj") for letter in "qkv"]
        scales = [part(f"self_attn.{letter}_norm") for letter in "qk"]
        joined = linear(norm(tokens, part("input_layernorm")), *matrices)
        apart = graph("Split", joined, np.array(list(map(len, matrices))), outputs=3, axis=-1)
        *turning, values = map(by_head, apart, [*scales, np.ones_like(scales[0])])
        if kind not in rotations:
            base, size = config["rope_parameters"][kind]["rope_theta"], len(scales[0])
            angles = np.outer(np.arange(most_tokens), base ** -(np.arange(0, size, 2) / size))
            rotations[kind] = [graph("Identity", f(angles).astype("f4")) for f in (np.cos, np.sin)]
        turned = [graph("RotaryEmbedding", one, *rotations[kind], places) for one in turning]
        mixed = graph(
            "Transpose", graph("Attention", *turned, values, scale=1.0), perm=[0, 2, 1, 3]
        )
        mixed = linear(graph("Reshape", mixed, np.array([0, 0, -1])), part("self_attn.o_proj"))
        tokens = graph("Add", tokens, norm(mixed, part("post_attention_layernorm")))

        # The feed-forward block
        normal = norm(tokens, part("pre_feedforward_layernorm"))
        both = linear(normal, part("mlp.gate_proj"), part("mlp.up_proj"))
        hidden = gated(*graph("Split", both, outputs=2, num_outputs=2, axis=-1))
        fed = linear(hidden, part("mlp.down_proj"))
        tokens = graph("Add", tokens, norm(fed, part("post_feedforward_layernorm")))

        # The layer's own view of the embeddings
        own = norm(
            linear(embedded, projections[number]), weights("ple.per_layer_projection_norm.weight")
        )
        hidden = gated(linear(tokens, part("ple_block.per_layer_input_gate")), own)
        fed = linear(hidden, part("ple_block.per_layer_projection"))
        tokens = graph("Add", tokens, norm(fed, part("ple_block.post_per_layer_input_norm")))
        tokens = graph("Mul", tokens, weights(f"layers.{number}.layer_scalar"))

    mean = graph("ReduceMean", norm(tokens, weights("norm.weight")), np.array([1]), keepdims=0)
    return graph("MatMul", mean, weights("embedding_projection.weight").T)
