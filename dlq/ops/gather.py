"""The one copy: transposes, slices, padding, shuffles and nearest resizing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import INT16_MIN, Array, to_fixed
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.index_map import IndexMap
from dlq.core.shifts import ANY_OFFSET, ONLY_COARSER, Offsets, Shifts, rescale
from dlq.core.stored import stored

# In int16 a mask is the lowest value, which must lie so far down that a Softmax gives it nothing.
_MASK_DEPTH = 32.0


def gathered(values: Array, index_map: IndexMap, fill: float = 0) -> Array:
    index = index_map.flat()
    taken = values.reshape(len(values), -1)[:, index]
    taken[:, index < 0] = fill
    return taken


@stored("Gather")
@dataclass(frozen=True, eq=False)
class Gather(Op):
    map: IndexMap
    fill: float = 0.0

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
    def must_hold(self) -> float:
        return abs(self.fill) if math.isfinite(self.fill) else _MASK_DEPTH

    @property
    def writes_infinity(self) -> bool:
        return math.isinf(self.fill)

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        return [0] if self.fill == 0 else []

    def reads_channels(self, channels: int) -> bool:
        """Where each channel stays in its place, and any others are padding after them."""
        own = self.map.channels
        stays = np.array_equal(own[own >= 0], np.arange(channels)) and (own[:channels] >= 0).all()
        starts = np.concatenate([self.map.rows * self.map.row_size, self.map.columns])
        return bool(stays and not (starts[starts >= 0] % channels).any())

    def writes_channels(self, channels: int) -> bool:
        own = self.map.channels
        return len(own) == channels and self.reads_channels(max(int((own >= 0).sum()), 1))

    def real(self, *inputs: Array) -> Array:
        return gathered(inputs[0], self.map, self.fill)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, inputs[0].fixed_exponent

    def _fixed_fill(self, site: Site) -> int:
        return int(to_fixed(np.array(self.fill), site.output.fixed_exponent))

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return gathered(inputs[0], self.map, self._fixed_fill(site))

    def input_offsets(self, site: Site, position: int) -> Offsets:
        return ONLY_COARSER if self.fill else ANY_OFFSET

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        fill = self._fixed_fill(site)
        own = fill if fill == INT16_MIN else int(rescale(np.array(fill), shifts.output))
        return gathered(inputs[0], self.map, own)

    def lower(self, site: Site, chip: Chip) -> Call:
        if not site.is_fixed:
            return gather_call("dlq_gather_real", self.map, fill=self.fill)
        # Padding after the last channel needs no table.
        channels = self.map.channels
        copied = channels[: max(len(np.trim_zeros(channels >= 0, "b")), 1)]
        call = gather_call(
            "dlq_gather_q16",
            self.map,
            fill=self._fixed_fill(site),
            copied=len(copied),
            has_gaps=bool((copied < 0).any()),
        )
        repeats = self.map.repeats()
        shortened = replace(self.map, columns=self.map.columns[:: repeats or 1], channels=copied)
        params = {"map": shortened.params() | {"channels": len(channels)}, "repeats": repeats}
        return replace(
            call,
            params=call.params | params,
            channel_step=chip.alignment // 2,
            pixel_step=("map", "channels"),
        )


def gather_call(kernel: str, index_map: IndexMap, **params: float) -> Call:
    _, columns, channels = index_map.shape
    return Call(
        kernel,
        {"map": index_map.params(), **params},
        index_map.shape,
        columns * channels,
        (index_map.reads(),),
    )
