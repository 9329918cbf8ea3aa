"""Turns elementwise layers on one tensor into one line or one table, however they were spelled.

It must not fire where the result has a pole or a step, which no table can follow.
"""

from dataclasses import replace

import numpy as np

from dlq.core.chip import Chip
from dlq.core.graph import Format, Graph, Node, Op
from dlq.ops.affine import Affine
from dlq.ops.binary import Binary
from dlq.ops.chain import PROBES, Chain
from dlq.ops.curve import Curve

_STEEPEST, _MOST_STAGES = 100.0, 64
_VECTOR_STEPS_FOR_A_TABLE = 6
_CONTINUOUS = ("add", "sub", "mul", "div", "square", "sqrt", "log")


def _as_stage(graph: Graph, node: Node) -> Op | None:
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
        if stage.op.kind == "Div":
            before = [earlier.output for earlier in stages[:number]]
            if stage.inputs[1] not in before:
                return True
            divisors = Chain(tuple(stages[: before.index(stage.inputs[1]) + 1])).real(
                np.append(PROBES, PROBES * 1e6)
            )
            if not (divisors > 0).all():
                return True
    return False


def _fused(stages: list[Node], chip: Chip) -> Op | None:
    chain = Chain(tuple(stages))
    y = chain.real(PROBES)
    if not np.isfinite(y).all() or _has_pole(stages):
        return None
    slopes = np.diff(y) / np.diff(PROBES)
    if all(_is_linear(stage.op) for stage in stages):
        return Affine.of(slopes.mean(), y[len(y) // 2])
    on_vectors = chip.arithmetic.lanes > 1 and all(
        not isinstance(stage.op, Curve) and stage.op.format is Format.FIXED for stage in stages
    )
    if on_vectors and len(stages) < _VECTOR_STEPS_FOR_A_TABLE:
        return None
    return chain if np.abs(slopes).max() <= _STEEPEST else None


def _is_linear(op: Op) -> bool:
    is_line = (isinstance(op, Affine) and op.is_linear) or op.kind in ("Add", "Sub")
    return is_line and not np.isfinite(op.reach).any()


def fuse_chains(graph: Graph, chip: Chip) -> Graph:
    roots: dict[str, str] = {}
    stages: dict[str, dict[str, Node]] = {}  # all that lead from the root to a tensor
    for node in graph.nodes:
        sources = {roots.get(name, name) for name in node.inputs}
        before = {k: v for name in node.inputs for k, v in stages.get(name, {}).items()}
        if (op := _as_stage(graph, node)) and len(sources) == 1 and len(before) < _MOST_STAGES:
            roots[node.output] = sources.pop()
            stages[node.output] = before | {node.output: replace(node, op=op)}

    def fused(node: Node) -> Node:
        own = list(stages.get(node.output, {}).values())
        op = _fused(own, chip) if len(own) > 1 else None
        return replace(node, op=op, inputs=(roots[node.output],)) if op else node

    # From the end, so that no work is spent on a stage that a later chain swallows.
    needed, nodes = set(graph.port_tensors), []
    for node in reversed(graph.nodes):
        if node.output in needed:
            nodes.append(fused(node))
            needed.update(nodes[-1].inputs)
    return graph.with_nodes(nodes[::-1])
