"""The usual first layer of a picture model, as dlq_picture_q16 takes it."""

import numpy as np

from dlq.chips.mac16 import channel_stages
from dlq.core.call import Symbol, Table
from dlq.core.chip import Convolution, Packed, Variant
from dlq.core.fixed import ceil_div
from dlq.core.weights import NARROW_BITS

# From dlq_arch.h: where in the window each weight's input lies. The fourth weight is 0.
_PLACES = [2, 18, 4, 0, *range(10, 18), *range(19, 27), 5, 6, 7, 8, 3, 0, 1, 9]
_MOST_PADDED_PIXELS, _FEWEST_PIXELS = 48, 4


def _suits(conv: Convolution) -> bool:
    x = conv.window.x
    is_usual = conv.integers.values.shape[1:] == (3, 3, 3) and (x.stride, x.dilation) == (2, 1)
    fills_words = x.size % 2 == 0 and x.pad + x.pad_after <= 1 and x.outputs >= _FEWEST_PIXELS
    return is_usual and fills_words and conv.groups == 1 and not conv.codes


def _pack(conv: Convolution) -> Packed:
    x, is_narrow = conv.window.x, conv.integers.bits == NARROW_BITS
    rows = conv.integers.values.reshape(conv.outputs, 3, 9)[..., :: -1 if x.pad else 1]
    filters = rows.reshape(conv.outputs, -1)[:, _PLACES] * (np.arange(len(_PLACES)) != 3)
    name = f"{'left' if x.pad else 'right'}wards_{'narrow' if is_narrow else 'wide'}_{conv.form}"
    padded_pixels = min(x.outputs, _MOST_PADDED_PIXELS)
    params = {
        "window": conv.window.params(conv.outputs),
        "loop": Symbol(f"dlq_{name}_mac16", "dlq_picture_dots_c"),
        "weights": Table(filters.astype(np.int16), note="in the order of dlq_picture_dots"),
        "channels": Table(channel_stages(conv.integers)[:-1], "dlq_channel"),
        "padded_pixels": padded_pixels,
        "low": conv.low,
        "high": conv.high,
    }
    per_output = 35 + 2 * (not is_narrow) + (conv.form == "clamp")

    def cost(height: int, width: int, channels: int) -> float:
        runs = 1 + (x.pad + x.pad_after) / ceil_div(x.outputs, width)
        return 400 + height * (runs * (120 + 38 * channels) + width * channels * per_output)

    return Packed(params, cost, 2 * (34 + 6 * padded_pixels))


VARIANT = Variant("dlq_picture_q16", _suits, _pack)
