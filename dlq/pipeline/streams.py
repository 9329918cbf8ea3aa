"""Decides what has to do with time: which states are kept, and whether a long signal gets rows."""

from collections.abc import Mapping

from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.fixed import long_axes
from dlq.core.graph import Graph
from dlq.passes.fold_time import fold_time
from dlq.quantizer import states
from dlq.schedule.planner import Planner

_ROOM_FOR_SCRATCH = 8192


def _check_pairs(graph: Graph, pairs: Mapping[str, str]) -> None:
    inputs, outputs = ({port.name: port for port in side} for side in (graph.inputs, graph.outputs))
    for names, ports, side in ((pairs, inputs, "input"), (pairs.values(), outputs, "output")):
        for name in names:
            if name not in ports:
                known = ", ".join(map(repr, ports))
                raise DlqError(f"--state: the model has no {side} {name!r}; it has {known}")
    for first, second in ((inputs[a], outputs[b]) for a, b in pairs.items()):
        if long_axes(first.shape) != long_axes(second.shape):
            raise DlqError(
                f"--state: input {first.name!r} has the shape {first.shape}, but output "
                f"{second.name!r} has {second.shape}"
            )
        if first.is_integer or second.is_integer:
            raise DlqError(f"--state: {first.name!r} holds integers; only floats can be kept")
    if len(pairs) == len(inputs):
        raise DlqError("--state names every input, which leaves nothing to give the model")


def kept_pairs(graph: Graph, named: Mapping[str, str], keeps_all: bool) -> dict[str, str]:
    """A file's own variables are always kept. With `keeps_all`, so is every state that is found."""
    marked = states.mark_pairs(graph) if keeps_all else graph
    found = {p.name: p.fed_by for p in marked.inputs if p.fed_by not in ("", *named.values())}
    if pairs := found | dict(named):
        _check_pairs(graph, pairs)
    return pairs


def fold_time_to_fit(graph: Graph, chip: Chip, limit: int) -> Graph:
    """Long 1-D signals get rows, if they would not fit whole. `graph` is still in float."""
    folded = fold_time(graph)
    if all(
        new.shape == graph.tensors[n].shape
        for n, new in folded.tensors.items()
        if n in graph.tensors
    ):
        return graph
    in_int16 = Planner(graph, chip).unstreamed.arena_bytes // 2
    return folded if in_int16 + _ROOM_FOR_SCRATCH > limit else graph
