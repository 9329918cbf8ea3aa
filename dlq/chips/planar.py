"""Depthwise 3x3 filters on copies of the input's lines, as dlq_depthwise_planar_q16 takes them."""

from dlq.chips.mac16 import ASSEMBLY, is_3x3
from dlq.core.call import Symbol
from dlq.core.chip import Convolution, Packed, Variant
from dlq.core.fixed import ceil_div

_PLANE_WORDS, _FEWEST_ROWS = 42, 3  # DLQ_PLANE_WORDS and DLQ_PLANAR_ROWS
_LONGEST, _CHANNELS = _PLANE_WORDS - 2, 8
_WORTH_IT = 0.93  # of the usual cycles, for its scratch


def _pack(conv: Convolution) -> Packed:
    usual = ASSEMBLY.pack_taps(conv)

    def cost(rows: int, columns: int, channels: int) -> float:
        if rows < _FEWEST_ROWS:
            return 20 + usual.cost(rows, columns, channels)
        is_tall = min(rows, _LONGEST) > columns and rows == conv.window.y.outputs
        lines, length = (columns, rows) if is_tall else (rows, columns)
        pieces, parts = ceil_div(length, _LONGEST), ceil_div(channels, _CHANNELS)
        filling = (lines + 2) * (pieces * 65 + 10 * length)
        calls = pieces * (250 + lines * 85) + 330 * is_tall
        return 150 + parts * (filling + calls) + channels * lines * (22 * pieces + 16 * length)

    params = usual.params | {"planar_loop": Symbol(f"dlq_planar_{conv.form}_mac16", "dlq_planar_c")}
    lines_bytes = 3 * 2 * _CHANNELS * _PLANE_WORDS
    scratch = max(lines_bytes + 2 * _CHANNELS + 4, usual.scratch_bytes)
    return Packed(params, cost, scratch, small_scratch=(_FEWEST_ROWS, usual.scratch_bytes))


def _suits(conv: Convolution) -> bool:
    y, x = conv.window.y, conv.window.x
    if not is_3x3(conv) or {y.stride, x.stride, y.dilation, x.dilation} != {1}:
        return False
    usual, box = ASSEMBLY.pack_taps(conv), (y.outputs, x.outputs, conv.outputs)
    is_narrow = "narrow" in usual.params["loop"].name
    return is_narrow and not conv.codes and _pack(conv).cost(*box) < _WORTH_IT * usual.cost(*box)


VARIANT = Variant("dlq_depthwise_planar_q16", _suits, _pack, 4)
