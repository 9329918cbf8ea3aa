"""Divides the calibration data into samples that steer, and samples that give an honest figure."""

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.ops.conv import Conv
from dlq.quantizer.calibration import takes_frames

FEWEST_TO_HOLD_OUT = 8
_MOST_CALIBRATED, _MOST_CHECKED, _MOST_FEATURES = 512, 256, 16
_CHECKED_MACS, _READ_ELEMENTS = 1_000_000_000, 1_000_000


def takes_pictures(graph: Graph) -> bool:
    return takes_frames(graph) or any(port.usual_scalings for port in graph.inputs)


@dataclass(frozen=True)
class Split:
    steering: Samples
    held_out: Samples  # may be empty
    in_order: Samples  # all of them
    is_synthetic: bool
    most_checked: int  # in one trial


def _extremes(graph: Graph, samples: Samples) -> set[int]:
    """The samples in which a feature is at its lowest or highest."""
    ends = []
    for batch in samples.batches(_READ_ELEMENTS // sum(port.size for port in graph.inputs) + 1):
        shaped = (x.reshape(len(x), -1, x.shape[-1] if x.ndim > 1 else 1) for x in batch)
        few = [x if x.shape[2] <= _MOST_FEATURES else x.reshape(len(x), -1, 1) for x in shaped]
        ends.append(np.hstack([end for x in few for end in (-x.min(1), x.max(1))]))
    return {samples.indices[at] for at in np.vstack(ends).argmax(0)}


def split(graph: Graph, samples: Samples, is_synthetic: bool) -> Split:
    some = samples.spread(_MOST_CALIBRATED)
    holds_out = len(some) >= FEWEST_TO_HOLD_OUT and not is_synthetic
    held_out = replace(some, indices=some.indices[2::4] if holds_out else [])
    if len(some) < len(samples) and not takes_pictures(graph):
        some = replace(some, indices=sorted({*some.indices, *_extremes(graph, samples)}))
    macs = sum(
        node.op.weights[0].size * graph.tensors[node.output].size
        for node in graph.nodes
        if isinstance(node.op, Conv)
    )
    work = macs + 50 * sum(tensor.size for tensor in graph.tensors.values())
    most = min(max(_CHECKED_MACS // work, FEWEST_TO_HOLD_OUT), _MOST_CHECKED)
    return Split(some.without(held_out), held_out, samples, is_synthetic, most)
