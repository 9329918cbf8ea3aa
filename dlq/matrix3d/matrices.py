"""The three matrix types as Python values."""

from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array

ITEM_TYPES: dict[str, np.dtype[np.generic]] = {
    "dl_matrix3d_t *": np.dtype(np.float32),
    "dl_matrix3du_t *": np.dtype(np.uint8),
    "dl_matrix3dq_t *": np.dtype(np.int16),
}


@dataclass(eq=False)
class Quantized:
    """A dl_matrix3dq_t. The other two types are plain arrays."""

    items: Array
    exponent: int

    def real(self) -> Array:
        return np.ldexp(self.items.astype(np.float64), self.exponent)


Matrix = Array | Quantized


def items_of(matrix: Matrix) -> Array:
    return matrix.items if isinstance(matrix, Quantized) else matrix


def four_axes(items: Array) -> tuple[int, ...]:
    """n, h, w and c. Missing axes are the leading ones."""
    return (1,) * (4 - items.ndim) + items.shape
