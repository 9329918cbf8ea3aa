"""Gives tensors that are added or joined one exponent, so that nothing needs shifting."""

from collections.abc import Mapping

from dlq.core.fixed import exponent_for
from dlq.core.graph import Graph

_MOST_BITS_LOST = 2


def level(graph: Graph, limits: Mapping[str, float]) -> dict[str, float]:
    groups = {name: {name} for name in graph.producers if name in limits}
    for node in graph.nodes:
        names = (*node.inputs, node.output)
        if not all(name in groups for name in names):
            continue
        if node.op.keeps_exponent or node.op.kind in ("Add", "Concat"):
            joined = set().union(*(groups[name] for name in names))
            own = [name for name in joined if not graph.producers[name].op.keeps_exponent]
            exponents = [exponent_for(limits[name]) for name in own]
            # An input's range is the user's to know, and stays as it was calibrated.
            has_input = any(graph.producers[name].inputs[0] in graph.port_tensors for name in own)
            if node.op.keeps_exponent or (
                max(exponents) - min(exponents) <= _MOST_BITS_LOST and not has_input
            ):
                groups |= dict.fromkeys(joined, joined)

    def levelled(name: str) -> float:
        own = [
            other for other in groups.get(name, ()) if not graph.producers[other].op.keeps_exponent
        ]
        return max(limits[other] for other in (name, *own))

    return {name: levelled(name) for name in limits}
