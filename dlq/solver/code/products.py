"""Matrix products, with their sums in vector registers."""

from collections.abc import Callable, Sequence

import numpy as np

from dlq.core.fixed import Array, ceil_div
from dlq.solver.code.loops import Expr, Flat, Value, below
from dlq.solver.code.routine import Routine


def _block_width(outputs: int, lanes: int, rows: int) -> int:
    """Outputs to sum at once: enough to hide a multiply-add's latency, with little padding."""
    if outputs <= lanes // 2:
        return 1 << (outputs - 1).bit_length()
    vectors, most = ceil_div(outputs, lanes), 4 if rows <= 2 else 2
    return lanes * ceil_div(vectors, ceil_div(vectors, most))


class Matrix:
    """Constant [group][output][depth] weights, stored as [group][block][depth][output]."""

    def __init__(self, code: Routine, prefix: str, weights: Array, bias: Array, rows: int) -> None:
        self.code, (groups, self.outputs, self.depth) = code, weights.shape
        self.width = _block_width(self.outputs, code.lanes, rows)
        self.blocks = ceil_div(self.outputs, self.width)
        padding = ((0, 0), (0, -self.outputs % self.width))
        blocks = np.pad(weights, (*padding, (0, 0))).reshape(-1, self.width, self.depth)
        self.weights = code.table(f"{prefix}weights", blocks.swapaxes(1, 2))
        self.bias = code.table(f"{prefix}bias", np.pad(bias.reshape(groups, -1), padding))

    def multiply(
        self,
        source: Flat,
        starts: Sequence[Value],
        store: Callable[[int, Value, Expr], None],
        group: Value = 0,
    ) -> None:
        """Multiplies the rows that begin at `starts`. `store` gets a row, an output and its sum."""
        code, width = self.code, self.width
        with code.loop("block", self.blocks) as block:
            own = code.index("own", (group * self.blocks + block) * width)
            sums = [code.array(f"sums{row}", width) for row in range(len(starts))]
            with code.loop("c", width, is_lanes=True) as c:
                for each in sums:
                    code.move(each[c], self.bias[own + c])
            rows = list(zip(sums, starts, strict=True))
            with code.loop("k", self.depth) as k:
                # GCC would unroll and jam a single inner loop, and run out of registers.
                for half in filter(None, (rows[::2], rows[1::2])):
                    with code.loop("c", width, is_lanes=True) as c:
                        at = own * self.depth + k * width + c
                        weight = code.let("weight", self.weights[at])
                        for each, start in half:
                            code.add(each[c], source[start + k] * weight)
            is_ragged = self.blocks > 1 and self.outputs % width > 0
            for row, each in enumerate(sums):
                with (
                    code.loop("c", min(width, self.outputs), is_lanes=True) as c,
                    code.when(*[below(block * width + c, self.outputs)] * is_ragged),
                ):
                    store(row, block * width + c, each[c])


def matmul(code: Routine) -> None:
    (batch, rows, columns), depth, (a, b) = code.call.box, code.params["depth"], code.inputs
    with code.loop("n", batch) as n, code.loop("y", rows) as y, code.loop("x", columns) as x:
        total = code.let("total", 0.0)
        with code.loop("k", depth) as k:
            code.add(total, a[(n * rows + y) * depth + k] * b[(n * columns + x) * depth + k])
        code.set(code.out[(n * rows + y) * columns + x], total)
