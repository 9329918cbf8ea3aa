"""Resize and Upsample. Nearest is only a view; linear blends four pixels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Reads, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array, Shape, round_shift
from dlq.core.graph import Op, Site, Tensor
from dlq.core.sizes import check_tensor_size
from dlq.core.stored import stored
from dlq.ops.builder import Builder, View
from dlq.ops.registry import OnnxNode, imports

_WEIGHT_BITS = 14


@stored("Interpolate")
@dataclass(frozen=True, eq=False)
class Interpolate(Op):
    shape: Shape  # of the input
    rows: Array  # the source position of each output row, within the input
    columns: Array

    @property
    def keeps_exponent(self) -> bool:
        return True

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return [0]

    def is_channelwise(self, channels: int) -> bool:
        return self.shape[2] == channels

    def with_channels(self, take: Array) -> Op:
        return replace(self, shape=(*self.shape[:2], len(take)))

    def _blends(self, axis: int, is_fixed: bool) -> Array:
        at = (self.rows, self.columns)[axis]
        weight_type = "<i4" if is_fixed else "<f8"
        blends = np.zeros(len(at), [("first", "<i4"), ("second", "<i4"), ("weight", weight_type)])
        blends["first"], blends["second"] = np.floor(at), np.ceil(at)
        blends["weight"] = np.rint(at % 1 * (1 << _WEIGHT_BITS)) if is_fixed else at % 1
        return blends

    def _blended(self, values: Array, is_fixed: bool) -> Array:
        values = values.reshape(len(values), *self.shape)
        for axis in (1, 0):
            blends = self._blends(axis, is_fixed)
            first, second = (values.take(blends[end], axis + 1) for end in ("first", "second"))
            weight = blends["weight"].astype(values.dtype).reshape(-1, *[1] * (2 - axis))
            rise = (second - first) * weight
            values = first + (round_shift(rise, _WEIGHT_BITS) if is_fixed else rise)
        return values

    def real(self, *inputs: Array) -> Array:
        return self._blended(inputs[0], is_fixed=False)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, inputs[0].fixed_exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self._blended(inputs[0].astype(np.int64), is_fixed=True).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        suffix, (_, width, channels) = "q16" if site.is_fixed else "real", self.shape
        rows, columns = (self._blends(axis, site.is_fixed) for axis in (0, 1))
        struct = f"dlq_blend_{suffix}"
        return Call(
            f"dlq_interpolate_{suffix}",
            {"rows": Table(rows, struct), "columns": Table(columns, struct), "channels": channels},
            (len(rows), len(columns), 1),
            len(columns) * channels,
            (Reads(width * channels, rows["first"], rows["second"]),),
        )


def _targets(source: OnnxNode, shape: tuple[int, ...]) -> tuple[Array, Array]:
    """The new length and the scale of every axis."""
    axes = source.attribute("axes", list(range(len(shape))))
    old, scales = np.array(shape), np.ones(len(shape), np.float32)
    sizes = source.constant(3, "sizes")
    if sizes is not None and sizes.size:
        new = old.copy()
        new[axes] = sizes
        return new, new.astype(np.float32) / old.astype(np.float32)
    scales[axes] = source.setting(2 if source.opset >= 11 else 1, "scales")
    return np.floor(old.astype(np.float32) * scales).astype(int), scales


def _coordinates(mode: str, old: int, new: int, scale: np.float32) -> Array:
    """Where each output lies in the input. float32 makes ties fall as in onnxruntime."""
    x = np.arange(new, dtype=np.float32)
    if mode == "asymmetric":
        return x / scale
    if mode == "align_corners" and old * scale != new:
        raise UnsupportedError("runtimes disagree on align_corners at this scale; give sizes")
    if mode == "align_corners":
        return x * (old - 1) / max(new - 1, 1)
    if mode == "tf_half_pixel_for_nn":
        return (x + 0.5) / scale
    if mode == "half_pixel_symmetric":
        return old / 2 * (1 - new / (old * scale)) + (x + 0.5) / scale - 0.5
    if mode in ("half_pixel", "pytorch_half_pixel"):
        return x if new == 1 and mode != "half_pixel" else (x + 0.5) / scale - 0.5
    raise UnsupportedError(f"its coordinate transformation is {mode!r}")


def _nearest(source: OnnxNode, at: Array, scale: np.float32) -> Array:
    if source.opset < 11:
        return np.ceil(at) if scale < 1 else np.floor(at)
    return {
        "round_prefer_floor": np.ceil(at - 0.5),
        "round_prefer_ceil": np.floor(at + 0.5),
        "floor": np.floor(at),
        "ceil": np.ceil(at),
    }[source.attribute("nearest_mode", "round_prefer_floor")]


@imports(
    "Resize",
    "Upsample",
    notes="Nearest on any axes, linear on up to two. No antialiasing, no region of interest.",
)
def import_resize(builder: Builder, source: OnnxNode) -> View:
    data, mode = source.view(), source.attribute("mode", "nearest")
    for name in ("cubic_coeff_a", "exclude_outside", "extrapolation_value", "nearest_mode"):
        source.attribute(name)  # without effect in the modes that are supported
    default = "half_pixel" if source.opset >= 11 else "asymmetric"
    transform = source.attribute("coordinate_transformation_mode", default)
    dims, scales = _targets(source, data.shape)
    check_tensor_size(builder.layer_name, dims.tolist())
    coordinates = {
        axis: _coordinates(transform, data.shape[axis], int(dims[axis]), scales[axis])
        for axis in np.flatnonzero(scales != 1).tolist()
    }
    if mode == "nearest" or not coordinates:
        for axis, at in coordinates.items():
            chosen = _nearest(source, at, scales[axis]).astype(int)
            data = data.moved(data.index.take(chosen, axis, mode="clip"))
        return data
    if mode not in ("linear", "bilinear") or len(coordinates) > 2:
        raise UnsupportedError(f"its mode is {mode!r}, on {len(coordinates)} axes")

    # The last axis to be resized becomes the columns, and whatever is slower the rows.
    order = builder.memory_order(data)
    resized = [axis for axis in order if axis in coordinates]
    rest = [axis for axis in order if axis not in coordinates]
    slower = resized[:-1] or [axis for axis in rest if order.index(axis) < order.index(resized[0])]
    faster = [axis for axis in rest if axis not in slower]
    height, channels = (math.prod(data.shape[axis] for axis in part) for part in (slower, faster))
    shape, order = (height, data.shape[resized[-1]], channels), [*slower, resized[-1], *faster]
    inside = [np.clip(coordinates[axis], 0, data.shape[axis] - 1).astype(float) for axis in resized]
    op = Interpolate(shape, inside[0] if len(inside) == 2 else np.arange(float(height)), inside[-1])
    tensor = builder.packed(data.transpose(order), shape)
    result = builder.add(op, [tensor], (len(op.rows), len(op.columns), channels))
    return builder.view(result, dims.tolist(), order)
