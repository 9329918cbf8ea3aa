"""Plain 3x3 convolutions, as dlq_winograd_q16 takes them."""

from dataclasses import replace

import numpy as np

from dlq.chips.mac16 import WEIGHTS_AFTER, WEIGHTS_BEFORE, channel_stages
from dlq.core.call import Symbol, Table
from dlq.core.chip import Convolution, Packed, Variant
from dlq.core.fixed import INT16_MIN, ceil_div

_PLANE_BYTES, _FEWEST_PIXELS = 600, 8
# Cycles for two outputs beside their products, and for a word of each plane.
_PER_PAIR, _PER_WORD = 36, 23


def _pack(conv: Convolution) -> Packed:
    top, middle, bottom = conv.integers.values.astype(np.int64).swapaxes(0, 1)
    assert not ((top + middle + bottom) % 2).any()
    parts = [(top + middle + bottom) // 2, (top - middle + bottom) // 2, top, bottom]
    filters = np.stack(parts, axis=1).astype(np.int16)
    offset = replace(conv.integers, bias=conv.integers.bias - INT16_MIN * parts[0].sum((1, 2)))
    width, length = conv.window.x.outputs, 3 * conv.inputs
    pixels = ceil_div(
        width, ceil_div(width, max(_PLANE_BYTES // (2 * conv.inputs) - 2, _FEWEST_PIXELS))
    )
    column = (pixels + 2) * conv.inputs
    params = {
        "window": conv.window.params(conv.outputs),
        "loop": Symbol(f"dlq_dots_two_rows_{conv.form}_mac16", "dlq_dots_two_rows_c"),
        "weights": Table(
            np.pad(filters.ravel(), (WEIGHTS_BEFORE, WEIGHTS_AFTER)),
            note="a spare halfword, then each filter as dlq_winograd_q16 takes it",
            start=WEIGHTS_BEFORE,
        ),
        "channels": Table(channel_stages(offset), "dlq_channel"),
        "filter_step": 4 * length,
        "length": length,
        "column": column,
        "strip_pixels": pixels,
        "low": conv.low,
        "high": conv.high,
    }

    def cost(rows: int, columns: int, channels: int) -> float:
        strips = ceil_div(columns, pixels)
        filling = (columns + 2 * strips) * conv.inputs / 2 * _PER_WORD + 300 + 330 * strips
        products = columns * (30 + channels * (4 * length + _PER_PAIR))
        return 150 + column / 2 + ceil_div(rows, 2) * (filling + products)

    plain = Table(channel_stages(conv.integers)[:-1], "dlq_channel")
    return Packed(
        {"conv": params, "plain_channels": plain}, cost, 2 * (5 * column + pixels * conv.outputs)
    )


VARIANT = Variant("dlq_winograd_q16", lambda conv: conv.pairs_rows, _pack, takes_any_step=False)
