"""Looks tokens up in a constant table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Reads, Table
from dlq.core.chip import Chip
from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array, ceil_div, exponent_for, to_fixed
from dlq.core.graph import Node, Op, Site, Tensor
from dlq.core.shifts import Growth
from dlq.core.stored import stored
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.boundary import Read
from dlq.ops.builder import Builder, View
from dlq.ops.curve import Curve
from dlq.ops.registry import finite


@stored("Embedding")
@dataclass(frozen=True, eq=False)
class Embedding(Op):
    """Tokens stay floats, which hold each of them exactly. A negative one counts from the end."""

    table: Array  # [token][value]

    @property
    def has_weights(self) -> bool:
        return True

    @property
    def tokens(self) -> int:
        return len(self.table)

    @property
    def can_saturate(self) -> bool:
        return False

    @property
    def growth(self) -> Growth:
        return Growth.NOT

    def _rows(self, tokens: Array) -> Array:
        last = len(self.table) - 1
        return np.nan_to_num(tokens).clip(-last, last).astype(int)

    def real(self, *inputs: Array) -> Array:
        return self.table[self._rows(inputs[0])].astype(inputs[0].dtype)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, exponent_for(float(np.abs(self.table).max()))

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return to_fixed(self.table[self._rows(inputs[0])], site.output.fixed_exponent)

    def lower(self, site: Site, chip: Chip) -> Call:
        (rows, columns, width), exponent = site.output.shape, site.output.exponent
        table = self.table if exponent is None else to_fixed(self.table, exponent)
        params = {
            "table": Table(table, note="[token][value]"),
            "tokens": len(table),
            "row_bytes": width * site.output.item_bytes,
        }
        reads = (Reads.row_by_row(rows, columns),)
        return Call("dlq_embed", params, (rows, columns, 1), columns * width, reads)


def _plain_tokens(builder: Builder, tokens: View, count: int) -> View:
    """The tokens as they were given. Keras wraps negative ones first, which changes no row."""
    needed, steps = {tokens.tensor}, list[Node]()
    for node in reversed(builder.nodes):
        if node.output in needed and isinstance(node.op, Affine | Binary | Curve):
            steps.insert(0, node)
            needed = needed - {node.output} | set(node.inputs)
    source, size = needed.pop(), builder.tensors[tokens.tensor].size
    roots = [node.op for node in builder.nodes if node.output == source]
    if needed or not roots or not (isinstance(roots[0], Read) or roots[0].is_index):
        raise UnsupportedError("its indices must be constant, or an input of the model")
    every = np.resize(np.arange(1.0 - count, count), (ceil_div(2 * count, size), size))
    values = {source: every}
    for node in steps:
        values[node.output] = node.op.real(*(values[name] for name in node.inputs)).reshape(
            -1, size
        )
    if not np.array_equal(values[tokens.tensor] % count, every % count):
        raise UnsupportedError("it computes on its indices first")
    return replace(tokens, tensor=source)


def embed(builder: Builder, table: Array, tokens: View, axis: int) -> View:
    axis = range(table.ndim)[axis]
    rows = finite(np.moveaxis(table, axis, 0), "table")
    tensor = builder.packed(_plain_tokens(builder, tokens, len(rows)))
    shape = (*builder.as_pixels(tensor, tokens.index.size), rows[0].size)
    result = builder.add(Embedding(rows.reshape(len(rows), -1)), [tensor], shape)
    view, rank = builder.view(result, [*tokens.shape, *rows.shape[1:]]), len(tokens.shape)
    return view.moved(np.moveaxis(view.index, range(rank), range(axis, axis + rank)))
