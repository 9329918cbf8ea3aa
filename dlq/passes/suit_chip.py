"""Spells layers in the way that the chip runs fastest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.graph import Graph, Node, Tensor, unused_name
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.conv import Conv
from dlq.ops.curve import Curve
from dlq.ops.pool import Pool

_MOST_TAPS = 9  # of the fastest depthwise loop without vectors


def _as_depthwise(pool: Pool, chip: Chip) -> Conv | None:
    """An average that always has the same divisor."""
    window, has_vectors = pool.window, chip.arithmetic.lanes > 1
    is_fast = has_vectors or (window.taps <= _MOST_TAPS and window.channels % 4 == 0)
    if pool.counts is None or any(map(np.ptp, pool.counts)) or not is_fast:
        return None
    shape = (window.channels, window.y.kernel, window.x.kernel, 1)
    weights = np.full(shape, 1 / (pool.counts[0][0] * pool.counts[1][0]), np.float32)
    return Conv(window, weights, np.zeros(window.channels))


def suit_chip(graph: Graph, chip: Chip) -> Graph:
    tensors = dict(graph.tensors)

    def spelled(node: Node) -> Iterator[Node]:
        op, shape = node.op, tensors[node.output].shape
        is_output = any(
            reader.output in graph.port_tensors for reader in graph.readers[node.output]
        )
        avoids_tables = chip.arithmetic.lanes > 1 and not is_output
        # The vector unit has no tables, but takes a line and a product in a fraction of the time.
        if isinstance(op, Curve) and op.function.name.startswith("hard_") and avoids_tables:
            gate = Affine.of(op.function.alpha, op.function.beta, limits=(0.0, 1.0))
            if op.function.name == "hard_sigmoid":
                yield replace(node, op=gate)
                return
            name = unused_name(f"{node.name} gate", tensors)
            tensors[name] = Tensor(shape)
            yield Node(name, gate, node.inputs, name)
            yield replace(node, op=Binary("mul", (shape, shape)), inputs=(*node.inputs, name))
        else:
            yield replace(node, op=(isinstance(op, Pool) and _as_depthwise(op, chip)) or op)

    nodes = tuple(part for node in graph.nodes for part in spelled(node))
    return replace(graph, nodes=nodes, tensors=tensors)
