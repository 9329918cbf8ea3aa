"""Decides what becomes of the range of each tensor that a file had quantized.

Converters let a range stand for a Relu or a Clip, so it is a clamp after every operator. It is left
out only where the ranges before it prove that it cuts off no more than rounding does.
"""

import math
from collections.abc import Callable, Mapping

import numpy as np
import onnx
from onnx import helper

from dlq.core.fixed import NO_LIMITS, Array, Interval, within
from dlq.frontend.onnx.editing import Writer, attributes_of, constants_of
from dlq.frontend.onnx.reading import to_array

_MARK, _DOMAIN = "Range", "dlq"
_REORDERING = {"Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
# Each output value is one of the first input's values, or lies among them.
SELECTING = _REORDERING | {
    *("Slice", "Split", "Gather", "GatherND", "Expand", "Tile", "DepthToSpace", "SpaceToDepth"),
    *("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Resize", "Upsample", "Dropout"),
}
_KEEPING_RANGE = SELECTING | {"GlobalAveragePool", "ReduceMean", "Cast"}
_RISING: dict[str, Callable[[Array], Array]] = {
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": lambda x: (1 + np.tanh(x / 2)) / 2,
    "Tanh": np.tanh,
}


def mark_range(
    writer: Writer, value: str, span: Interval, bits: int, output: str, clamps: bool = True
) -> str:
    kind = helper.np_dtype_to_tensor_dtype(writer.dtype(0).dtype)
    limits = {"low": float(span[0]), "high": float(span[1]), "clamps": int(clamps), "type": kind}
    return writer.add(_MARK, value, output=output, domain=_DOMAIN, bits=bits, **limits)


def activation_bits(graph: onnx.GraphProto) -> int:
    """Of the marked tensor that has the most, or 0 if none is marked."""
    return max((attributes_of(n)["bits"] for n in graph.node if n.domain == _DOMAIN), default=0)


def _reach(node: onnx.NodeProto, reach_of: Callable[[str], Interval]) -> Interval:
    """What the node's output cannot lie outside."""
    kind, names = node.op_type, [*node.input, "", "", ""]
    parts = [reach_of(names[0])]
    if kind == "Concat":
        parts = list(map(reach_of, node.input))
    elif kind == "Pad":
        parts.append(reach_of(names[2]) if names[2] else (attributes_of(node).get("value", 0),) * 2)
    elif kind == "AveragePool":
        parts += [(0, 0)] if attributes_of(node).get("count_include_pad") else []
    elif kind in _RISING:
        parts = [tuple(_RISING[kind](np.array(parts[0])))]
    elif kind == "LeakyRelu" and (slope := attributes_of(node).get("alpha", 0.01)) > 0:
        parts = [tuple(np.where(np.less(parts[0], 0), slope, 1) * parts[0])]
    elif kind in ("Softmax", "HardSigmoid"):
        return 0, 1
    elif kind not in _KEEPING_RANGE:
        return NO_LIMITS
    return float(np.min(parts)), float(np.max(parts))


def settle_ranges(graph: onnx.GraphProto) -> dict[str, Interval]:
    """Replaces the marks with standard operators, and returns each marked tensor's range."""
    if not any(node.domain == _DOMAIN for node in graph.node):
        return {}
    writer, constants = Writer.within(graph), constants_of(graph)
    spans, reaches = dict[str, Interval](), dict[str, Interval]()
    inputs = {value.name for value in graph.input}

    def reach_of(name: str) -> Interval:
        if name in constants and (values := to_array(constants[name])).size:
            return float(values.min()), float(values.max())
        return reaches.get(name, NO_LIMITS)

    for node in graph.node:
        if node.domain != _DOMAIN:
            writer.nodes.append(node)
            reaches |= dict.fromkeys(node.output, _reach(node, reach_of))
            continue
        given, source, result = attributes_of(node), node.input[0], node.output[0]
        low, high = spans[result] = given["low"], given["high"]
        step, reach = (high - low) / (2 ** given["bits"] - 1), reach_of(source)
        writer.layer_name = node.name or result
        writer.dtype = helper.tensor_dtype_to_np_dtype(given["type"]).type
        if given["clamps"] and (reach[0] < low - 1.01 * step or reach[1] > high + 1.01 * step):
            writer.add("Min", writer.add("Max", source, low), high, output=result)
        else:
            writer.add("Identity", source, output=result)
        # Converters move a range's ends by up to half a step, to put zero on a step.
        reaches[result] = within(reach, (low + step / 2, high - step / 2))
        if source in inputs:
            spans.setdefault(source, (low, high))
    writer.replace_nodes(graph)
    return spans


def with_tensors_shown(content: bytes, spans: Mapping[str, Interval]) -> bytes:
    """The model with each of those tensors that it computes as one more output."""
    model = onnx.load_from_string(content)
    shown = {value.name for value in model.graph.output}
    computed = (name for node in model.graph.node for name in node.output)
    names = [name for name in computed if name in spans and name not in shown]
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    return model.SerializeToString()


def with_rounding(content: bytes, spans: Mapping[str, Interval], bits: int, dither: float) -> bytes:
    """The prepared model, rounded as its file rounds, but on steps moved by `dither` of one."""
    model = onnx.load_from_string(content)
    writer = Writer.within(model.graph)
    for node in model.graph.node:
        writer.nodes.append(node)
        for at, name in enumerate(node.output):
            low, high = spans.get(name, (0, 0))
            if 0 < (step := (high - low) / (2**bits - 1)) < math.inf:
                node.output[at] = exact = writer.fresh(f"{name} (exact)")
                steps = writer.add(
                    "Round", writer.add("Add", writer.add("Div", exact, step), dither)
                )
                writer.add("Mul", writer.add("Sub", steps, dither), step, output=name)
    writer.replace_nodes(model.graph)
    return model.SerializeToString()


def after_recurrence(content: bytes) -> set[str]:
    """The tensors that depend on a recurrent layer."""
    names = set[str]()
    for node in onnx.load_from_string(content).graph.node:
        if node.op_type in ("LSTM", "GRU", "RNN", "Loop") or names.intersection(node.input):
            names.update(node.output)
    return names
