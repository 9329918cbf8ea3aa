"""Rules for operators that move values, or that work on shapes."""

import math

import numpy as np
from onnx import TensorProto

from dlq.core.errors import UnsupportedError
from dlq.core.sizes import check_tensor_size
from dlq.frontend.onnx.editing import Operand
from dlq.frontend.tflite.operation import Operation, integers, translates
from dlq.frontend.tflite.scope import onnx_type

_FAR = 1 << 40  # past either end of any axis
_SAME_IN_ONNX = {"TILE": "Tile", "BROADCAST_TO": "Expand", "RANGE": "Range", "SHAPE": "Shape"}


@translates(*_SAME_IN_ONNX)
def _same(op: Operation) -> Operand:
    return op.add(_SAME_IN_ONNX[op.operator.name], *op.values)


@translates("RESHAPE")
def _reshape(op: Operation) -> Operand:
    if op.has(1) and op.rank(1) == 1:
        return op.add("Reshape", op.value(), op.value(1), allowzero=1)
    return op.reshaped(op.value(), *(op.option("NewShape", ()) or op.result.shape))


@translates("SQUEEZE")
def _squeeze(op: Operation) -> Operand:
    axes = op.option("SqueezeDims", ())
    return op.add("Squeeze", op.value(), *[integers(*axes)] * bool(axes))


@translates("EXPAND_DIMS")
def _expand_dims(op: Operation) -> Operand:
    return op.add("Unsqueeze", op.value(), op.flat(1))


@translates("TRANSPOSE")
def _transpose(op: Operation) -> Operand:
    return op.transposed(op.value(), *(op.constant(1) % op.rank()).tolist())


@translates("CONCATENATION")
def _concatenate(op: Operation) -> Operand:
    return op.fused(op.add("Concat", *op.values, axis=op.option("Axis")))


@translates("PACK")
def _pack(op: Operation) -> Operand:
    axis = op.option("Axis")
    parts = [op.add("Unsqueeze", value, integers(axis)) for value in op.values]
    return op.add("Concat", *parts, axis=axis)


@translates("UNPACK")
def _unpack(op: Operation) -> list[str]:
    places = map(np.array, range(len(op.operator.outputs)))
    return [op.add("Gather", op.value(), at, axis=op.option("Axis")) for at in places]


@translates("SPLIT")
def _split(op: Operation) -> list[str]:
    count, axis = len(op.operator.outputs), op.constant(0).item()
    return op.several("Split", op.value(1), count=count, axis=axis, num_outputs=count)


@translates("SPLIT_V")
def _split_by_sizes(op: Operation) -> list[str]:
    sizes, axis = op.constant(1), op.constant(2).item()
    sizes = np.where(sizes < 0, op.tensor().shape[axis] - sizes[sizes >= 0].sum(), sizes)
    return op.several("Split", op.value(), sizes, count=len(op.operator.outputs), axis=axis)


@translates("SLICE")
def _slice(op: Operation) -> Operand:
    data, begin, size = op.values
    is_open = op.add("Less", size, integers(0))
    ends = op.add("Where", is_open, integers(_FAR), op.add("Add", begin, size))
    return op.add("Slice", data, begin, ends)


@translates("STRIDED_SLICE")
def _strided_slice(op: Operation) -> Operand:
    def has(mask: str, position: int) -> bool:
        return bool(op.option(f"{mask}Mask") >> position & 1)

    given = list(zip(*(op.constant(position).tolist() for position in (1, 2, 3)), strict=True))
    added = sum(has("NewAxis", position) for position in range(len(given)))
    cuts, shrunk, new, axis = [], list[int](), list[int](), 0
    for position, (begin, end, step) in enumerate(given):
        if has("Ellipsis", position):
            axis += op.rank() - (len(given) - added - 1)
        elif has("NewAxis", position):
            new.append(axis + len(new) - len(shrunk))
        else:
            end += begin * op.option("Offset")
            first, last = (0, _FAR) if step > 0 else (-1, -_FAR)
            begin = first if has("Begin", position) else begin
            end = last if has("End", position) else end
            if has("ShrinkAxis", position):
                end, step = begin + 1 or _FAR, 1
                shrunk.append(axis)
            cuts.append((begin, end, axis, step))
            axis += 1
    value = op.add("Slice", op.value(), *np.array(cuts, np.int64).T) if cuts else op.value()
    value = op.add("Squeeze", value, integers(*shrunk)) if shrunk else value
    return op.add("Unsqueeze", value, integers(*new)) if new else value


@translates("REVERSE_V2")
def _reverse(op: Operation) -> Operand:
    axes = op.constant(1).ravel()
    back = np.full_like(axes, -1)
    return op.add("Slice", op.value(), back, back * _FAR, axes, back)


@translates("GATHER")
def _gather(op: Operation) -> Operand:
    if op.option("BatchDims"):
        raise UnsupportedError("it has batch dimensions")
    return op.add("Gather", *op.values, axis=op.option("Axis"))


@translates("GATHER_ND")
def _gather_nd(op: Operation) -> Operand:
    return op.add("GatherND", *op.values)


@translates("EMBEDDING_LOOKUP")
def _embedding(op: Operation) -> Operand:
    return op.add("Gather", op.value(1), op.value(0))


@translates("PAD", "PADV2", "MIRROR_PAD")
def _pad(op: Operation) -> Operand:
    pads = op.constant(1)
    if op.operator.name != "MIRROR_PAD":
        fill = [op.constant(2).reshape(())] if op.has(2) else []
        return op.add("Pad", op.value(), pads.T.ravel(), *fill)
    value, mode = op.value(), "symmetric" if op.option("Mode") else "reflect"
    for axis in np.flatnonzero(pads.any(1)).tolist():
        check_tensor_size(op.result.name, [pads[axis].sum()])
        places = np.pad(np.arange(op.tensor().shape[axis]), pads[axis], mode)  # type: ignore[call-overload]
        value = op.add("Gather", value, places, axis=axis)
    return value


@translates("FILL")
def _fill(op: Operation) -> Operand:
    return op.add("Expand", op.value(1), op.value(0))


@translates("ZEROS_LIKE")
def _zeros(op: Operation) -> Operand:
    zeros = op.add("ConstantOfShape", op.add("Shape", op.value()))
    return op.add("Cast", zeros, to=onnx_type(op.result))


@translates("RANK")
def _rank(op: Operation) -> Operand:
    return np.array(op.rank())


@translates("BROADCAST_ARGS")
def _broadcast_shapes(op: Operation) -> Operand:
    zeros = op.add("Cast", op.add("ConstantOfShape", op.value(0)), to=TensorProto.INT64)
    return op.add("Shape", op.add("Expand", zeros, op.value(1)))


@translates("SPACE_TO_BATCH_ND")
def _space_to_batch(op: Operation) -> Operand:
    blocks, pads, (batch, *rest) = op.constant(1).tolist(), op.constant(2), op.tensor().shape
    count, channels = len(blocks), rest[len(blocks) :]
    all_pads = np.pad(pads, ((1, len(channels)), (0, 0)))
    sizes = [(n + int(pad)) // b for n, pad, b in zip(rest, pads.sum(1), blocks, strict=False)]
    axes = [length for pair in zip(sizes, blocks, strict=True) for length in pair]
    split = op.reshaped(op.add("Pad", op.value(), all_pads.T.ravel()), batch, *axes, -1)
    order = [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), 2 * count + 1]
    return op.reshaped(op.transposed(split, *order), -1, *sizes, *channels)


@translates("BATCH_TO_SPACE_ND")
def _batch_to_space(op: Operation) -> Operand:
    blocks, crops, (_, *rest) = op.constant(1).tolist(), op.constant(2), op.tensor().shape
    count, sizes, channels = len(blocks), rest[: len(blocks)], rest[len(blocks) :]
    split = op.reshaped(op.value(), *blocks, -1, *sizes, math.prod(channels))
    pairs = [axis for i in range(count) for axis in (count + 1 + i, i)]
    full = np.multiply(sizes, blocks)
    joined = op.reshaped(op.transposed(split, count, *pairs, 2 * count + 1), -1, *full, *channels)
    return op.add("Slice", joined, crops[:, 0], full - crops[:, 1], np.arange(1, count + 1))
