"""Says how a user reads each part of an output: as values, as scores, or as boxes in pixels."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node, Port
from dlq.core.head import SCORE_FIELDS, Grid, Head
from dlq.ops.boundary import Write
from dlq.ops.reduce import Reduce
from dlq.quantizer.sampling import takes_pictures

_LONGEST_ROW, _MOST_COLUMNS = 64, 16  # up to these, each column may have a unit of its own
Unit = Enum("Unit", "VALUE SCORE LOGIT PIXEL")


@dataclass(frozen=True, eq=False)
class Part:
    output: str
    tensor: str
    places: Array  # [column][element], in the tensor
    unit: Unit
    scorer: Node | None = None  # the Softmax or Sigmoid that gives it
    field: tuple[int, str] | None = None  # of a box: its grid's number, and its name


def judged_tensors(graph: Graph) -> dict[str, str]:
    """For each output, the tensor that measures it. An index is judged by the scores behind it."""
    judged = {}
    for port in graph.outputs:
        node = graph.producers[port.tensor]
        while port.is_integer and not node.op.is_index and node.inputs[0] in graph.producers:
            node = graph.producers[node.inputs[0]]
        judged[port.name] = node.inputs[0] if node.op.is_index else port.tensor
    return judged


def _maker(graph: Graph, tensor: str) -> Node:
    node = graph.producers[tensor]
    while node.op.only_copies and node.inputs[0] in graph.producers:
        node = graph.producers[node.inputs[0]]
    return node


def has_columns(graph: Graph, port: Port, source: str) -> bool:
    """Whether it may be a regression. An embedding, a map or a state has one unit throughout."""
    states = {each.fed_by for each in graph.inputs if each.is_state}
    if port.name in states and len(graph.outputs) > len(states):
        return False
    if port.size == max(port.shape, default=1):
        return port.size <= _LONGEST_ROW and not isinstance(_maker(graph, source).op, Reduce)
    return min(n for n in port.shape if n > 1) <= _MOST_COLUMNS and not takes_pictures(graph)


def _own_parts(graph: Graph, port: Port, tensor: str) -> Iterator[Part]:
    writes = [
        (node.inputs[0], node.op.map.flat())
        for node in graph.nodes
        if node.output == tensor and isinstance(node.op, Write)
    ]
    for source, places in writes or [(tensor, np.arange(graph.tensors[tensor].size))]:
        if (maker := _maker(graph, source)).op.is_score:
            yield Part(port.name, tensor, places[None], Unit.SCORE, maker)
            continue
        columns = np.zeros(len(places), int)
        if writes and has_columns(graph, port, source):
            short = min(((n, i) for i, n in enumerate(port.shape) if n > 1), default=None)
            columns = np.unravel_index(places, port.shape)[short[1]] if short else columns
        counts = np.unique(columns, return_counts=True)[1]
        rows = len(counts) if np.ptp(counts) == 0 else 1
        ordered = places[columns.argsort(kind="stable")]
        yield Part(port.name, tensor, ordered.reshape(rows, -1), Unit.VALUE)


def _places(head: Head, grid: Grid, name: str) -> Array:
    """[cell][value]"""
    at = grid.fields[name]
    values = np.arange(head.values_in(name)) * at.value_step
    return at.start + np.arange(grid.cells)[:, None] * at.cell_step + values


def parts_of(graph: Graph, head: Head | None, of_indices: bool) -> list[Part]:
    """With `of_indices`, an index is judged itself, since its scores are not at hand."""
    judged = {p.name: p.tensor for p in graph.outputs} if of_indices else judged_tensors(graph)
    parts = [part for port in graph.outputs for part in _own_parts(graph, port, judged[port.name])]
    if head is None:
        return parts
    found = []
    for number, grid in enumerate(head.grids):
        for name, at in grid.fields.items():
            port, places = graph.outputs[at.output], _places(head, grid, name).reshape(1, -1)
            own = [p for p in parts if p.output == port.name and places[0, 0] in p.places]
            unit = Unit.LOGIT if head.is_logit else Unit.SCORE
            part = Part(port.name, port.tensor, places, unit, own[0].scorer)
            is_box = name not in SCORE_FIELDS
            found.append(replace(part, unit=Unit.PIXEL, field=(number, name)) if is_box else part)
    return found + [part for part in parts if all(part.output != each.output for each in found)]


def sigmoid(values: Array) -> Array:
    return (1 + np.tanh(values / 2)) / 2


def cells_that_count(graph: Graph, head: Head, values: Mapping[str, Array]) -> list[Array]:
    """For each grid, as [sample][cell]: those that may give a box, and each sample's best."""

    def best(grid: Grid, name: str) -> Array:
        whole = values[graph.outputs[grid.fields[name].output].tensor]
        own = whole.reshape(len(whole), -1)[:, _places(head, grid, name)].max(2)
        return sigmoid(own) if head.is_logit else own / head.full_score

    keys = [
        best(grid, "points_heat")
        if head.form == "keypoints"
        else best(grid, "classes") * (best(grid, "object") if "object" in grid.fields else 1)
        for grid in head.grids
    ]
    power = 2 if head.form in ("yunet", "fastestdet") else 1  # their score is a mean of the two
    least = np.minimum(np.hstack(keys).max(1, keepdims=True), head.min_score**power)
    return [key >= least for key in keys]


def in_pixels(head: Head, grid: Grid, name: str, values: Array) -> Array:
    """One field, as [sample][cell][value]. This is dlq_decode's scaling, without its origins."""
    is_down, is_size = name.endswith(("_1", "_3", "_y")), name in ("box_2", "box_3")
    if head.form == "blazeface":
        return values
    if name.startswith("points"):
        return values * (grid.point_unit or grid.unit)[is_down]
    if head.bins > 1:
        shares = np.exp(values - values.max(2, keepdims=True))
        values = (shares @ np.arange(head.bins) / shares.sum(2))[..., None]
    elif head.anchors is not None:
        values = values / head.anchor_scales[2 * is_size + (not is_down)]
        values = (np.exp(values) if is_size else values) * head.anchors[:, [3 - is_down]]
    elif head.form == "yunet" and is_size:
        values = np.exp(values)
    elif head.form == "fastestdet":
        squares = (grid.columns, grid.cells // grid.columns)[is_down]
        values = sigmoid(values) * squares if is_size else np.tanh(values)
    return values * grid.unit[is_down]
