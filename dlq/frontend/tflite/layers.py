"""Rules for layers with weights or windows. ONNX wants channels first, which costs dlq nothing."""

from typing import Any

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import ceil_div
from dlq.core.sizes import MAX_ROWS
from dlq.frontend.onnx.editing import Operand
from dlq.frontend.tflite.operation import Operation, integers, translates

_SAME = 0


def _on_planes(
    op: Operation, op_type: str, image: Operand, *rest: Operand, **given: Any
) -> Operand:
    result = op.add(op_type, op.transposed(image, 0, 3, 1, 2), *rest, **given)
    return op.transposed(result, 0, 2, 3, 1)


def _window(op: Operation, kernel: tuple[int, ...]) -> dict[str, Any]:
    strides = [op.option("StrideH"), op.option("StrideW")]
    dilations = [op.option("DilationHFactor", 1), op.option("DilationWFactor", 1)]
    window: dict[str, Any] = {"strides": strides, "kernel_shape": kernel}
    if dilations == [1, 1]:
        return window | ({"auto_pad": "SAME_UPPER"} if op.option("Padding") == _SAME else {})
    # onnxruntime cannot work out the padding of a dilated window.
    axes = zip(op.tensor().shape[1:3], kernel, strides, dilations, strict=True)
    totals = [max((ceil_div(n, s) - 1) * s + (k - 1) * d + 1 - n, 0) for n, k, s, d in axes]
    totals = totals if op.option("Padding") == _SAME else [0, 0]
    pads = [total // 2 for total in totals] + [total - total // 2 for total in totals]
    return window | {"dilations": dilations, "pads": pads}


@translates("CONV_2D", "DEPTHWISE_CONV_2D")
def _conv(op: Operation) -> Operand:
    is_depthwise, shape = op.operator.name != "CONV_2D", op.tensor(1).shape
    filters = op.transposed(op.real(1), *((3, 0, 1, 2) if is_depthwise else (0, 3, 1, 2)))
    groups = op.tensor().shape[3] // (1 if is_depthwise else shape[3])
    window = _window(op, shape[1:3])
    return op.fused(
        _on_planes(op, "Conv", op.real(0), filters, *op.reals(2), group=groups, **window)
    )


@translates("TRANSPOSE_CONV")
def _transposed_conv(op: Operation) -> Operand:
    kernel, strides = op.tensor(1).shape[1:3], [op.option("StrideH"), op.option("StrideW")]
    wanted = op.result.shape[1:3] if isinstance(op.value(0), str) else op.constant(0)[1:3]
    befores, afters = [], []
    for size, taps, stride, length in zip(
        op.tensor(2).shape[1:3], kernel, strides, map(int, wanted), strict=True
    ):
        spare = (size - 1) * stride + taps - length
        befores.append(max(spare, 0) // 2 if op.option("Padding") == _SAME else 0)
        afters.append(spare - befores[-1])
    result = _on_planes(
        op,
        "ConvTranspose",
        op.real(2),
        op.transposed(op.real(1), 3, 0, 1, 2),
        *op.reals(3),
        strides=strides,
        pads=[*befores, *(max(after, 0) for after in afters)],
        output_padding=[max(-after, 0) for after in afters],
    )
    return op.fused(result)


@translates("MAX_POOL_2D", "AVERAGE_POOL_2D", "L2_POOL_2D")
def _pool(op: Operation) -> Operand:
    window = _window(op, (op.option("FilterHeight"), op.option("FilterWidth")))
    if op.operator.name == "L2_POOL_2D":
        squares = op.add("Pow", op.value(), 2.0)
        return op.fused(op.add("Sqrt", _on_planes(op, "AveragePool", squares, **window)))
    kind = "MaxPool" if op.operator.name == "MAX_POOL_2D" else "AveragePool"
    return op.fused(_on_planes(op, kind, op.value(), **window))


@translates("FULLY_CONNECTED")
def _dense(op: Operation) -> Operand:
    if op.option("WeightsFormat"):
        raise UnsupportedError("its weights are shuffled")
    if op.option("KeepNumDims") and op.rank() != 2:
        product = op.add("MatMul", op.real(0), op.transposed(op.real(1), 1, 0))
        return op.fused(op.add("Add", product, op.real(2)) if op.has(2) else product)
    rows = op.reshaped(op.real(0), -1, op.tensor(1).shape[1])
    return op.fused(op.add("Gemm", rows, op.real(1), *op.reals(2), transB=1))


@translates("BATCH_MATMUL")
def _batch_matmul(op: Operation) -> Operand:
    def side(position: int, is_swapped: bool) -> Operand:
        rank, value = op.rank(position), op.real(position)
        return op.transposed(value, *range(rank - 2), rank - 1, rank - 2) if is_swapped else value

    return op.add("MatMul", side(0, op.option("AdjX")), side(1, op.option("AdjY")))


@translates("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR")
def _resize(op: Operation) -> Operand:
    is_aligned, is_centred = op.option("AlignCorners"), op.option("HalfPixelCenters")
    old = op.tensor().shape
    new = op.result.shape[1:3] if isinstance(op.value(1), str) else op.constant(1).ravel().tolist()
    if op.operator.name == "RESIZE_BILINEAR":
        mode = "align_corners" if is_aligned else "half_pixel" if is_centred else "asymmetric"
        sizes = integers(old[0], old[3], *new)
        return _on_planes(
            op,
            "Resize",
            op.value(),
            "",
            "",
            sizes,
            mode="linear",
            coordinate_transformation_mode=mode,
        )
    value = op.value()
    for axis, length in enumerate(new, 1):
        if not 0 < length <= MAX_ROWS:
            raise UnsupportedError(f"it resizes to {length} pixels")
        ends = int(bool(is_aligned) and length > 1)
        scale = np.float32(old[axis] - ends) / np.float32(length - ends)
        at = (np.arange(length, dtype=np.float32) + np.float32(0.5 * is_centred)) * scale
        chosen = np.floor(at + np.float32(0.5 * is_aligned)).clip(0, old[axis] - 1)
        value = op.add("Gather", value, chosen.astype(np.int64), axis=axis)
    return value


@translates("DEPTH_TO_SPACE", "SPACE_TO_DEPTH")
def _blocks(op: Operation) -> Operand:
    kind = "DepthToSpace" if op.operator.name == "DEPTH_TO_SPACE" else "SpaceToDepth"
    return _on_planes(op, kind, op.value(), blocksize=op.option("BlockSize"))
