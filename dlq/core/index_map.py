"""Data movement as three small tables: element (y, x, c) pairs with rows[y] + columns[x] + ...

Any index array factors this way, at worst with one table as long as the tensor.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from itertools import combinations_with_replacement

import numpy as np

from dlq.core.call import Params, Reads, Table
from dlq.core.fixed import Array, Shape
from dlq.core.sizes import MAX_ROWS
from dlq.core.stored import stored

PADDING = -1


@stored("IndexMap")
@dataclass(frozen=True, eq=False)
class IndexMap:
    rows: Array  # in units of row_size
    columns: Array
    channels: Array
    row_size: int

    @staticmethod
    def of(index: Array, shape: Shape, row_size: int) -> IndexMap:
        """Factors `index`, as `shape` if it can, and in rows of `row_size` if it stays in them."""
        dims = index.shape
        groupings = [
            (math.prod(dims[:i]), math.prod(dims[i:j]), math.prod(dims[j:]))
            for i, j in combinations_with_replacement(range(len(dims) + 1), 2)
        ]
        candidates = (box for box in [shape, *sorted(groupings, key=sum)] if box[0] <= MAX_ROWS)
        rows, columns, channels = next(
            tables for box in candidates if (tables := _factor(index.reshape(box)))
        )
        within = np.unique(rows[rows >= 0] % row_size)
        if len(within) == 1 and within[0] + columns.max() + channels.max() < row_size:
            columns = np.where(columns < 0, PADDING, columns + within[0])
            return IndexMap(rows // row_size, columns, channels, row_size)
        return IndexMap(rows, columns, channels, 1)

    @staticmethod
    def identity(shape: Shape) -> IndexMap:
        height, width, channels = shape
        return IndexMap(
            np.arange(height), np.arange(width) * channels, np.arange(channels), width * channels
        )

    @property
    def shape(self) -> Shape:
        return len(self.rows), len(self.columns), len(self.channels)

    def flat(self) -> Array:
        y, x, c = np.ix_(self.rows * self.row_size, self.columns, self.channels)
        index = y + x + c
        index[self.rows < 0] = index[:, self.columns < 0] = index[..., self.channels < 0] = PADDING
        return index.ravel()

    def merged(self) -> IndexMap:
        """The same map with each row as one run, where that needs no larger table."""
        row = replace(self, rows=np.zeros(1, int)).flat()
        if len(self.channels) > 1 and not _is_linear(row):
            return self
        return replace(self, columns=np.zeros(1, int), channels=row)

    def repeats(self) -> int:
        """How often a nearest resize takes each pixel along a row, or else 0."""
        times = int(np.argmax(self.columns != self.columns[0]))
        if times < 2 or self.rows.min() < 0 or len(self.columns) % times:
            return 0
        once = self.columns[::times]
        is_run = _is_linear(self.channels) and (np.diff(self.channels) == 1).all()
        is_even = _is_linear(once) and np.array_equal(once.repeat(times), self.columns)
        return times if is_run and is_even else 0

    def reads(self) -> Reads:
        reach = int(max(self.columns.max() + self.channels.max(), 0)) // self.row_size
        # A row of padding reads nothing; it counts as reading what the row before it read.
        is_real = self.rows >= 0
        nearest = np.maximum.accumulate(
            np.where(is_real, np.arange(len(is_real)), is_real.argmax())
        )
        first = np.maximum(self.rows[nearest], 0)
        return Reads(self.row_size, first, first + reach)

    def params(self) -> Params:
        return {
            "y": _axis(self.rows),
            "x": _axis(self.columns),
            "c": _axis(self.channels),
            "channels": len(self.channels),
        }


def _factor(index: Array) -> tuple[Array, Array, Array] | None:
    y, x, c = np.unravel_index(np.argmax(index >= 0), index.shape)
    lines = [line.astype(np.int64) for line in (index[:, x, c], index[y, :, c], index[y, x])]
    lowest = [line[line >= 0].min(initial=max(index[y, x, c], 0)) for line in lines]
    origin = sum(lowest) - 2 * max(int(index[y, x, c]), 0)
    rows, columns, channels = (
        np.where(line < 0, PADDING, line - low + start)
        for line, low, start in zip(lines, lowest, (origin, 0, 0), strict=True)
    )
    if np.array_equal(IndexMap(rows, columns, channels, 1).flat(), index.ravel()):
        return rows, columns, channels
    return None


def _is_linear(positions: Array) -> bool:
    return positions.min() >= 0 and not np.diff(positions, 2).any()


def _axis(positions: Array) -> Params:
    if not _is_linear(positions):
        return {"table": Table(positions.astype(np.int32))}
    step = positions[1] - positions[0] if len(positions) > 1 else 1
    return {"start": int(positions[0]), "step": int(step)}
