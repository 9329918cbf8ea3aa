"""A dlq_head: where each cell's values lie among the tensors that hold them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.call import Params, Pointer, Records, Symbol, Table
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.head import MOST_PARTS, Grid, Head
from dlq.core.program import Program
from dlq.ops.boundary import Write


@dataclass(frozen=True, eq=False)
class _Part:
    """As dlq_head_part."""

    output: int
    places: Array  # of its elements, in that output
    layer: int = 0
    is_float: bool = True
    lines: Array | None = None  # [line][offset, scale]


def _output_parts(graph: Graph) -> list[_Part]:
    return [_Part(number, np.arange(port.size)) for number, port in enumerate(graph.outputs)]


def _arena_parts(graph: Graph) -> list[_Part]:
    parts, outputs = [], [port.tensor for port in graph.outputs]
    for layer, node in enumerate(graph.nodes):
        if isinstance(write := node.op, Write) and write.is_output:
            exponent = graph.tensors[node.inputs[0]].exponent
            lines = np.array([[0, 2.0 ** (exponent or 0)]])
            if write.centring:
                lines = np.stack([write.centring.offsets, lines[0, 1] / write.centring.gains], 1)
            lines = lines[:1] if (lines == lines[0]).all() else lines
            output = outputs.index(node.output)
            parts.append(_Part(output, write.map.flat(), layer, exponent is None, lines))
    if len(parts) > MOST_PARTS:
        raise DlqError(f"--detect: the outputs come from more than {MOST_PARTS} tensors")
    return parts


def _views(head: Head, grid: Grid, name: str, parts: Sequence[_Part]) -> Array:
    """One field of each cell, as [cell][part, first element, step from value to value]."""
    field = grid.fields[name]
    own = {number: part for number, part in enumerate(parts) if part.output == field.output}
    homes = np.zeros((2, sum(len(part.places) for part in own.values())), int)
    for number, part in own.items():
        homes[0, part.places], homes[1, part.places] = number, np.arange(len(part.places))
    cells, values = np.ogrid[: grid.cells, : head.values_in(name)]
    numbers, elements = homes[:, field.start + cells * field.cell_step + values * field.value_step]
    if np.diff(numbers).any() or np.diff(elements, 2).any():
        raise DlqError(
            f"--detect: the model gathers each cell's {name.split('_')[0]} from several tensors, "
            "or in an uneven order, which dlq cannot decode"
        )
    steps = np.diff(elements)[:, :1].sum(1)
    return np.stack([numbers[:, 0], elements[:, 0], steps], 1)


def _even_stretches(views: Array) -> Iterator[tuple[int, int]]:
    """Cuts [cell][field][3] wherever a part changes, or a first element leaves its line."""
    changes = np.diff(views, axis=0)
    stays: Array = np.count_nonzero(changes[..., ::2], axis=(1, 2)) == 0
    begin = 0
    while begin < len(views):
        goes_on = stays[begin:] & (changes[begin:] == changes[begin : begin + 1]).all((1, 2))
        end = begin + 1 + int(np.append(goes_on, False).argmin())
        yield begin, end
        begin = end


def _runs(head: Head, parts: Sequence[_Part]) -> Iterator[Params]:
    grid_start = 0
    for grid in head.grids:
        views = np.stack([_views(head, grid, name, parts) for name in grid.fields], 1)
        for begin, end in _even_stretches(views):
            run: Params = {"first_cell": grid_start + begin, "cell_count": end - begin}
            run |= {"grid_start": grid_start, "columns": grid.columns}
            run |= {"per_square": grid.per_square, "unit": tuple(map(float, grid.unit))}
            point_unit = (1, 1) if head.form == "blazeface" else grid.point_unit or grid.unit
            run["point_unit"] = tuple(map(float, point_unit))
            second = views[min(begin + 1, end - 1)]
            for name, (part, start, step), after in zip(
                grid.fields, views[begin], second, strict=True
            ):
                run[name] = tuple(map(int, (part, start, after[1] - start, step)))
            yield run
        grid_start += grid.cells


def _records(struct: str, rows: Array) -> Table:
    return Table(np.rec.fromarrays(list(np.asarray(rows, np.float32).T)), struct)


def _params(head: Head, parts: Sequence[_Part], **more: object) -> Pointer:
    runs = list(_runs(head, parts))
    entries: list[Params] = []
    for part in parts:
        lines = np.array([[0, 1]]) if part.lines is None else part.lines
        entries.append({"layer": part.layer, "is_float": part.is_float, "line_count": len(lines)})
        entries[-1]["lines"] = _records("dlq_offset_scale", lines)
    fields = ("class_count", "point_count", "is_logit", "across_classes", "clips", "bins")
    first = head.grids[0]
    params = {field: getattr(head, field) for field in fields} | {
        "form": Symbol(f"DLQ_HEAD_{head.form.upper()}"),
        "rows": first.cells // (first.columns * first.per_square),
        "has_object": "object" in first.fields,
        "most_overlap": float(head.most_overlap),
        "min_score": float(head.min_score),
        "full_score": float(head.full_score),
        "parts": Records("dlq_head_part", entries),
        "runs": Records("dlq_head_run", runs),
        "part_count": len(parts),
        "run_count": len(runs),
    }
    if head.anchors is not None:
        params["anchors"] = _records("dlq_anchor", head.anchors)
        params["anchor_scales"] = tuple(map(float, head.anchor_scales))
    return Pointer("dlq_head", params | more, "head")


def float_head_params(head: Head, graph: Graph) -> Pointer:
    """Its parts are the model's float outputs."""
    return _params(head, _output_parts(graph))


def _network_steps(program: Program, parts: Sequence[_Part]) -> int:
    """The steps after them only read, so all the parts are in the arena when they end."""
    steps = program.plan.steps
    assert [step.layer for step in steps[-len(parts) :]] == [part.layer for part in parts]
    return len(steps) - len(parts)


def head_params(bundle: Bundle, head: Head) -> Pointer:
    """Its parts lie in the arena."""
    assert bundle.ends.image
    parts, fit = _arena_parts(bundle.graph), Symbol(f"DLQ_FIT_{bundle.ends.image.fit.upper()}")
    return _params(head, parts, fit=fit, step_count=_network_steps(bundle.program, parts))
