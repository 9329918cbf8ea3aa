"""An LSTM's cell in 16 bits, as in dlq_cell.h.

Most cells stay near 0, but in trained models some count the steps for ever, so no one exponent
serves. The code is a small float: its steps are 2^-14 up to 1/4, and double with each doubling of
the cell, up to 4096. Read as a number of exponent -14, it is a continuous function of the cell.
"""

import numpy as np

from dlq.core.fixed import INT16_MAX, Array

CODE_EXPONENT, CELL_EXPONENT = -14, -15  # the second is that of a cell while it is unpacked
LARGEST_CELL = 4095
_SEGMENT_BITS = 11


def compand(cells: Array) -> Array:
    size = np.minimum(np.abs(cells), LARGEST_CELL)
    doublings = np.maximum(np.frexp(np.maximum(size, 0.125))[1] + 2, 0)
    return np.copysign(np.ldexp(size, -doublings) + doublings / 8, cells)


def expand(codes: Array) -> Array:
    size = np.minimum(np.abs(codes), INT16_MAX * 2.0**CODE_EXPONENT)
    doublings = np.maximum(np.floor(size * 8) - 1, 0)
    return np.copysign((size - doublings / 8) * np.exp2(doublings), codes)


def pack(cells: Array) -> Array:
    """From integers of CELL_EXPONENT."""
    size = np.abs(cells)
    doublings = np.maximum(np.frexp(size)[1] - _SEGMENT_BITS - 2, 0).astype(np.int64)
    codes = ((size + (1 << doublings)) >> (doublings + 1)) + (doublings << _SEGMENT_BITS)
    return (np.sign(cells) * np.minimum(codes, INT16_MAX)).astype(np.int16)


def unpack(codes: Array) -> Array:
    size = np.minimum(np.abs(codes.astype(np.int64)), INT16_MAX)
    doublings = np.maximum((size >> _SEGMENT_BITS) - 1, 0)
    return np.sign(codes) * ((size - (doublings << _SEGMENT_BITS)) << (doublings + 1))
