"""A network's constants in the layouts of the matrix3d API."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from dlq.core.fixed import Array, exponent_for, saturate


@dataclass(frozen=True, eq=False)
class Layer:
    name: str
    summary: str
    constants: Mapping[str, Array] = field(default_factory=dict)  # by role; each [n][h][w][c]
    exponent: int | None = None  # of the output
    reads: tuple[str, ...] = ()


@dataclass(frozen=True)
class Coefficients:
    name: str
    layers: tuple[Layer, ...]
    is_float: bool
    snr_db: float | None = None
    notes: tuple[str, ...] = ()


def per_channel(values: Array) -> Array:
    return values.reshape(1, 1, 1, -1)


def quantized(values: Array) -> tuple[Array, int]:
    """int16 items at the finest exponent that holds them all."""
    exponent = exponent_for(float(np.abs(values).max()))
    return saturate(np.rint(np.ldexp(values.astype(np.float64), -exponent))), exponent
