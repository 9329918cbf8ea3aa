"""Spells layers in the way that the chip runs fastest."""

from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.graph import Graph, Node
from dlq.ops.affine import Affine
from dlq.ops.conv import Conv
from dlq.ops.curve import Curve
from dlq.ops.normalize import Softmax
from dlq.ops.pool import Pool
from dlq.ops.softmax_in_lanes import SoftmaxInLanes


def _as_depthwise(pool: Pool, chip: Chip) -> Conv | None:
    """An average that always has the same divisor."""
    window = pool.window
    is_fast = chip.has_vectors or (window.taps <= chip.most_quick_taps and window.channels % 4 == 0)
    if pool.counts is None or any(map(np.ptp, pool.counts)) or not is_fast:
        return None
    shape = (window.channels, window.y.kernel, window.x.kernel, 1)
    weights = np.full(shape, 1 / (pool.counts[0][0] * pool.counts[1][0]), np.float32)
    return Conv(window, weights, np.zeros(window.channels))


def suit_chip(graph: Graph, chip: Chip) -> Graph:
    def spelled(node: Node) -> Node:
        op = node.op
        is_output = any(
            reader.output in graph.port_tensors for reader in graph.readers[node.output]
        )
        # The vector unit takes a line in a fraction of a table's time.
        is_line = isinstance(op, Curve) and op.function.name == "hard_sigmoid"
        if isinstance(op, Curve) and is_line and chip.has_vectors and not is_output:
            return replace(
                node, op=Affine.of(op.function.alpha, op.function.beta, limits=(0.0, 1.0))
            )
        size = graph.tensors[node.output].size
        if isinstance(op, Softmax) and SoftmaxInLanes.suits(op, size, chip):
            return replace(node, op=SoftmaxInLanes(op.channels))
        return replace(node, op=(isinstance(op, Pool) and _as_depthwise(op, chip)) or op)

    return replace(graph, nodes=tuple(map(spelled, graph.nodes)))
