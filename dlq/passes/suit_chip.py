"""Spells layers in the way that the chip runs fastest."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.graph import Graph, Node
from dlq.ops.affine import Affine
from dlq.ops.conv import Conv
from dlq.ops.curve import Curve
from dlq.ops.gating import split_gate
from dlq.ops.pool import Pool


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
    tensors = dict(graph.tensors)

    def spelled(node: Node) -> Iterator[Node]:
        op = node.op
        is_output = any(
            reader.output in graph.port_tensors for reader in graph.readers[node.output]
        )
        avoids_tables = chip.has_vectors and not is_output
        # The vector unit has no tables, but takes a line and a product in a fraction of the time.
        if isinstance(op, Curve) and op.function.name.startswith("hard_") and avoids_tables:
            if op.function.name == "hard_swish":
                yield from split_gate(node, op.function, tensors)
            else:
                yield replace(
                    node, op=Affine.of(op.function.alpha, op.function.beta, limits=(0.0, 1.0))
                )
        else:
            yield replace(node, op=(isinstance(op, Pool) and _as_depthwise(op, chip)) or op)

    nodes = tuple(part for node in graph.nodes for part in spelled(node))
    return replace(graph, nodes=nodes, tensors=tensors)
