"""Turns elementwise layers on one tensor into one line or one table, however they were spelled.

It must not fire where the result has a pole or a step, which no table can follow.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.fixed import NO_LIMITS, is_scale_free
from dlq.core.graph import Format, Graph, Node, Op
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.chain import PROBES, Chain, through
from dlq.ops.curve import Curve

_STEEPEST, _MOST_STAGES = 100.0, 64
_VECTOR_STEPS_FOR_A_TABLE = 5
_CONTINUOUS = ("add", "sub", "mul", "div", "square", "sqrt", "log")


def _as_stage(node: Node) -> Op | None:
    """The operator, if it treats all values alike."""
    op = node.op
    if isinstance(op, Affine) and not any(map(np.ptp, (op.scale, op.negative_scale, op.bias))):
        return op.with_channels(np.zeros(1, int))
    if isinstance(op, Binary):
        return op if op.shapes[0] == op.shapes[1] and op.operation in _CONTINUOUS else None
    if isinstance(op, Curve):
        is_polynomial = op.function.name == "power" and op.function.alpha in (2, 3, 4)
        return (
            op
            if op.format is Format.FIXED or op.function.name in _CONTINUOUS or is_polynomial
            else None
        )
    return None


def _has_pole(stages: list[Node]) -> bool:
    """Whether a divisor reaches 0 anywhere."""
    for number, stage in enumerate(stages):
        if isinstance(stage.op, Binary) and stage.op.operation == "div":
            before = [earlier.output for earlier in stages[:number]]
            if stage.inputs[1] not in before:
                return True
            divisors = Chain(tuple(stages[: before.index(stage.inputs[1]) + 1])).real(
                np.append(PROBES, PROBES * 1e6)
            )
            if not (divisors > 0).all():
                return True
    return False


def _table(stages: list[Node], chip: Chip) -> Op | None:
    chain = Chain(tuple(stages))
    y = chain.real(PROBES)
    if not np.isfinite(y).all() or _has_pole(stages):
        return None
    slopes = np.diff(y) / np.diff(PROBES)
    on_vectors = chip.has_vectors and all(
        not isinstance(stage.op, Curve) and stage.op.format is Format.FIXED for stage in stages
    )
    if on_vectors and len(stages) < _VECTOR_STEPS_FOR_A_TABLE:
        return None
    return chain if np.abs(slopes).max() <= _STEEPEST else None


def _as_line(node: Node) -> Op | None:
    """The operator, if it is made of straight pieces in each channel."""
    op = node.op
    is_sum = (
        isinstance(op, Binary) and op.shapes[0] == op.shapes[1] and op.operation in ("add", "sub")
    )
    return op if is_sum or isinstance(op, Affine) else None


def _bent_line(stages: list[Node]) -> Op | None:
    """One line for each channel, which may bend at 0 as a PRelu does."""
    lines = [stage.op for stage in stages if isinstance(stage.op, Affine)]
    counts = {len(line.scale) for line in lines} - {1}
    # Where a bias or a limit moves a bend off 0, no probe would be sure to find it.
    bends = [s.op for s in stages if s.op.reach != NO_LIMITS or s.op.kind == "PRelu"]
    has_biases = any(line.bias.any() for line in lines)
    if (
        len(counts) > 1
        or (bends and has_biases)
        or not all(is_scale_free(op.reach) for op in bends)
    ):
        return None
    below, bias, above = through(stages, np.repeat([[-1.0], [0], [1]], max(counts, default=1), 1))
    return Affine.of(above - bias, bias, bias - below if bends else None)


def fuse_chains(graph: Graph, chip: Chip) -> Graph:
    lines = _fuse(graph, _as_line, _bent_line)
    return _fuse(lines, _as_stage, lambda stages: _table(stages, chip))


def _fuse(
    graph: Graph, as_stage: Callable[[Node], Op | None], fuse: Callable[[list[Node]], Op | None]
) -> Graph:
    roots: dict[str, str] = {}
    stages: dict[str, dict[str, Node]] = {}  # all that lead from the root to a tensor
    for node in graph.nodes:
        sources = {roots.get(name, name) for name in node.inputs}
        before = {k: v for name in node.inputs for k, v in stages.get(name, {}).items()}
        if (op := as_stage(node)) and len(sources) == 1 and len(before) < _MOST_STAGES:
            roots[node.output] = sources.pop()
            stages[node.output] = before | {node.output: replace(node, op=op)}

    def fused(node: Node) -> Node:
        own = list(stages.get(node.output, {}).values())
        op = fuse(own) if len(own) > 1 else None
        return replace(node, op=op, inputs=(roots[node.output],)) if op else node

    # From the end, so that no work is spent on a stage that a later chain swallows.
    needed, nodes = set(graph.port_tensors), []
    for node in reversed(graph.nodes):
        if node.output in needed:
            nodes.append(fused(node))
            needed.update(nodes[-1].inputs)
    return graph.with_nodes(nodes[::-1])
