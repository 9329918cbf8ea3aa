"""Softmax and the normalisation layers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Params, Reads, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import INT16_MAX, Array, Shape, ceil_div, exponent_for
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.shifts import NO_OFFSET, ONLY_COARSER, Growth, Offsets, Shifts
from dlq.core.stored import stored
from dlq.ops.affine import Affine
from dlq.ops.binary import combine
from dlq.ops.builder import Builder, View
from dlq.ops.registry import OnnxNode, imports

_MASK = -1e4  # a value so far below the others gets no share
_LOG2_E = round(math.log2(math.e) * 2**15)
_POWERS = np.rint(2.0 ** (24 - np.arange(65) / 64)).astype(np.uint32)
_SMALLEST_POWER = 25  # 2^-25 of the largest weight is zero


def pixel_call(kernel: str, site: Site, params: Params) -> Call:
    rows, columns, channels = site.output.shape
    return Call(
        kernel,
        {"channels": channels, **params},
        (rows, columns, 1),
        columns * channels,
        (Reads.row_by_row(rows, columns * channels),),
        in_place=(0,),
    )


@stored("Softmax")
@dataclass(frozen=True)
class Softmax(Op):
    channels: int
    is_log: bool = False

    @property
    def format(self) -> Format:
        return Format.REAL if self.is_log else Format.FIXED

    @property
    def bound(self) -> float:
        return math.inf if self.is_log else 1

    @property
    def is_score(self) -> bool:
        return not self.is_log

    @property
    def kind(self) -> str:
        return "LogSoftmax" if self.is_log else "Softmax"

    def real(self, *inputs: Array) -> Array:
        x = inputs[0].reshape(-1, self.channels)
        x = x - x.max(1, keepdims=True)
        total = np.exp(x).sum(1, keepdims=True)
        return x - np.log(total) if self.is_log else np.exp(x) / total

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, -15

    @property
    def growth(self) -> Growth:
        return Growth.ALIKE if self.is_log else Growth.NOT

    def input_offsets(self, site: Site, position: int) -> Offsets:
        return ONLY_COARSER if site.inputs[0].fixed_exponent >= -32 else NO_OFFSET

    @staticmethod
    def _scaling(site: Site) -> dict[str, int]:
        shift = min(max(site.inputs[0].fixed_exponent + 1, -31), 8)
        cutoff = min(math.ceil((_SMALLEST_POWER << 16) / (_LOG2_E * 2.0**shift)), 1 << 16)
        return {"log2_e": _LOG2_E << max(shift, 0), "down": max(-shift, 0), "cutoff": cutoff}

    def fixed(self, site: Site, *inputs: Array) -> Array:
        x, p = inputs[0].reshape(-1, self.channels).astype(np.int64), self._scaling(site)
        distance = x.max(1, keepdims=True) - x
        power = distance * p["log2_e"] >> p["down"]
        high, low = (_POWERS[(power >> 10 & 63) + i].astype(np.int64) for i in (0, 1))
        weights = (high - ((high - low) * (power & 1023) >> 10)) >> np.minimum(power >> 16, 31)
        weights[distance >= p["cutoff"]] = 0

        total = weights.sum(1, keepdims=True)
        dropped = np.frexp(total)[1] - 16
        divisor = total >> dropped
        shares = ((weights << 15 >> dropped) + divisor // 2) // divisor
        return np.minimum(shares, INT16_MAX).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        if site.is_fixed:
            params = {"powers": Table(_POWERS, is_shared=True), **self._scaling(site)}
            return pixel_call("dlq_softmax_q16", site, params)
        return pixel_call("dlq_softmax_real", site, {"is_log": self.is_log})


@stored("Standardize")
@dataclass(frozen=True)
class Standardize(Op):
    channels: int
    epsilon: float

    @property
    def format(self) -> Format:
        return Format.FIXED if self.channels <= INT16_MAX else Format.REAL

    @property
    def bound(self) -> float:
        return math.sqrt(self.channels)

    def real(self, *inputs: Array) -> Array:
        x = inputs[0].reshape(-1, self.channels)
        return (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + self.epsilon)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, exponent_for(self.bound * 1.001)  # so that nothing can saturate

    def _scaling(self, site: Site) -> dict[str, int]:
        mantissa, exponent = math.frexp(self.bound * 2.0**-site.output.fixed_exponent)
        epsilon = self.epsilon * self.channels * 4.0 ** -site.inputs[0].fixed_exponent
        return {
            "gain": int(mantissa * 2**29),
            "shift": 29 - exponent,
            "epsilon": round(min(max(epsilon, 1), 2**60)),
        }

    @property
    def growth(self) -> Growth:
        return Growth.NOT

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self._standardized(inputs[0], self._scaling(site))

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        p, fours = self._scaling(site), 4 ** abs(offset := shifts.inputs[0])
        epsilon = ceil_div(p["epsilon"], fours) if offset > 0 else min(p["epsilon"] * fours, 2**60)
        return self._standardized(inputs[0], p | {"epsilon": epsilon})

    def _standardized(self, values: Array, p: dict[str, int]) -> Array:
        x = values.reshape(-1, self.channels).astype(np.int64)
        distances = x - (x.sum(1, keepdims=True) + self.channels // 2) // self.channels
        squares = np.square(distances).sum(1, keepdims=True) + p["epsilon"]
        # Fours are taken out, or put in, until 31 or 32 bits remain.
        fours = np.searchsorted(4 ** np.arange(32), squares, "right") - 16
        scaled = squares >> 2 * np.maximum(fours, 0) << 2 * np.maximum(-fours, 0)
        multipliers, shift = p["gain"] // np.sqrt(scaled).astype(np.int64), p["shift"] + fours
        exact, shift = distances * (multipliers << np.maximum(-shift, 0)), shift.clip(0, 30)
        return ((exact + (1 << shift >> 1)) >> shift).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        if site.is_fixed:
            return pixel_call("dlq_standardize_q16", site, self._scaling(site))
        return pixel_call("dlq_standardize_real", site, {"epsilon": self.epsilon})


def over_axes(builder: Builder, data: View, axes: Sequence[int], make: Callable[[int], Op]) -> View:
    """Applies an operator on each pixel's channels, with `axes` as the channels."""
    order = sorted(builder.memory_order(data), key=lambda axis: axis in axes)
    channels = math.prod(data.shape[axis] for axis in axes)
    shape: Shape = (*builder.as_pixels(data.tensor, data.index.size // channels), channels)
    result = builder.add(make(channels), [builder.packed(data.transpose(order), shape)], shape)
    return builder.view(result, data.shape, order)


@imports("Softmax", notes="Any axis.")
@imports("LogSoftmax", runs_in="float", notes="Any axis.")
def import_softmax(builder: Builder, source: OnnxNode) -> View:
    data, is_old = source.view(), source.opset < 13
    axes = range(len(data.shape))[source.attribute("axis", 1 if is_old else -1) :]
    is_log = source.op_type == "LogSoftmax"
    if data.fill <= _MASK and not is_log and (data.index < 0).any():
        if (data.index >= 0).any(tuple(axes if is_old else axes[:1])).all():
            data = replace(data, fill=-math.inf)
        elif math.isinf(data.fill):
            raise UnsupportedError("a mask hides all of one of its rows")
    return over_axes(builder, data, axes if is_old else [axes[0]], lambda n: Softmax(n, is_log))


@imports("LayerNormalization", notes="The first output only.")
def import_layer_norm(builder: Builder, source: OnnxNode) -> View:
    data, epsilon = source.view(), source.attribute("epsilon", 1e-5)
    axes = range(len(data.shape))[source.attribute("axis", -1) :]
    result = over_axes(builder, data, axes, lambda n: Standardize(n, epsilon))
    result = combine(builder, "mul", result, source.value(1))
    bias = source.optional(2)
    return result if bias is None else combine(builder, "add", result, bias)


@imports("BatchNormalization", notes="Folds into a convolution before it; otherwise a layer.")
def import_batch_norm(builder: Builder, source: OnnxNode) -> View:
    data = source.view()
    source.attribute("momentum"), source.attribute("spatial")
    gamma, beta, mean, variance = (
        source.weights(position, "statistics").reshape(-1, *[1] * (len(data.shape) - 2))
        for position in range(1, 5)
    )
    with np.errstate(all="ignore"):
        scale = gamma / np.sqrt(variance + source.attribute("epsilon", 1e-5))
    main = builder.one_to_one(data)
    scales, biases = (builder.arranged_like(main, part) for part in (scale, beta - mean * scale))
    if scales.shape[:2] == biases.shape[:2] == (1, 1):
        return builder.elementwise(Affine.of(scales, biases), main)
    return combine(builder, "add", combine(builder, "mul", main, scale), beta - mean * scale)
