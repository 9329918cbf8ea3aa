"""Runs a packed convolution from weights of 8 bits, which are widened into scratch."""

from dlq.core.call import Params
from dlq.core.chip import Packed
from dlq.core.fixed import round_up

# Scratch for widened weights. Strips are filled again for each block, so they get larger ones.
_BLOCK_BYTES, _BLOCK_BYTES_WITH_STRIPS = 4096, 16384


def with_widening(plain: Packed, widening: Params, per_channel: float, lanes: int = 1) -> Packed:
    """`plain` is the layer as if its weights were int16. Widening takes `per_channel` cycles."""
    conv = {key: value for key, value in plain.params.items() if key != "weights"}
    filter_bytes, outputs = 2 * conv["filter_step"], conv["window"]["out_channels"]
    room = _BLOCK_BYTES_WITH_STRIPS if conv["column"] else _BLOCK_BYTES
    block = min(max(room // filter_bytes // lanes, 1) * lanes, round_up(outputs, lanes))
    # MAC16 takes weights one halfword off a word, and reads a little beyond them.
    start = round_up(plain.scratch_bytes, 16) // 2 + (lanes == 1)

    def cost(rows: int, columns: int, channels: int) -> float:
        blocks, rest = divmod(channels, block)
        sums = blocks * (60 + plain.cost(rows, columns, block))
        sums += 60 + plain.cost(rows, columns, round_up(rest, lanes)) if rest else 0
        return 200 + channels * per_channel + sums

    params = {"conv": conv | {"widened_at": start}, **widening, "widened_channels": block}
    return Packed(params, cost, 2 * start + block * filter_bytes + 8, plain.stand_in)
