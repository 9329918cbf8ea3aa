"""Runs a chip's usual loops down the columns of a tall and narrow output, as a spectrogram's."""

from collections.abc import Callable
from dataclasses import replace

from dlq.core.chip import Convolution, Packed, Variant

# Row by row it is slower than the usual way, so it is only for outputs too small to be streamed.
_WIDEST, _MOST_VALUES = 10, 16_384
_WORTH_IT = 0.95  # of the usual cycles


def downwards(
    suits: Callable[[Convolution], bool],
    pack: Callable[[Convolution], Packed],
    channel_step: int = 1,
) -> Variant:
    """`suits` and `pack` are those of the chip's dlq_conv_q16."""

    def pack_transposed(conv: Convolution) -> Packed:
        window = replace(conv.window, y=conv.window.x, x=conv.window.y)
        integers = replace(conv.integers, values=conv.integers.values.swapaxes(1, 2))
        packed = pack(replace(conv, window=window, integers=integers, is_transposed=True))
        return replace(packed, params=packed.params | {"window": conv.window.params(conv.outputs)})

    def accepts(conv: Convolution) -> bool:
        y, x = conv.window.y, conv.window.x
        box = y.outputs, x.outputs, conv.outputs
        return (
            1 < x.outputs <= min(_WIDEST, y.outputs // 2)
            and conv.pixels * conv.outputs <= _MOST_VALUES
            and conv.groups == y.dilation == x.dilation == 1
            and 1 < y.kernel >= y.stride
            and suits(conv)
            and pack_transposed(conv).cost(*box) < _WORTH_IT * pack(conv).cost(*box)
        )

    return Variant("dlq_conv_downwards_q16", accepts, pack_transposed, channel_step)
