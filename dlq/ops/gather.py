"""The one copy: transposes, slices, padding, shuffles and nearest resizing."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.call import Call, Cost
from dlq.core.fixed import Array, to_fixed
from dlq.core.graph import Format, Op, Site, Tensor
from dlq.core.index_map import IndexMap


def box_cost(call: float, row: float, pixel: float, element: float) -> Cost:
    return lambda y, x, c: call + y * (row + x * (pixel + c * element))


def gathered(values: Array, index_map: IndexMap, fill: float = 0) -> Array:
    index = index_map.flat()
    taken = values.reshape(len(values), -1)[:, index]
    taken[:, index < 0] = fill
    return taken


@dataclass(frozen=True, eq=False)
class Gather(Op):
    map: IndexMap
    fill: float = 0.0

    @property
    def format(self) -> Format:
        return Format.AS_INPUT

    def real(self, *inputs: Array) -> Array:
        return gathered(inputs[0], self.map, self.fill)

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, inputs[0].fixed_exponent

    def _fixed_fill(self, site: Site) -> int:
        return int(to_fixed(np.array(self.fill), site.output.fixed_exponent))

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return gathered(inputs[0], self.map, self._fixed_fill(site))

    def lower(self, site: Site) -> Call:
        if not site.is_fixed:
            return gather_call("dlq_gather_real", self.map, REAL_GATHER_COST, fill=self.fill)
        if self.map.has_channel_table:
            cost = box_cost(60, 50, 40, 12)
        elif self.map.params()["c"]["step"] == 1:
            cost = box_cost(60, 50, 85, 1.2)
        else:
            cost = box_cost(60, 50, 45, 9)
        return gather_call("dlq_gather_q16", self.map, cost, fill=self._fixed_fill(site))


REAL_GATHER_COST = box_cost(60, 50, 50, 16)


def gather_call(kernel: str, index_map: IndexMap, cost: Cost, **params: float) -> Call:
    _, columns, channels = index_map.shape
    return Call(
        kernel,
        {"map": index_map.params(), **params},
        index_map.shape,
        columns * channels,
        (index_map.reads(),),
        cost,
    )
