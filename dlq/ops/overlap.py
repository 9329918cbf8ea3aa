"""Cuts a long signal into rows that overlap, so that a window along time lies within one row."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Reads
from dlq.core.chip import Chip
from dlq.core.fixed import Array, Interval
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.stored import stored


@stored("Overlap")
@dataclass(frozen=True)
class Overlap(Op):
    """Row y has `length` pixels of the signal, from `start + y * step` on, and zeros outside it."""

    rows: int
    start: int
    step: int
    length: int
    channels: int

    @property
    def format(self) -> Format:
        return Format.AS_INPUT

    @property
    def only_copies(self) -> bool:
        return True

    @property
    def keeps_exponent(self) -> bool:
        return True

    @property
    def sees_padding(self) -> bool:
        return True

    def senses(self, after: Interval) -> Interval:
        return after

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return [0]

    def reads_channels(self, channels: int) -> bool:
        return self.channels == channels

    def is_channelwise(self, channels: int) -> bool:
        return self.reads_channels(channels)

    def with_channels(self, take: Array) -> Op:
        return replace(self, channels=len(take))

    @property
    def _starts(self) -> Array:
        return self.start + self.step * np.arange(self.rows)

    def real(self, *inputs: Array) -> Array:
        signal = inputs[0].reshape(len(inputs[0]), -1, self.channels)
        at = self._starts[:, None] + np.arange(self.length)
        rows = signal.take(at, axis=1, mode="clip")
        rows[:, (at < 0) | (at >= signal.shape[1])] = 0
        return rows

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, inputs[0].fixed_exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self.real(*inputs)

    def lower(self, site: Site, chip: Chip) -> Call:
        source = site.inputs[0]
        first, last = (
            np.clip(ends, 0, source.size - 1) // source.row_size
            for ends in (
                self._starts * self.channels,
                (self._starts + self.length) * self.channels - 1,
            )
        )
        halfwords = self.channels * source.item_bytes // 2
        params = {name: getattr(self, name) * halfwords for name in ("start", "step", "length")}
        params["size"] = source.size * source.item_bytes // 2
        reads = (Reads(source.row_size, first, last),)
        return Call("dlq_overlap", params, (self.rows, 1, 1), self.length * self.channels, reads)
