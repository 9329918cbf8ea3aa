"""Decides what becomes of the range of each tensor that a file had quantized.

Converters let a range stand for a Relu, so it acts as a clamp. That is free where the layer before
it can clamp. Elsewhere it gets a layer only if it does cut negative values off.
"""

from collections import Counter

import onnx
from onnx import helper

from dlq.core.fixed import Interval
from dlq.frontend.onnx.editing import Writer, attributes_of, constants_of, names_read

_MARK, _DOMAIN = "Range", "dlq"
_CLAMPING = {
    *("Conv", "ConvTranspose", "Gemm", "MatMul", "Add", "Sub", "Mul", "Div", "Sum", "Neg"),
    *("Relu", "Clip", "BatchNormalization", "Max", "Min"),
}
_REORDERING = {"Identity", "Transpose", "Reshape", "Flatten", "Squeeze", "Unsqueeze"}
# Each output value is one of the first input's values, or lies among them.
SELECTING = _REORDERING | {
    *("Slice", "Split", "Gather", "GatherND", "Expand", "Tile", "DepthToSpace", "SpaceToDepth"),
    *("MaxPool", "GlobalMaxPool", "ReduceMax", "ReduceMin", "Resize", "Upsample", "Dropout"),
}
_KEEPING_SIGN = SELECTING | {
    *("AveragePool", "GlobalAveragePool", "ReduceMean", "ReduceSum", "Pad", "Tanh", "Cast"),
}
_NEVER_NEGATIVE = {"Relu", "Sigmoid", "HardSigmoid", "Softmax", "Softplus", "Abs", "Exp", "Sqrt"}


def mark_range(
    writer: Writer, value: str, span: Interval, bits: int, output: str, clamps: bool = True
) -> str:
    kind = helper.np_dtype_to_tensor_dtype(writer.dtype(0).dtype)
    limits = {"low": float(span[0]), "high": float(span[1]), "clamps": int(clamps), "type": kind}
    return writer.add(_MARK, value, output=output, domain=_DOMAIN, bits=bits, **limits)


def activation_bits(graph: onnx.GraphProto) -> int:
    """Of the marked tensor that has the most, or 0 if none is marked."""
    return max((attributes_of(n)["bits"] for n in graph.node if n.domain == _DOMAIN), default=0)


def settle_ranges(graph: onnx.GraphProto) -> dict[str, Interval]:
    """Replaces the marks with standard operators, and returns each marked tensor's range."""
    if not any(node.domain == _DOMAIN for node in graph.node):
        return {}
    writer, constants, spans = Writer.within(graph), constants_of(graph), {}
    uses = Counter(name for node in graph.node for name in names_read(node))
    uses.update(value.name for value in graph.output)
    # An input is refused if it does not fit, and so needs no clamp.
    unsigned, can_clamp = {value.name for value in graph.input}, set[str]()
    for node in graph.node:
        kind, source = node.op_type, next(iter(node.input), "")
        is_free = source in can_clamp and uses[source] == 1
        if node.domain == _DOMAIN:
            given, result = attributes_of(node), node.output[0]
            low, high = spans[result] = given["low"], given["high"]
            writer.layer_name = node.name
            writer.dtype = helper.tensor_dtype_to_np_dtype(given["type"]).type
            if given["clamps"] and (is_free or (low >= 0 and source not in unsigned)):
                writer.add("Min", writer.add("Max", source, low), high, output=result)
                can_clamp.add(result)
            else:
                writer.add("Identity", source, output=result)
            unsigned.update(node.output if low >= 0 else ())
            continue
        writer.nodes.append(node)
        computed = [name for name in node.input if name not in constants]
        is_product = kind in ("MatMul", "Max", "Min") and len(computed) > 1
        if (kind in _CLAMPING and not is_product) or (kind in _REORDERING and is_free):
            can_clamp.update(node.output)
        if (
            kind in _NEVER_NEGATIVE
            or (kind in _KEEPING_SIGN and source in unsigned)
            or (kind in ("Concat", "Add", "Mul") and unsigned.issuperset(node.input))
        ):
            unsigned.update(node.output)
    writer.replace_nodes(graph)
    return spans
