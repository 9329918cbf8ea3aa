"""The softmax of dlq_softmax_lanes_q16, for the many short ones of attention and of box heads."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import INT16_MAX, INT16_MIN, Array, round_shift, saturate
from dlq.core.graph import Site
from dlq.core.stored import stored
from dlq.ops.lookup import Lookup
from dlq.ops.normalize import Softmax, pixel_call

_DISTANCE_EXPONENT, _SPACING_BITS = -11, 5
# Weights below half a step are lost. With this many, they are under 0.2% of their sum.
_MOST_CHANNELS = 128
_FEWEST_VALUES = 1024  # which repay the fetching of its table


@cache
def _weights() -> Lookup:
    distances = np.minimum(np.arange(INT16_MIN, 1 - INT16_MIN, 1 << _SPACING_BITS), 0)
    values = np.rint(INT16_MAX * np.exp(np.ldexp(distances, _DISTANCE_EXPONENT)))
    return Lookup.evenly_spaced(values.astype(np.int16), _SPACING_BITS)


@stored("SoftmaxInLanes")
@dataclass(frozen=True)
class SoftmaxInLanes(Softmax):
    @staticmethod
    def suits(op: Softmax, values: int, chip: Chip) -> bool:
        fills_lanes = op.channels % chip.lanes == 0 and op.channels <= _MOST_CHANNELS
        return chip.has_vectors and fills_lanes and values >= _FEWEST_VALUES and not op.is_log

    def fixed(self, site: Site, *inputs: Array) -> Array:
        x = inputs[0].reshape(-1, self.channels).astype(np.int64)
        bits = site.inputs[0].fixed_exponent - _DISTANCE_EXPONENT
        scaled = (x - x.max(1, keepdims=True)) * min(1 << max(bits, 0), INT16_MAX)
        weights = _weights()(saturate(round_shift(scaled, min(max(-bits, 0), 17)))).astype(np.int64)
        total = weights.sum(1, keepdims=True)
        factors = np.minimum(((1 << 30) + total // 2) // total, INT16_MAX)
        return round_shift(weights * factors, 15).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        if not site.is_fixed:
            return super().lower(site, chip)
        params = {"exponent": site.inputs[0].fixed_exponent, **_weights().rises(chip.lanes)}
        return pixel_call("dlq_softmax_lanes_q16", site, params)
