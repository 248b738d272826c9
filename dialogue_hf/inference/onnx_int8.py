"""`Int8Linear`'s arithmetic, written into an ONNX graph.

onnxruntime's own quantiser gives a whole batch one range, which a single outlier stretches for all.
"""

from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper

from .precision import WEIGHT_STEPS, whole_weights

CONSTANTS = {
    "int8.last_axis": np.array([-1]),
    "int8.per_step": np.array(1 / 255, np.float32),
    "int8.tiny": np.array(1e-12, np.float32),
    "int8.one": np.array(1, np.float32),
}


def _token_nodes(tokens: str) -> list[Any]:
    """Split a tensor into `.low + .step * .whole`, with a range for each token."""
    low, high, span, wide, step, above, steps, whole = (
        f"{tokens}.{part}" for part in ("low", "high", "span", "wide", "step", "above", "steps", "whole")
    )
    return [
        helper.make_node("ReduceMin", [tokens, "int8.last_axis"], [low]),
        helper.make_node("ReduceMax", [tokens, "int8.last_axis"], [high]),
        helper.make_node("Sub", [high, low], [span]),
        helper.make_node("Max", [span, "int8.tiny"], [wide]),
        helper.make_node("Mul", [wide, "int8.per_step"], [step]),
        helper.make_node("Sub", [tokens, low], [above]),
        helper.make_node("Div", [above, step], [steps]),
        helper.make_node("QuantizeLinear", [steps, "int8.one"], [whole]),
    ]


def _product_nodes(tokens: str, weight: str, output: str) -> list[Any]:
    whole, real, scaled, stepped, offset = (f"{output}.{n}" for n in ("int32", "real", "scaled", "stepped", "offset"))
    return [
        helper.make_node("MatMulInteger", [f"{tokens}.whole", f"{weight}.int8"], [whole]),
        helper.make_node("Cast", [whole], [real], to=onnx.TensorProto.FLOAT),
        helper.make_node("Mul", [real, f"{weight}.scales"], [scaled]),
        helper.make_node("Mul", [scaled, f"{tokens}.step"], [stepped]),
        helper.make_node("Mul", [f"{tokens}.low", f"{weight}.sums"], [offset]),
        helper.make_node("Add", [stepped, offset], [output]),
    ]


def quantise(path: Path) -> None:
    """Make the products of tokens and weights int8. An export may run without VNNI, so weights have 7 bits."""
    data, model = path.with_name(path.name + ".data"), onnx.load(path)
    graph, large = model.graph, data.exists()
    weights = {weight.name: weight for weight in graph.initializer if len(weight.dims) == 2}
    ranks = {value.name: len(value.type.tensor_type.shape.dim) for value in graph.value_info}
    nodes, split, added = [], set(), dict(CONSTANTS)
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in weights or ranks.get(node.input[0], 0) < 3:
            nodes.append(node)
            continue
        tokens, name = node.input
        whole, scales = whole_weights(torch.tensor(numpy_helper.to_array(weights[name])).T, WEIGHT_STEPS[False])
        parts = {"int8": whole.T, "scales": scales, "sums": whole.sum(1) * scales}
        added |= {f"{name}.{part}": values.numpy() for part, values in parts.items()}
        nodes += ([] if tokens in split else _token_nodes(tokens)) + _product_nodes(tokens, name, node.output[0])
        split.add(tokens)
    del graph.node[:]
    graph.node.extend(nodes)
    read = {name for node in nodes for name in node.input}
    for index in reversed(range(len(graph.initializer))):
        if graph.initializer[index].name not in read:
            del graph.initializer[index]
    graph.initializer.extend(numpy_helper.from_array(values, name) for name, values in added.items())
    data.unlink(missing_ok=True)
    onnx.save(model, path, save_as_external_data=large, location=data.name)
