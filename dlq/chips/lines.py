"""A line for each channel, in the layout of a chip's kernels."""

import math

import numpy as np

from dlq.chips import pie
from dlq.core.call import Params, Symbol, Table
from dlq.core.component import layout_of
from dlq.core.weights import Arithmetic, FixedWeights


def pack_lines(
    integers: FixedWeights, arithmetic: Arithmetic, row_size: int, is_linear: bool
) -> tuple[str, Params, int]:
    """The kernel, its parameters and its channel step. Lines repeat to fill whole vectors."""
    count = len(integers.bias)
    at = np.arange(math.lcm(count, pie.LANES)) % count
    tiled = FixedWeights(integers.values[at], integers.bias[at], integers.shift[at], integers.bits)
    unit = pie.UNITS.get(arithmetic)
    if unit and row_size % len(at) == 0 and unit.fits_blocks(tiled):
        loop = Symbol(
            "dlq_straight_lines_pie" if is_linear else "dlq_bent_lines_pie", "dlq_lines_c"
        )
        blocks = pie.blocks(tiled.values, tiled, "the two scales")
        return (
            "dlq_affine_lanes_q16",
            {"channels": len(at), "loop": loop, "blocks": blocks},
            pie.LANES,
        )
    lines = np.zeros(count, layout_of("dlq_line"))
    lines["scale"], lines["negative_scale"] = integers.values.T
    lines["bias"], lines["shift"] = integers.bias, integers.shift
    kernel = "dlq_affine_q16" if is_linear else "dlq_prelu_q16"
    return kernel, {"channels": count, "lines": Table(lines, "dlq_line")}, 1
