"""DINOv2-S as an ONNX graph with 8-bit weights, built from the publisher's tensors."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any

import cv2
import numpy as np
from onnx import TensorProto, helper, numpy_helper

from fgar.core.arrays import FloatArray
from fgar.descriptors.appearance.weights import PATCH_SIDE, TOKEN_SIZE

LAYER_COUNT, _HEAD_COUNT = 12, 6
_RUNTIME_DOMAIN = "com.microsoft"  # the domain of ONNX Runtime's own operators
# Without VNNI, x86 adds pairs of products in 16 bits, which larger weights would overflow.
_MAX_WEIGHT = 64

Tensors = Mapping[str, FloatArray]


def build_graph(tensors: Tensors, patches_per_side: int) -> bytes:
    """Return the serialised graph that maps "patches" to all tokens.

    The input has shape (1, n_tokens, 3 · 14²), with zeros for the class token.
    """
    graph = _GraphBuilder(tensors)
    tokens = graph.add_embedding("patches", patches_per_side)
    for layer in range(LAYER_COUNT):
        tokens = graph.add_block(tokens, f"encoder.layer.{layer}")
    gains, shifts = graph.get_parameters("layernorm")
    tokens = graph.add_node("LayerNormalization", tokens, gains, shifts, epsilon=1e-6)
    inputs, outputs = (
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, 1 + patches_per_side**2, size])]
        for name, size in (("patches", 3 * PATCH_SIDE**2), (tokens, TOKEN_SIZE))
    )
    onnx_graph = helper.make_graph(graph.nodes, "dinov2", inputs, outputs, graph.constants)
    domains = [helper.make_opsetid("", 17), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
    return helper.make_model(onnx_graph, opset_imports=domains, ir_version=8).SerializeToString()


class _GraphBuilder:
    """Each `add_*` method adds nodes, and returns the name of their output."""

    def __init__(self, tensors: Tensors) -> None:
        self._tensors = tensors
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def add_node(self, operator: str, *inputs: str | np.ndarray, **attributes: Any) -> str:
        names = [value if isinstance(value, str) else self._add_constant(value) for value in inputs]
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, names, [output], **attributes))
        return output

    def get_parameters(self, name: str) -> tuple[FloatArray, FloatArray]:
        return self._tensors[f"{name}.weight"], self._tensors[f"{name}.bias"]

    def add_embedding(self, patches: str, patches_per_side: int) -> str:
        matrix, bias = self.get_parameters("embeddings.patch_embeddings.projection")
        positions = self._tensors["embeddings.position_embeddings"][0]
        planes = positions[1:].T.reshape(TOKEN_SIZE, math.isqrt(len(positions)), -1).copy()
        size = patches_per_side, patches_per_side
        resized = [cv2.resize(plane, size, interpolation=cv2.INTER_CUBIC) for plane in planes]
        class_token = positions[0] + self._tensors["embeddings.cls_token"][0]
        offsets = np.vstack([class_token, np.reshape(resized, (TOKEN_SIZE, -1)).T + bias])
        projected = self.add_node("MatMul", patches, matrix.reshape(TOKEN_SIZE, -1).T)
        return self.add_node("Add", projected, offsets)

    def add_block(self, tokens: str, name: str) -> str:
        qkv_names = [f"{name}.attention.attention.{role}" for role in ("query", "key", "value")]
        qkv_parameters = map(np.concatenate, zip(*map(self.get_parameters, qkv_names), strict=True))
        projected = self._add_normed_linear(tokens, f"{name}.norm1", *qkv_parameters)
        self.nodes.append(helper.make_node("Split", [projected], qkv_names, axis=2))
        attended = self.add_node(
            "MultiHeadAttention", *qkv_names, domain=_RUNTIME_DOMAIN, num_heads=_HEAD_COUNT
        )
        output_layer = f"{name}.attention.output.dense"
        tokens = self._add_residual(tokens, attended, output_layer, f"{name}.layer_scale1")
        hidden = self._add_normed_linear(
            tokens, f"{name}.norm2", *self.get_parameters(f"{name}.mlp.fc1")
        )
        hidden = self.add_node("Gelu", hidden, domain=_RUNTIME_DOMAIN)
        return self._add_residual(tokens, hidden, f"{name}.mlp.fc2", f"{name}.layer_scale2")

    def _add_normed_linear(
        self, tokens: str, norm: str, matrix: FloatArray, bias: FloatArray
    ) -> str:
        """Fold the layer norm's gains and shifts into the matrix, so inputs quantise evenly."""
        gains, shifts = self.get_parameters(norm)
        normalised = self.add_node("LayerNormalization", tokens, np.ones_like(gains), epsilon=1e-6)
        return self._add_linear(normalised, matrix * gains, bias + matrix @ shifts)

    def _add_residual(self, tokens: str, branch: str, layer: str, scale: str) -> str:
        (matrix, bias), gains = self.get_parameters(layer), self._tensors[f"{scale}.lambda1"]
        return self.add_node(
            "Add", tokens, self._add_linear(branch, matrix * gains[:, None], bias * gains)
        )

    def _add_linear(self, inputs: str, matrix: FloatArray, bias: FloatArray) -> str:
        """`matrix` is (n_outputs, n_inputs). Each output has its own scale.

        Rounding the inputs to 8 bits is chaotic: the last digit of a float, which differs between
        processors, moves the tokens by a tenth. A second product with the remainder gives 16 bits.
        """
        scales = np.abs(matrix).max(axis=1) / _MAX_WEIGHT + np.float32(1e-12)
        weights = self._add_constant(np.rint(matrix.T / scales).astype(np.int8))
        product = partial(self.add_node, "DynamicQuantizeMatMul", domain=_RUNTIME_DOMAIN)
        coarse = product(inputs, weights, scales, "", bias)
        quantised = [f"{inputs}.{part}" for part in ("values", "scale", "zero")]
        self.nodes.append(helper.make_node("DynamicQuantizeLinear", [inputs], quantised))
        remainder = self.add_node("Sub", inputs, self.add_node("DequantizeLinear", *quantised))
        return self.add_node("Add", coarse, product(remainder, weights, scales))

    def _add_constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, name := f"c{len(self.constants)}"))
        return name
