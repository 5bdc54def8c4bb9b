"""Builds an ONNX graph whose linear layers are exact, or in int8 with their outliers smoothed."""

from typing import Any, NamedTuple

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from dart_vtg.models.encoder import Features

INPUT = "tokens"
_EPSILON = 1e-6
# How much of a channel's range moves from its inputs into its weights, as in SmoothQuant.
_SMOOTHING = 0.6
_LEVELS = 127


class Affine(NamedTuple):
    weight: Features  # of a linear layer (outputs, inputs), or of a normalisation (inputs,)
    bias: Features


class Graph:
    """Without `seen` it is exact, and also gives the inputs of each layer that could be in int8.

    `seen` holds those inputs for some samples, in the same order: (tokens, channels) each.
    """

    def __init__(self, seen: list[Features] | None = None) -> None:
        self._seen = iter(seen) if seen else None
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._watched: list[str] = []

    def __call__(self, operation: str, *inputs: Any, outputs: int = 1, **attributes: Any) -> Any:
        """Adds a node. An input is the name of a value, or a constant."""
        domain, _, kind = operation.rpartition(".")
        given = [one if isinstance(one, str) else self._constant(one) for one in inputs]
        names = [f"{kind}_{len(self._nodes)}_{number}" for number in range(outputs)]
        self._nodes.append(helper.make_node(kind, given, names, domain=domain, **attributes))
        return names if outputs > 1 else names[0]

    def normalised(self, tokens: str, norm: Affine | None) -> str:
        return self("LayerNormalization", tokens, *norm, epsilon=_EPSILON) if norm else tokens

    def exact(self, tokens: str, layer: Affine, norm: Affine | None = None) -> str:
        return self(
            "Add", self("MatMul", self.normalised(tokens, norm), layer.weight.T), layer.bias
        )

    def linear(
        self, tokens: str, layer: Affine, norm: Affine | None = None, by_token: bool = False
    ) -> str:
        """`by_token` scales each token on its own, for layers where a few dwarf the rest."""
        if not self._seen:
            self._watched.append(self.normalised(tokens, norm))
            return self.exact(self._watched[-1], layer)
        seen = next(self._seen)
        mean = seen.mean(axis=0)
        centre = mean * bool(norm)  # a normalisation can subtract it at no cost
        scales = _channel_scales(seen - centre, layer.weight, by_token)
        weights, steps = _rounded(layer.weight * scales)
        # The bias takes up the mean error of rounding.
        bias = layer.bias + layer.weight @ mean - steps * (weights @ ((mean - centre) / scales))
        weights = weights.T.astype(np.int8)
        if norm:
            smooth = Affine(norm.weight / scales, (norm.bias - centre) / scales)
            tokens = self.normalised(tokens, smooth)
        else:
            tokens = self("Mul", tokens, 1 / scales)
        if not by_token:
            return self("com.microsoft.DynamicQuantizeMatMul", tokens, weights, steps, "", bias)
        peaks = self("ReduceMax", self("Abs", tokens), np.array([-1]))
        step, zero = np.float32(1 / _LEVELS), np.uint8(128)
        integers = self("QuantizeLinear", self("Div", tokens, peaks), step, zero)
        product = self("com.microsoft.MatMulIntegerToFloat", integers, weights, step, steps, zero)
        return self("Add", self("Mul", product, peaks), bias)

    def serialised(self, output: str, input_shape: tuple[int | None, ...]) -> bytes:
        def value(name: str, shape: tuple[int | None, ...] | None = None) -> Any:
            return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)

        outputs = list(map(value, [output, *self._watched]))
        graph = helper.make_graph(self._nodes, "tower", [value(INPUT, input_shape)], outputs)
        versions = [helper.make_opsetid("", 23), helper.make_opsetid("com.microsoft", 1)]
        model = helper.make_model(graph, ir_version=10, opset_imports=versions)
        while self._constants:  # one at a time, or the weights would be held three times over
            model.graph.initializer.append(self._constants.pop())
        return model.SerializeToString()

    def _constant(self, value: Any) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(np.asarray(value), name))
        return name


def _channel_scales(seen: Features, weight: Features, by_token: bool) -> Features:
    sizes = np.abs(seen)
    ranges = (sizes / sizes.max(axis=1, keepdims=True) if by_token else sizes).max(axis=0)
    # A channel that the samples left quiet may be as loud as any other in real footage.
    ranges = ranges.clip(max(np.median(ranges), _EPSILON))
    return ranges**_SMOOTHING / np.abs(weight).max(axis=0).clip(1e-5) ** (1 - _SMOOTHING)


def _rounded(weight: Features) -> tuple[Features, Features]:
    """Whole numbers, and each row's step.

    AVX2 adds each two neighbouring products in 16 bits. They cannot overflow if the sum of their
    weights fits a byte too, which costs less precision than the usual remedy of 7-bit weights.
    """
    pairs = weight[:, ::2] + weight[:, 1::2]
    steps = np.maximum(np.abs(weight).max(axis=1), np.abs(pairs).max(axis=1)).clip(1e-12) / _LEVELS
    return np.rint(weight / steps[:, None]), steps
