"""DINOv2 as an ONNX graph with 8-bit matrix products, built from the published weights."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from onnx import TensorProto, helper, numpy_helper

from casekin.arrays import Array, Arrays, Floats

PATCH = 14
HEAD_WIDTH = 64
EPSILON = 1e-6
MEAN = np.array([0.485, 0.456, 0.406])
DEVIATION = np.array([0.229, 0.224, 0.225])


class _Graph:
    def __init__(self) -> None:
        self.nodes: list[Any] = []
        self.constants: list[Any] = []

    def constant(self, value: Array) -> str:
        name = f"constant{len(self.constants)}"
        value = value.astype(np.float32) if value.dtype.kind == "f" else value
        self.constants.append(numpy_helper.from_array(value, name))
        return name

    def add(self, operator: str, *inputs: str | Array, output: str = "", **attributes: Any) -> str:
        domain, _, operator = operator.rpartition(".")
        output = output or f"{operator}{len(self.nodes)}"
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(operator, names, [output], domain=domain, **attributes))
        return output

    def linear(self, tokens: str, weight: Floats, bias: Floats) -> str:
        scale = np.maximum(np.abs(weight).max(axis=1), 1e-12) / 127
        codes = np.rint(weight.T / scale).astype(np.int8)
        return self.add("com.microsoft.DynamicQuantizeMatMul", tokens, codes, scale, "", bias)


def build_graph(weights: Arrays, *, side: int, layers: Sequence[int]) -> bytes:
    graph = _Graph()

    def pair(name: str) -> tuple[Floats, Floats]:
        return weights[f"{name}.weight"], weights[f"{name}.bias"]

    def norm(tokens: str, name: str, output: str = "") -> str:
        return graph.add("LayerNormalization", tokens, *pair(name), epsilon=EPSILON, output=output)

    grid = side // PATCH
    kernel, bias = pair("embeddings.patch_embeddings.projection")
    width = len(bias)
    kernel = kernel.transpose(0, 2, 3, 1) / DEVIATION
    bias = bias - (kernel * MEAN).sum(axis=(1, 2, 3))
    positions = weights["embeddings.position_embeddings"][0]
    stored = round((len(positions) - 1) ** 0.5)
    resample = _bicubic(stored, grid)
    places = np.kron(resample, resample) @ positions[1:]
    tokens = graph.add("Cast", "patches", to=TensorProto.FLOAT)
    tokens = graph.add("MatMul", tokens, kernel.reshape(width, -1).T / 255)
    tokens = graph.add("Add", tokens, places + bias)
    tokens = graph.add("Concat", weights["embeddings.cls_token"] + positions[0], tokens, axis=1)
    for layer in range(1, max(layers) + 1):
        block = f"encoder.layer.{layer - 1}"
        normed = norm(tokens, f"{block}.norm1")
        parts = [
            graph.linear(normed, *pair(f"{block}.attention.attention.{part}"))
            for part in ("query", "key", "value")
        ]
        mixed = graph.add("com.microsoft.MultiHeadAttention", *parts, num_heads=width // HEAD_WIDTH)
        weight, bias = pair(f"{block}.attention.output.dense")
        gain = weights[f"{block}.layer_scale1.lambda1"]
        tokens = graph.add("Add", tokens, graph.linear(mixed, weight * gain[:, None], bias * gain))
        hidden = graph.linear(norm(tokens, f"{block}.norm2"), *pair(f"{block}.mlp.fc1"))
        hidden = graph.add("com.microsoft.Gelu", hidden)
        weight, bias = pair(f"{block}.mlp.fc2")
        gain = weights[f"{block}.layer_scale2.lambda1"]
        tokens = graph.add("Add", tokens, graph.linear(hidden, weight * gain[:, None], bias * gain))
        if layer in layers:
            norm(tokens, "layernorm", output=f"layer{layer}")
    value = helper.make_tensor_value_info
    inputs = [value("patches", TensorProto.UINT8, [1, grid**2, 3 * PATCH**2])]
    outputs = [value(f"layer{n}", TensorProto.FLOAT, [1, 1 + grid**2, width]) for n in layers]
    return helper.make_model(
        helper.make_graph(graph.nodes, "dinov2", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=8,
    ).SerializeToString()


def _bicubic(old: int, new: int) -> Floats:
    """The matrix that resamples a line by Keys' cubic with a = -0.75, as the model expects."""
    centres = (np.arange(new) + 0.5) * old / new - 0.5
    taps = np.floor(centres).astype(int)[:, None] + np.arange(-1, 3)
    gap = np.abs(taps - centres[:, None])
    near, far = (1.25 * gap - 2.25) * gap**2 + 1, -0.75 * (gap - 1) * (gap - 2) ** 2
    matrix = np.zeros((new, old))
    np.add.at(
        matrix, (np.arange(new)[:, None], taps.clip(0, old - 1)), np.where(gap <= 1, near, far)
    )
    return matrix
