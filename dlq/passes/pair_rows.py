"""Marks the 3x3 convolutions that Winograd's method speeds up, flash stalls included.

It must not fire where an input can be below 0, since the kernel adds and subtracts inputs in int16.
"""

from collections.abc import Callable
from dataclasses import replace

from dlq.core.chip import Chip
from dlq.core.graph import Graph, Node
from dlq.core.weights import WIDE_BITS
from dlq.ops.concat import Concat
from dlq.ops.conv import Conv
from dlq.ops.pool import Pool
from dlq.schedule.cost import choose_tile, step_cycles, trial_call

_FEWEST_INPUTS, _WORTH_ITS_BITS = 8, 0.9


def _never_negative(graph: Graph) -> set[str]:
    tensors: set[str] = set()
    for node in graph.nodes:
        keeps_signs = isinstance(node.op, Pool | Concat) and tensors.issuperset(node.inputs)
        if keeps_signs or node.op.reach[0] >= 0:
            tensors.add(node.output)
    return tensors - graph.ring_tensors.keys()


def _marked(graph: Graph, pairs: Callable[[Node, Conv], bool]) -> Graph:
    safe = _never_negative(graph)

    def marked(node: Node) -> Node:
        if type(op := node.op) is not Conv:
            return node
        wanted = node.inputs[0] in safe and pairs(node, op)
        if wanted == op.may_pair_rows:
            return node
        if op.pairs_rows and op.integers:  # its sums fit 32 bits only while no input is below 0
            op = replace(op, integers=replace(op.integers, bits=WIDE_BITS))
        return replace(node, op=replace(op, may_pair_rows=wanted))

    return replace(graph, nodes=tuple(map(marked, graph.nodes)))


def pair_rows(graph: Graph, chip: Chip) -> Graph:
    def cycles(op: Conv) -> float:
        call = trial_call(op.for_chip(chip), [op.window.input_shape], op.output_shape, chip)
        return step_cycles(call, chip, choose_tile(call, chip), call.rows) + chip.fetch_cycles(
            call.constant_bytes
        )

    def wins(node: Node, op: Conv) -> bool:
        axes, inputs = (op.window.y, op.window.x), op.window.channels
        is_plain = op.groups == 1 and all(
            (a.kernel, a.stride, a.dilation) == (3, 1, 1) for a in axes
        )
        if not is_plain or inputs % 4 or inputs < _FEWEST_INPUTS:
            return False
        return cycles(replace(op, may_pair_rows=True)) < _WORTH_ITS_BITS * cycles(op)

    has_it = any(variant.symbol == "dlq_winograd_q16" for variant in chip.convolutions)
    return _marked(graph, wins) if has_it else graph


def keep_safe_pairs(graph: Graph) -> Graph:
    """The quantizer may have put other layers in between. The plain method gives the same bits."""
    return _marked(graph, lambda node, op: op.pairs_rows)


def without_pairs(graph: Graph, tensors: set[str] | None = None) -> Graph:
    """For the layers that write those, or else for all."""
    return _marked(
        graph, lambda node, op: op.pairs_rows and tensors is not None and node.output not in tensors
    )
