"""Turns a quantized ONNX model into the float model that it stands for.

The rounding goes, and each range stays as a mark. A tensor that held integers keeps its name, and
holds real values instead.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from onnx import helper

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.frontend.onnx.editing import Operand, Writer, attributes_of, constants_of, names_read
from dlq.frontend.onnx.ranges import SELECTING, mark_range
from dlq.frontend.onnx.reading import to_array

_ROUNDING = ("QuantizeLinear", "DynamicQuantize", "QLinear", "QGemm")
_ONE_INPUT = ("Sigmoid", "LeakyRelu", "AveragePool", "GlobalAveragePool", "Softmax")


def _computed(graph: onnx.GraphProto) -> set[str]:
    names = {value.name for value in graph.input} - {tensor.name for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type not in ("Shape", "Size") and not names.isdisjoint(names_read(node)):
            names.update(node.output)
    return names


def rounds_activations(graph: onnx.GraphProto) -> bool:
    constants = constants_of(graph)
    return any(
        node.op_type.startswith(_ROUNDING) and node.input[0] not in constants for node in graph.node
    )


@dataclass(frozen=True, eq=False)
class _Steps:
    """A real value is (integer - zero) * scale."""

    scale: Array
    zero: Array

    def matches(self, other: "_Steps") -> bool:
        pairs = ((self.scale, other.scale), (self.zero, other.zero))
        return all(np.array_equal(np.squeeze(ours), np.squeeze(theirs)) for ours, theirs in pairs)

    def along(self, axis: int, rank: int) -> "_Steps":
        shape = [-1, *[1] * (rank - 1 - axis % rank)] if rank else []
        return _Steps(*(v.reshape(shape if v.size > 1 else []) for v in (self.scale, self.zero)))

    def real(self, integers: Array) -> Array:
        return (integers.astype(np.float64) - self.zero) * self.scale


_PLAIN = _Steps(np.array(1.0, np.float32), np.array(0))


def _padded(node: onnx.NodeProto, count: int) -> list[str]:
    return list(node.input) + [""] * (count - len(node.input))


class _Rewriter:
    def __init__(self, graph: onnx.GraphProto) -> None:
        self.writer, self.computed = Writer.within(graph), _computed(graph)
        self.constants = constants_of(graph)
        self.steps: dict[str, _Steps] = {}  # of the tensors that now hold real values
        self.known: dict[str, Array] = {}  # the scales and zeros of dynamic quantization

    def constant(self, name: str) -> Array:
        if name not in self.constants and name not in self.known:
            raise UnsupportedError("its weights, scales and zero points must be stored constants")
        return self.known[name] if name in self.known else to_array(self.constants[name])

    def read_steps(self, names: Sequence[str], default: Any = np.uint8) -> _Steps:
        scale, zero = [*names, "", ""][:2]
        return _Steps(
            self.constant(scale) if scale else _PLAIN.scale,
            self.constant(zero) if zero else np.zeros((), default),
        )

    def line(self, value: str, scale: Array, bias: Array, output: str = "") -> str:
        if (scale != 1).any():
            value = self.writer.add("Mul", value, scale.astype(np.float64))
        if bias.any():
            value = self.writer.add("Add", value, bias.astype(np.float64))
        return self.writer.add("Identity", value, output=output) if output else value

    def real(self, name: str, steps: _Steps, axis: int = 0) -> Operand:
        """The tensor's integers, read with `steps`. Only a constant's steps may have an axis."""
        if name not in self.computed:
            integers = self.constant(name)
            return steps.along(axis, integers.ndim).real(integers)
        own = self.steps.get(name)
        if own and own.matches(steps):
            return name
        if steps.scale.size > 1 or (own and own.scale.size > 1):
            raise UnsupportedError("it reads a computed tensor with a scale for each channel")
        steps = steps.along(0, 0)
        if own is None:
            kind = helper.np_dtype_to_tensor_dtype(np.dtype(self.writer.dtype))
            name, own = self.writer.add("Cast", name, to=kind), _PLAIN
        own = own.along(0, 0)
        return self.line(name, steps.scale / own.scale, steps.real(own.zero))

    def finish(self, value: str, steps: _Steps, output: str) -> None:
        if steps.zero.dtype.kind not in "iu":
            raise UnsupportedError(f"it quantizes to {steps.zero.dtype}")
        ends = np.iinfo(steps.zero.dtype)
        low, high = (steps.real(np.array(end)) for end in (ends.min, ends.max))
        span = float(low.min()), float(high.max())
        mark_range(self.writer, value, span, ends.bits, output, clamps=bool(np.ptp(low) == 0))
        self.steps[output] = steps

    def quantize(self, node: onnx.NodeProto) -> None:
        kind = attributes_of(node).get("output_dtype") or onnx.TensorProto.UINT8
        steps = self.read_steps(node.input[1:], helper.tensor_dtype_to_np_dtype(kind))
        self.writer.dtype = steps.scale.dtype.type
        self.finish(node.input[0], steps, node.output[0])

    def dequantize(self, node: onnx.NodeProto) -> None:
        steps = self.read_steps(node.input[1:])
        self.writer.dtype = steps.scale.dtype.type
        self.writer.add("Identity", self.real(node.input[0], steps), output=node.output[0])

    def dynamic(self, node: onnx.NodeProto) -> None:
        result, scale, zero = node.output
        self.writer.add("Identity", node.input[0], output=result)
        self.writer.add("Identity", 1.0, output=scale)
        self.writer.add("Identity", np.zeros((), np.uint8), output=zero)
        self.steps[result] = _PLAIN
        self.known |= {scale: _PLAIN.scale, zero: _PLAIN.zero}

    def operand(self, node: onnx.NodeProto, at: int, axis: int = 0) -> Operand:
        """The input at that position, which its scale and its zero point follow."""
        return self.real(node.input[at], self.read_steps(node.input[at + 1 : at + 3]), axis)

    def bias(self, node: onnx.NodeProto, at: int) -> list[Array]:
        if len(node.input) <= at or not node.input[at]:
            return []
        scale = self.constant(node.input[1]).astype(np.float64) * self.constant(node.input[4])
        return [self.constant(node.input[at]) * scale]

    def product(self, node: onnx.NodeProto) -> None:
        kind, attributes = node.op_type.removeprefix("QLinear"), attributes_of(node)
        inputs = [self.operand(node, 0), self.operand(node, 3, 0 if kind == "Conv" else -1)]
        value = self.writer.add(kind, *inputs, *self.bias(node, 8), **attributes)
        self.finish(value, self.read_steps(node.input[6:8]), node.output[0])

    def gemm(self, node: onnx.NodeProto) -> None:
        attributes = attributes_of(node)
        weights = self.operand(node, 3, 0 if attributes.get("transB") else 1)
        inputs = [self.operand(node, 0), weights, *(self.bias(node, 6) or [np.zeros(())])]
        value = self.writer.add("Gemm", *inputs, beta=attributes.get("alpha", 1.0), **attributes)
        if len(node.input) > 7 and node.input[7]:
            self.finish(value, self.read_steps(node.input[7:9]), node.output[0])
        else:
            self.writer.add("Identity", value, output=node.output[0])

    def one_input(self, node: onnx.NodeProto) -> None:
        attributes = attributes_of(node)
        if attributes.pop("channels_last", 0):
            raise UnsupportedError("its channels come last")
        attributes.pop("opset", None)  # the model's own
        kind = node.op_type.removeprefix("QLinear")
        value = self.writer.add(kind, self.operand(node, 0), **attributes)
        self.finish(value, self.read_steps(node.input[3:5]), node.output[0])

    def concat(self, node: onnx.NodeProto) -> None:
        parts = [self.operand(node, at) for at in range(2, len(node.input), 3)]
        value = self.writer.add("Concat", *parts, **attributes_of(node))
        self.finish(value, self.read_steps(node.input[:2]), node.output[0])

    def integer_product(self, node: onnx.NodeProto) -> None:
        kind, (a, b, *zeros) = node.op_type.removesuffix("Integer"), _padded(node, 4)
        inputs = [
            self.real(a, self.read_steps(["", zeros[0]])),
            self.real(b, self.read_steps(["", zeros[1]]), 0 if kind == "Conv" else -1),
        ]
        self.writer.add(kind, *inputs, output=node.output[0], **attributes_of(node))
        self.steps[node.output[0]] = _PLAIN

    def fused_product(self, node: onnx.NodeProto) -> None:
        """onnxruntime's fusions of dynamic quantization with a product and a bias."""
        a, b, *rest = _padded(node, 7)
        left: Operand = a
        if node.op_type == "MatMulIntegerToFloat":
            left, rest = self.real(a, self.read_steps(rest[0:3:2])), [rest[1], *rest[3:]]
        value = self.writer.add("MatMul", left, self.real(b, self.read_steps(rest[:2]), -1))
        self.writer.add("Add", value, rest[2] or 0.0, output=node.output[0])

    def dynamic_lstm(self, node: onnx.NodeProto) -> None:
        inputs: list[Operand] = list(node.input[:8])
        for at, first in ((1, 8), (2, 10)):
            integers, steps = self.constant(node.input[at]), self.read_steps(node.input[first:])
            scale, zero = (v.reshape(len(integers), 1, -1) for v in (steps.scale, steps.zero))
            inputs[at] = _Steps(scale, zero).real(integers).swapaxes(1, 2)
        self.writer.add_with_outputs("LSTM", inputs, list(node.output), **attributes_of(node))

    def other(self, node: onnx.NodeProto) -> None:
        """Operators that only select values work on real ones as well. The rest get integers."""
        own, inputs = self.steps.get(next(iter(node.input), "")), list[Operand](node.input)
        if own and node.op_type == "Concat":
            inputs = [self.real(name, own) for name in node.input]
        elif own and node.op_type == "Pad":
            inputs += [""] * (3 - len(inputs))
            inputs[2] = self.real(node.input[2], own) if inputs[2] else own.real(np.array(0))
        elif node.op_type not in (*SELECTING, "Shape", "Size"):
            inputs = [self.real(n, _PLAIN) if n in self.steps else n for n in node.input]
            own = None
        node.input[:] = list(map(self.writer.operand, inputs))
        self.writer.nodes.append(node)
        if own and node.op_type not in ("Shape", "Size"):
            self.steps |= dict.fromkeys(node.output, own)

    def rule(self, node: onnx.NodeProto) -> Callable[[onnx.NodeProto], None]:
        rules = {
            "QuantizeLinear": self.quantize,
            "DequantizeLinear": self.dequantize,
            "DynamicQuantizeLinear": self.dynamic,
            "DynamicQuantizeLSTM": self.dynamic_lstm,
            "QGemm": self.gemm,
            "QLinearConcat": self.concat,
            **{f"QLinear{kind}": self.product for kind in ("Conv", "MatMul", "Add", "Mul")},
            **{f"QLinear{kind}": self.one_input for kind in _ONE_INPUT},
            **dict.fromkeys(("MatMulInteger", "ConvInteger"), self.integer_product),
            **dict.fromkeys(("DynamicQuantizeMatMul", "MatMulIntegerToFloat"), self.fused_product),
        }
        is_computed = not self.computed.isdisjoint(node.input)
        return rules.get(node.op_type, self.other) if is_computed else self.other


def remove_rounding(model: onnx.ModelProto) -> None:
    """The nodes must be in running order. One that cannot be rewritten stays, and is refused."""
    graph = model.graph
    if not any(re.search("Q[uLG]|Dequantize|Integer", node.op_type) for node in graph.node):
        return
    rewriter = _Rewriter(graph)
    writer = rewriter.writer
    for node in graph.node:
        if node.op_type.endswith("uantizeLinear"):
            node.domain = ""  # onnxruntime's own forms only add types
        writer.layer_name, count = node.name or next(iter(node.output), ""), len(writer.nodes)
        try:
            rewriter.rule(node)(node)
        except UnsupportedError:
            writer.nodes[count:] = [node]
    for output in graph.output:
        if (name := output.name) in rewriter.steps:  # callers expect the integers' units
            held = writer.layer_name = writer.fresh(f"{name} (real)")
            for node in writer.nodes:
                for names in (node.input, node.output):
                    names[:] = [held if each == name else each for each in names]
            steps = (
                rewriter.steps[name].along(0, 0) if rewriter.steps[name].scale.size == 1 else None
            )
            if steps is None:
                raise UnsupportedError(f"output {name!r} has a scale for each channel")
            rewriter.line(held, 1 / steps.scale.astype(np.float64), steps.zero, name)
            output.ClearField("type")
    writer.replace_nodes(graph)
