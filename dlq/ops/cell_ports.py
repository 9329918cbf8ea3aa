"""Between the caller's floats and the codes of LSTM cells, with no int16 number in between."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core import cells
from dlq.core.call import Call, Reads
from dlq.core.chip import Chip
from dlq.core.fixed import NO_LIMITS, Array, Interval, to_real
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.shifts import NO_OFFSET, Growth, Offsets
from dlq.core.stored import stored
from dlq.ops.boundary import Read, Write
from dlq.ops.gather import gather_call, gathered


@stored("ReadCells")
@dataclass(frozen=True, eq=False)
class ReadCells(Read):
    @property
    def format(self) -> Format:
        return Format.ONLY_FIXED

    @property
    def can_saturate(self) -> bool:
        return False

    def senses(self, after: Interval) -> Interval:
        return NO_LIMITS

    @property
    def growth(self) -> Growth:
        return Growth.NOT

    def refused(self, site: Site, values: Array, offsets: Array) -> Array:
        return ~np.isfinite(gathered(values, self.map))

    def real(self, *inputs: Array) -> Array:
        return cells.compand(gathered(inputs[0], self.map))

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, cells.CODE_EXPONENT

    def fixed(self, site: Site, *inputs: Array) -> Array:
        values = np.nan_to_num(gathered(inputs[0].astype(np.float32), self.map))
        held = np.clip(values, -cells.LARGEST_CELL, cells.LARGEST_CELL)
        return cells.pack(np.ldexp(held, -cells.CELL_EXPONENT).astype(np.int64))

    def lower(self, site: Site, chip: Chip) -> Call:
        return gather_call("dlq_read_cells", self.map)


@stored("WriteCells")
@dataclass(frozen=True, eq=False)
class WriteCells(Write):
    @property
    def format(self) -> Format:
        return Format.ONLY_FIXED

    def senses(self, after: Interval) -> Interval:
        return NO_LIMITS

    def input_offsets(self, site: Site, position: int) -> Offsets:
        return NO_OFFSET

    def input_exponents(self, position: int, wanted: int) -> tuple[int, int]:
        return cells.CODE_EXPONENT, cells.CODE_EXPONENT

    def real(self, *inputs: Array) -> Array:
        return super().real(cells.expand(inputs[0]))

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return super().real(to_real(cells.unpack(inputs[0]), cells.CELL_EXPONENT))

    def lower(self, site: Site, chip: Chip) -> Call:
        rows, columns, channels = shape = self.map.shape
        reads = (Reads.row_by_row(rows, columns * channels),)
        return Call("dlq_write_cells", {"map": self.map.params()}, shape, self.map.row_size, reads)
