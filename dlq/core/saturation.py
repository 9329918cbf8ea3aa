"""Which values count as cut off.

A layer has saturated when its output holds an end of int16 that is watched. An end is watched if
the float layer can go beyond it, and a later layer could tell the difference.
"""

from functools import lru_cache

import numpy as np

from dlq.core.fixed import INT16_MAX, INT16_MIN, NO_LIMITS, Array, Interval, Watch
from dlq.core.graph import Graph


def sensed_ranges(graph: Graph) -> dict[str, Interval]:
    """For each layer's tensor: values beyond this range give the same outputs as its ends."""
    sensed: dict[str, Interval] = dict.fromkeys(graph.port_tensors, NO_LIMITS)
    for node in reversed(graph.nodes):
        if node.output not in sensed:
            each = [
                NO_LIMITS if reader.op.is_state(i) else reader.op.senses(sensed[reader.output])
                for reader in graph.readers[node.output]
                for i, name in enumerate(reader.inputs)
                if name == node.output
            ]
            sensed[node.output] = min(low for low, _ in each), max(high for _, high in each)
    return sensed


@lru_cache(maxsize=2)
def watches(graph: Graph) -> dict[str, Watch]:
    """By tensor."""
    sensed, watched = sensed_ranges(graph), {}
    for node in graph.nodes:
        watch, exponent = Watch.NONE, graph.tensors[node.output].exponent
        if exponent is not None and node.op.can_saturate:
            # A probability of 1 is stored one step short, which is no saturation.
            end, (low, high) = 2.0 ** (15 + exponent), node.op.reach
            watch |= Watch.LOW * (max(low, sensed[node.output][0]) < -end)
            watch |= Watch.HIGH * (min(high, sensed[node.output][1]) > end)
        watched[node.output] = watch
    return watched


def count_saturated(values: Array, watch: Watch) -> Array:
    """For each sample of one tensor."""
    counts, flat = np.zeros(len(values), int), values.reshape(len(values), -1)
    for side, end in ((Watch.LOW, INT16_MIN), (Watch.HIGH, INT16_MAX)):
        if side in watch and (at_end := flat == end).any():
            counts += np.count_nonzero(at_end, axis=1)
    return counts
