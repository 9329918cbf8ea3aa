"""How a convolution's windows lie in a strip, and what filling one costs."""

from dataclasses import dataclass

import numpy as np

from dlq.core.call import Cost, Params, Symbol, Table
from dlq.core.chip import Convolution, LoopCost
from dlq.core.fixed import Array, ceil_div, round_up


@dataclass(frozen=True)
class Strip:
    """As the fields of dlq_conv_q16_params."""

    conv: Convolution
    column: int  # 0 where the input is read in place
    advance: int
    length: int
    pixels: int

    @staticmethod
    def in_place(conv: Convolution, length: int) -> "Strip":
        return Strip(conv, 0, 1, length, conv.window.x.outputs)

    @staticmethod
    def of(conv: Convolution, multiple: int, pads_steps: bool, size: int, fewest: int) -> "Strip":
        """`pads_steps` keeps windows word aligned. A strip has `size` bytes, or `fewest` pixels."""
        y, x = conv.window.y, conv.window.x
        advance = x.stride if _shares_columns(conv) else x.kernel
        column = y.kernel * conv.inputs
        column += pads_steps * (advance * column % 2)
        length = max(round_up(x.kernel * column, multiple), 8)
        fitting = (size // 2 - length) // (advance * column) + 1
        strips = ceil_div(x.outputs, max(fitting, fewest if length <= 288 else fewest // 2))
        return Strip(conv, column, advance, length, ceil_div(x.outputs, strips))

    @property
    def step(self) -> int:
        """Elements from one window to the next."""
        return self.advance * self.column or self.conv.inputs

    @property
    def elements(self) -> int:
        return (self.pixels - 1) * self.step + self.length if self.column else 0

    @property
    def loop_pixels(self) -> int:
        """The most that one call of the loop gets."""
        return self.pixels if self.column else self.conv.pixels

    def arranged(self, weights: Array, spare: Array | int = 0) -> Array:
        """[output][ky][kx][input] as [output][length], with each output's `spare` in the gaps."""
        outputs, kernel_y, kernel_x, inputs = weights.shape
        filters = np.empty((outputs, self.length), weights.dtype)
        filters[:] = np.reshape(spare, (-1, 1))
        places = np.arange(kernel_x)[:, None] * self.column + np.arange(kernel_y * inputs)
        filters[:, places.ravel()] = weights.swapaxes(1, 2).reshape(outputs, -1)
        return filters

    def params(self) -> Params:
        conv, extras = self.conv, {}
        if conv.extra_weights is not None:
            extras = {
                "stage": Symbol(
                    "dlq_stage_shortcut" if conv.shortcut_channels else "dlq_stage_slopes"
                ),
                "extra_weights": Table(conv.extra_weights, alignment=16),
                "shortcut_channels": conv.shortcut_channels,
            }
        return extras | {
            "window": conv.window.params(conv.outputs),
            "groups": conv.groups,
            "length": self.length,
            "column": self.column,
            "advance": self.advance,
            "strip_pixels": min(self.pixels, 0xFFFF),
            "low": conv.low,
            "high": conv.high,
        }

    def passes(self, columns: int) -> tuple[int, int]:
        """For one row of outputs: the passes over the input, and the columns that they copy."""
        x, strips = self.conv.window.x, ceil_div(columns, self.pixels)
        copied = columns * self.advance + strips * (x.kernel - self.advance)
        return strips * (1 if _shares_columns(self.conv) else x.kernel), copied

    def cost(self, loop: LoopCost, per_copy: float, c_cost: float) -> Cost:
        """`per_copy` is the cycles for one pixel's channels of a group."""
        conv = self.conv

        def in_place(rows: int, columns: int, channels: int) -> float:
            runs = 1 if columns == conv.window.x.outputs else rows
            return 70 * c_cost + runs * (40 * c_cost + loop(rows * columns / runs, channels))

        def on_strips(rows: int, columns: int, channels: int) -> float:
            strips, (passes, copied) = ceil_div(columns, self.pixels), self.passes(columns)
            parts, kernel_y = ceil_div(channels * conv.groups, conv.outputs), conv.window.y.kernel
            calls = (30 + 110 * strips + passes * (90 + 110 * kernel_y)) * c_cost
            products = strips * loop(columns / strips, channels // parts)
            return 290 * c_cost + parts * (
                50 + rows * (calls + copied * kernel_y * per_copy + products)
            )

        def downwards(rows: int, columns: int, channels: int) -> float:
            strips, copied = ceil_div(rows, self.pixels), self.passes(rows)[1]
            filling = strips * 330 * c_cost + copied * (conv.window.y.kernel * per_copy + 1)
            return 120 + columns * (filling + strips * loop(rows / strips, channels))

        return downwards if conv.is_transposed else on_strips if self.column else in_place


def _shares_columns(conv: Convolution) -> bool:
    x = conv.window.x
    return x.dilation == 1 and x.stride <= x.kernel


def copy_cycles(length: int) -> float:
    """What dlq_interleave_assembly spends on one run without vectors."""
    if length % 2:
        return length // 3 * 8 + length % 3 * 4
    return length // 8 * 10 + length % 8 // 4 * 6 + length % 4 * 4


def stage_cycles(conv: Convolution) -> int:
    """What a layer with extra weights spends around each call of its loop."""
    return 30 + 70 * bool(conv.shortcut_channels) + 90 * (0 < conv.shortcut_channels < conv.outputs)
