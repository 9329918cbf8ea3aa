"""ONNX operators that only move data. They change a view's positions, and add no layer."""

from dataclasses import replace

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.core.index_map import PADDING
from dlq.core.sizes import check_tensor_size
from dlq.ops.builder import Builder, View
from dlq.ops.embedding import embed
from dlq.ops.registry import OnnxNode, imports
from dlq.ops.selecting import curve, is_nonzero

_FLOAT_TYPES = {1, 10, 11, 16}  # TensorProto: float, float16, double, bfloat16
_BOOL = 9
_WIDE_INTEGER_TYPES = {6, 7}  # int32, int64


@imports(
    *("Identity", "Reshape", "Transpose", "Flatten", "Squeeze", "Unsqueeze", "Split", "Slice"),
    *(
        "GatherND",
        "GatherElements",
        "ReverseSequence",
        "Expand",
        "Tile",
        "DepthToSpace",
        "SpaceToDepth",
    ),
    runs_in="no layer, or a copy",
    notes="Shapes, axes and indices are constant.",
    takes_integers=True,
)
def import_movement(builder: Builder, source: OnnxNode) -> list[View]:
    rest = [source.constant(i, "indices or shape") for i in range(1, len(source.inputs))]
    data = source.view()
    source.read_attributes.update(source.attributes)
    return [data.moved(index) for index in source.evaluate([data.index, *rest])]


@imports(
    "Gather",
    runs_in="no layer, or a copy",
    notes="Constant indices; or an embedding, where an input picks rows of a constant table.",
    takes_integers=True,
)
def import_gather(builder: Builder, source: OnnxNode) -> View:
    if isinstance(table := source.value(0), np.ndarray):
        return embed(builder, table, source.view(1), source.attribute("axis", 0))
    return import_movement(builder, source)[0]


@imports("Dropout", runs_in="no layer", notes="Not in training mode.")
def import_dropout(builder: Builder, source: OnnxNode) -> View:
    source.attribute("ratio"), source.attribute("seed")
    if source.constant(2, "training mode", False):
        raise UnsupportedError("it is in training mode")
    return source.view()


@imports(
    "Cast",
    runs_in="no layer",
    notes="To a float type. To int32, int64 or bool it may take a float layer.",
    takes_integers=True,
)
def import_cast(builder: Builder, source: OnnxNode) -> View:
    data, target = source.view(), source.attribute("to")
    if target in _FLOAT_TYPES:
        return replace(data, is_integer=False)
    if data.is_integer and target in _WIDE_INTEGER_TYPES:
        return data
    if target in _WIDE_INTEGER_TYPES:
        return replace(curve(builder, data, "trunc"), is_integer=True)
    if target == _BOOL:
        return is_nonzero(builder, data)
    raise UnsupportedError("it casts to a narrow integer or another type that dlq lacks")


@imports(
    "Pad",
    runs_in="no layer, or a copy",
    notes="Constant, edge, reflect and wrap, on any axes; negative pads crop.",
    takes_integers=True,
)
def import_pad(builder: Builder, source: OnnxNode) -> View:
    data, mode = source.view(), source.attribute("mode", "constant")
    rank = len(data.shape)
    pads = np.zeros((rank, 2), int)
    pads[source.constant(3, "axes", np.arange(rank))] = np.reshape(
        source.setting(1, "pads"), (2, -1)
    ).T
    check_tensor_size(builder.layer_name, data.shape + np.maximum(pads, 0).sum(1))
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise UnsupportedError(f"its mode is {mode!r}")

    crops, pads = np.maximum(-pads, 0), np.maximum(pads, 0)

    def cropped(index: Array) -> Array:
        ends = zip(crops, index.shape, strict=True)
        return index[tuple(slice(low, max(size - high, 0)) for (low, high), size in ends)]

    if mode != "constant":
        return data.moved(np.pad(cropped(data.index), pads, mode))
    fill = float(np.ravel(source.setting(2, "value", 0.0))[0])
    if fill != data.fill and (data.index < 0).any():
        data = builder.one_to_one(data)
    return replace(
        data, index=cropped(np.pad(data.index, pads, constant_values=PADDING)), fill=fill
    )
