"""Elementwise layers on one tensor, which in int16 are one table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import NO_LIMITS, Array, Interval
from dlq.core.graph import Node, Op, Site, Tensor
from dlq.core.stored import stored
from dlq.ops.binary import Binary
from dlq.ops.lookup import Lookup, Tabulated, value_call

# From -64 to 64, and finest near 0.
PROBES = np.sinh(np.linspace(-1, 1, 4097) * math.asinh(64))
_FLAT = 2.0**-16


def through(stages: Sequence[Node], x: Array) -> Array:
    """The result of elementwise layers for values of [any][channel]."""
    values, pixel = {stages[0].inputs[0]: x}, (1, 1, x.shape[1])
    with np.errstate(all="ignore"):
        for stage in stages:
            op = (
                replace(stage.op, shapes=(pixel, pixel))
                if isinstance(stage.op, Binary)
                else stage.op
            )
            values[stage.output] = op.real(*(values[name] for name in stage.inputs)).reshape(
                x.shape
            )
    return values[stages[-1].output]


@stored("Chain")
@dataclass(frozen=True, eq=False)
class Chain(Tabulated):
    """The first stage reads the chain's input, and the last one gives its output."""

    stages: tuple[Node, ...]
    table: Lookup | None = None
    on_vectors: bool = False

    @property
    def kind(self) -> str:
        return "Table"

    @property
    def is_score(self) -> bool:
        return self.stages[-1].op.is_score

    @property
    def parts_in_float(self) -> Sequence[Node]:
        return self.stages

    @cached_property
    def _varies_within(self) -> Interval:
        y = self.real(PROBES)
        low, high = (np.flatnonzero(np.abs(y - end) > _FLAT) for end in (y[0], y[-1]))
        if not len(low) or not len(high):
            return NO_LIMITS
        # A tail counts as flat only if it is so for most of the way, and far beyond the probes.
        ends, far = PROBES[[low[0] - 1, high[-1] + 1]], self.real(np.array([-500.0, 500.0]))
        is_flat = (ends * [-1, 1] < 32) & (np.abs(far - y[[0, -1]]) <= _FLAT)
        first, last = np.where(is_flat, ends, NO_LIMITS).tolist()
        return first, last

    @property
    def bound(self) -> float:
        if self.is_score:
            return 1.0
        is_bounded = np.isfinite(self._varies_within).all()
        return float(np.abs(self.real(PROBES)).max()) if is_bounded else math.inf

    def senses(self, after: Interval) -> Interval:
        return self._varies_within

    def real(self, *inputs: Array) -> Array:
        return through(self.stages, inputs[0].reshape(-1, 1)).reshape(inputs[0].shape)

    def for_chip(self, chip: Chip) -> Op:
        return replace(self, on_vectors=chip.has_vectors)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        wanted = -15 if self.is_score else wanted  # as for a Sigmoid alone
        table, exponent = Lookup.of(self.real, inputs[0], wanted, self.on_vectors)
        return replace(self, table=table), exponent

    def lower(self, site: Site, chip: Chip) -> Call:
        return self.table.call(site, chip) if self.table else value_call("dlq_lookup_q16", {}, site)
