"""Rules for the magnitudes of a Fourier transform."""

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.sizes import check_tensor_size
from dlq.frontend.onnx.editing import Operand
from dlq.frontend.tflite.operation import Operation, translates

_MOVES = ("RESHAPE", "SQUEEZE", "EXPAND_DIMS", "TRANSPOSE", "SLICE", "STRIDED_SLICE")


def _is_read_as_magnitudes(op: Operation) -> bool:
    spectra = set(op.operator.outputs)
    for later in op.scope.graph.operators:
        if later.name in ("COMPLEX_ABS", "SHAPE") or spectra.isdisjoint(later.inputs):
            continue
        if later.name not in _MOVES:
            return False
        spectra.update(later.outputs)
    return spectra.isdisjoint(op.scope.graph.outputs)


@translates("RFFT2D")
def _magnitudes(op: Operation) -> Operand:
    """They are taken here, so that no tensor is complex."""
    if not _is_read_as_magnitudes(op):
        raise UnsupportedError("dlq gives only its magnitudes, so COMPLEX_ABS must follow it")
    (rows, length), size = op.constant(1).tolist(), op.tensor().shape[-1]
    if rows != 1 or op.tensor().shape[-2] != 1 or length < 1:
        raise UnsupportedError("dlq transforms along one axis only")
    check_tensor_size(op.result.name, (size, length))
    turns = np.outer(np.arange(size), np.arange(length // 2 + 1)) % length / length
    is_taken = np.arange(size)[:, None] < length
    parts = [
        op.add("MatMul", op.real(0), wave(2 * np.pi * turns) * is_taken)
        for wave in (np.cos, np.sin)
    ]
    return op.add("Sqrt", op.add("Add", *(op.add("Mul", part, part) for part in parts)))


@translates("COMPLEX_ABS")
def _already_taken(op: Operation) -> Operand:
    return op.value()
