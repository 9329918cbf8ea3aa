"""Rules for operators on single values, and for reductions."""

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.frontend.onnx.editing import Operand
from dlq.frontend.tflite.operation import Operation, integers, translates
from dlq.frontend.tflite.scope import onnx_type

_SAME_IN_ONNX = {
    **{name: name.title() for name in ("ADD", "SUB", "MUL", "DIV", "POW", "ABS", "NEG", "EXP")},
    **{name: name.title() for name in ("LOG", "SQRT", "SIN", "COS", "TANH", "RELU", "ELU")},
    **{name: name.title() for name in ("FLOOR", "CEIL", "ROUND", "SIGN", "EQUAL", "LESS")},
    "GREATER": "Greater",
    "GREATER_EQUAL": "GreaterOrEqual",
    "LESS_EQUAL": "LessOrEqual",
    "LOGICAL_AND": "And",
    "LOGICAL_OR": "Or",
    "LOGICAL_NOT": "Not",
    "LOGISTIC": "Sigmoid",
    "HARD_SWISH": "HardSwish",
    "LOG_SOFTMAX": "LogSoftmax",
    "MAXIMUM": "Max",
    "MINIMUM": "Min",
    "PRELU": "PRelu",
    "ADD_N": "Sum",
    "SELECT_V2": "Where",
}
_CLAMPS = {"RELU6": (0.0, 6.0), "RELU_N1_TO_1": (-1.0, 1.0), "RELU_0_TO_1": (0.0, 1.0)}
_REDUCTIONS = {
    "MEAN": "ReduceMean",
    "SUM": "ReduceSum",
    "REDUCE_MAX": "ReduceMax",
    "REDUCE_MIN": "ReduceMin",
    "REDUCE_PROD": "ReduceProd",
}
_SMALLEST_NORM = 1e-6


@translates(*_SAME_IN_ONNX)
def _same(op: Operation) -> Operand:
    return op.fused(op.add(_SAME_IN_ONNX[op.operator.name], *op.values))


@translates(*_CLAMPS)
def _clamp(op: Operation) -> Operand:
    return op.add("Clip", op.value(), *_CLAMPS[op.operator.name])


@translates("QUANTIZE", "DEQUANTIZE", "DENSIFY")
def _unchanged(op: Operation) -> Operand:
    return op.real(0)


@translates("FAKE_QUANT")
def _fake_quant(op: Operation) -> Operand:
    return op.add("Clip", op.value(), float(op.option("Min")), float(op.option("Max")))


@translates("CAST")
def _cast(op: Operation) -> Operand:
    if op.tensor().scale is not None or op.result.scale is not None:
        raise UnsupportedError("it casts a quantized tensor")
    if op.result.type in ("INT8", "UINT8", "INT16", "UINT16") and not op.tensor().is_real:
        raise UnsupportedError("it narrows integers")
    return op.add("Cast", op.value(), to=onnx_type(op.result))


@translates("LEAKY_RELU")
def _leaky_relu(op: Operation) -> Operand:
    return op.add("LeakyRelu", op.value(), alpha=float(op.option("Alpha")))


@translates("GELU")
def _gelu(op: Operation) -> Operand:
    return op.add("Gelu", op.value(), approximate="tanh" if op.option("Approximate") else "none")


@translates("SOFTMAX")
def _softmax(op: Operation) -> Operand:
    beta = float(op.option("Beta", 1.0))
    return op.add("Softmax", op.value() if beta == 1 else op.add("Mul", op.value(), beta))


@translates("RSQRT")
def _inverse_root(op: Operation) -> Operand:
    return op.add("Reciprocal", op.add("Sqrt", op.value()))


@translates("SQUARE", "SQUARED_DIFFERENCE")
def _square(op: Operation) -> Operand:
    value = op.add("Sub", *op.values) if op.has(1) else op.value()
    return op.add("Mul", value, value)


@translates("NOT_EQUAL")
def _not_equal(op: Operation) -> Operand:
    return op.add("Not", op.add("Equal", *op.values))


@translates("FLOOR_DIV", "FLOOR_MOD")
def _floored(op: Operation) -> Operand:
    a, b = op.values
    if op.result.is_real:
        whole = op.add("Floor", op.add("Div", a, b))
        is_quotient = op.operator.name == "FLOOR_DIV"
        return whole if is_quotient else op.add("Sub", a, op.add("Mul", whole, b))
    rest = op.add("Mod", a, b)
    return rest if op.operator.name == "FLOOR_MOD" else op.add("Div", op.add("Sub", a, rest), b)


@translates("SELECT")
def _select(op: Operation) -> Operand:
    condition, *choices = op.values
    if op.rank() == 1 and op.rank(1) > 1:  # it chooses along the first axis
        condition = op.reshaped(condition, -1, *[1] * (op.rank(1) - 1))
    return op.add("Where", condition, *choices)


@translates("L2_NORMALIZATION")
def _normalize(op: Operation) -> Operand:
    norm = op.add("ReduceL2", op.value(), integers(-1))
    return op.fused(op.add("Div", op.value(), op.add("Max", norm, _SMALLEST_NORM)))


@translates(*_REDUCTIONS)
def _reduce(op: Operation) -> Operand:
    axes = np.unique(op.constant(1) % max(op.rank(), 1))
    kind, keeps = _REDUCTIONS[op.operator.name], int(op.option("KeepDims"))
    return op.add(kind, op.value(), axes, keepdims=keeps, noop_with_empty_axes=1)


@translates("ARG_MAX", "ARG_MIN")
def _position(op: Operation) -> Operand:
    kind = "ArgMax" if op.operator.name == "ARG_MAX" else "ArgMin"
    return op.add(kind, op.value(), axis=op.constant(1).item(), keepdims=0)


@translates("CUMSUM")
def _running_sum(op: Operation) -> Operand:
    exclusive, reverse = int(op.option("Exclusive")), int(op.option("Reverse"))
    return op.add(
        "CumSum", op.value(), op.constant(1).reshape(()), exclusive=exclusive, reverse=reverse
    )
