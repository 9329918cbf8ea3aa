"""ONNX operators that are a few of dlq's own in a row."""

import math
import string
from collections import Counter

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.sizes import check_tensor_size
from dlq.core.window import Axis, Window
from dlq.ops.binary import combine, import_sum
from dlq.ops.builder import Builder, Value, View
from dlq.ops.concat import concatenate
from dlq.ops.conv import add_conv
from dlq.ops.dense import multiply
from dlq.ops.normalize import Standardize, over_axes
from dlq.ops.reduce import add_reduce, import_argmax, import_reduce
from dlq.ops.registry import OnnxNode, imports
from dlq.ops.selecting import curve, line


@imports("Selu", "Celu", "Mish")
def import_activation(builder: Builder, source: OnnxNode) -> View:
    data = source.view()
    if source.op_type == "Selu":
        bent = curve(builder, data, "elu", source.attribute("alpha", 1.67326319217681884765625))
        return line(builder, bent, source.attribute("gamma", 1.05070102214813232421875))
    if source.op_type == "Celu":
        alpha = source.attribute("alpha", 1.0)
        return line(builder, curve(builder, line(builder, data, 1 / alpha), "elu", 1.0), alpha)
    return combine(builder, "mul", data, curve(builder, curve(builder, data, "softplus"), "tanh"))


@imports("Ceil", runs_in="float")
def import_ceil(builder: Builder, source: OnnxNode) -> View:
    return curve(builder, source.view(), "floor", -1.0)


@imports("Floor", runs_in="float")
def import_floor(builder: Builder, source: OnnxNode) -> View:
    return curve(builder, source.view(), "floor", 1.0)


@imports("Mean", notes="With broadcasting.")
def import_mean(builder: Builder, source: OnnxNode) -> View:
    return line(builder, import_sum(builder, source), 1 / len(source.inputs))


@imports("ReduceMin", "ArgMin", notes="As ReduceMax and ArgMax.")
def import_least(builder: Builder, source: OnnxNode) -> View:
    source.inputs[0] = line(builder, source.view(), -1.0)
    if source.op_type == "ArgMin":
        return import_argmax(builder, source)
    source.op_type = "ReduceMax"
    return line(builder, import_reduce(builder, source), -1.0)


@imports("ReduceSumSquare", notes="Any constant axes.")
def import_sum_of_squares(builder: Builder, source: OnnxNode) -> View:
    source.inputs[0] = combine(builder, "mul", source.view(), source.view())
    source.op_type = "ReduceSum"
    return import_reduce(builder, source)


@imports("CumSum", notes="A product with a triangular matrix.")
def import_running_sum(builder: Builder, source: OnnxNode) -> View:
    data, axis = source.view(), int(source.constant(1, "axis").item())
    length = data.shape[axis]
    check_tensor_size(builder.layer_name, (length, length))
    ones = np.tri(length, k=-source.attribute("exclusive", 0))
    rows = data.moved(np.moveaxis(data.index, axis, -1)[None])
    sums = multiply(builder, rows, ones if source.attribute("reverse", 0) else ones.T)
    return sums.moved(np.moveaxis(sums.index[0], -1, axis))


@imports("InstanceNormalization", "GroupNormalization", runs_in="float")
def import_group_norm(builder: Builder, source: OnnxNode) -> View:
    data, epsilon = source.view(), source.attribute("epsilon", 1e-5)
    batch, channels = data.shape[:2]
    grouped = data.reshape([batch, source.attribute("num_groups", channels), -1])
    result = over_axes(builder, grouped, [2], lambda n: Standardize(n, epsilon)).reshape(data.shape)
    for position, operation in ((1, "mul"), (2, "add")):
        values = source.weights(position, "scale and bias")
        values = values.repeat(channels // len(values)).reshape(-1, *[1] * (len(data.shape) - 2))
        result = combine(builder, operation, result, values)
    return result


@imports("RMSNormalization", runs_in="float")
def import_rms_norm(builder: Builder, source: OnnxNode) -> View:
    data = source.view()
    axes = range(len(data.shape))[source.attribute("axis", -1) :]
    mean = add_reduce(builder, curve(builder, data, "square"), "mean", axes)
    gain = curve(
        builder, line(builder, mean, 1.0, source.attribute("epsilon", 1e-5)), "power", -0.5
    )
    return combine(builder, "mul", combine(builder, "mul", data, gain), source.value(1))


def _einsum_letters(equation: str, ranks: list[int]) -> tuple[list[str], str]:
    """Each operand's axes and the result's, with digits in place of an ellipsis."""
    left, arrow, right = equation.replace(" ", "").partition("->")
    terms, longest = [], ""
    for term, rank in zip(left.split(","), ranks, strict=True):
        spread = string.digits[: rank - len(term) + 3][::-1] if "..." in term else ""
        terms.append(term.replace("...", spread))
        longest = max(longest, spread, key=len)
    once = sorted(c for c, count in Counter("".join(terms)).items() if count == 1 and c.isalpha())
    return terms, right.replace("...", longest) if arrow else longest + "".join(once)


def _summed(builder: Builder, value: Value, term: str, kept: str) -> tuple[Value, str]:
    axes = tuple(i for i, letter in enumerate(term) if letter not in kept)
    if axes and isinstance(value, View):
        total = add_reduce(builder, value, "sum", axes)
        value = total.moved(total.index.squeeze(axes))
    elif axes and isinstance(value, np.ndarray):
        value = np.asarray(value.sum(axes))
    return value, "".join(letter for letter in term if letter in kept)


@imports("Einsum", notes="One or two operands, in which no letter repeats. As MatMul.")
def import_einsum(builder: Builder, source: OnnxNode) -> Value:
    values = [source.value(position) for position in range(len(source.inputs))]
    terms, result = _einsum_letters(source.attribute("equation"), [len(v.shape) for v in values])
    if len(terms) > 2 or any(len(set(term)) < len(term) for term in terms):
        raise UnsupportedError("it has more than two operands, or takes a diagonal")
    if len(terms) == 1:
        value, term = _summed(builder, values[0], terms[0], result)
        return value.transpose([term.index(letter) for letter in result])
    (a, left), (b, right) = (
        _summed(builder, values[i], terms[i], result + terms[1 - i]) for i in (0, 1)
    )
    sizes = dict(zip(left, a.shape, strict=True))
    if any(sizes.setdefault(c, n) != n for c, n in zip(right, b.shape, strict=True)):
        raise UnsupportedError("it broadcasts an axis")
    batch, depth = (
        [c for c in left if c in right and (c in result) == kept] for kept in (True, False)
    )
    rows, columns = [c for c in left if c not in right], [c for c in right if c not in left]

    def matrices(value: Value, term: str, *groups: list[str]) -> Value:
        ordered = value.transpose([term.index(letter) for group in groups for letter in group])
        return ordered.reshape([math.prod(sizes[letter] for letter in group) for group in groups])

    product = multiply(
        builder, matrices(a, left, batch, rows, depth), matrices(b, right, batch, depth, columns)
    )
    letters = batch + rows + columns
    return product.reshape([sizes[c] for c in letters]).transpose(
        [letters.index(c) for c in result]
    )


@imports("STFT", notes="A real signal and a constant window. It is a strided convolution.")
def import_stft(builder: Builder, source: OnnxNode) -> View:
    signal, step = source.view(), int(source.constant(1, "step").item())
    window, given = source.constant(2, "window"), source.constant(3, "frame length")
    if len(signal.shape) == 3 and signal.shape[2] != 1:
        raise UnsupportedError("its signal is complex")
    length = int(given.item()) if window is None else len(window)
    bins, size = length // 2 + 1 if source.attribute("onesided", 1) else length, signal.shape[1]
    if step < 1 or length > size:
        raise UnsupportedError(f"its frames of {length}, {step} apart, do not fit {size} samples")
    check_tensor_size(builder.layer_name, (2 * bins, length))
    angles = 2 * np.pi / length * (np.outer(np.arange(bins), np.arange(length)) % length)
    waves = np.stack([np.cos(angles), -np.sin(angles)], axis=1) * (1 if window is None else window)
    filters, frames = waves.reshape(-1, 1, length, 1), (size - length) // step + 1
    along = Window(Axis(1, 1), Axis(size, frames, length, step), 1)
    spectra = [
        add_conv(builder, signal.moved(row), along, filters, np.zeros(2 * bins))
        for row in signal.index.reshape(-1, 1, size, 1)
    ]
    return concatenate(builder, [each.reshape([1, frames, bins, 2]) for each in spectra], 0)
