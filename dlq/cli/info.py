"""dlq info"""

from itertools import accumulate
from pathlib import Path
from typing import Any

import click

from dlq.cli.common import PATH, Outcome, dimensions, model_options, reporting, say, table
from dlq.core.call import Table, leaves
from dlq.core.graph import Graph, Port
from dlq.core.program import lower
from dlq.frontend.importing import RefusedModelError
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions


def _ports(ports: tuple[Port, ...]) -> list[dict[str, Any]]:
    """An offset counts values, with all inputs or all outputs concatenated."""
    offsets = accumulate((port.size for port in ports), initial=0)
    return [
        {"name": port.name, "shape": port.shape, "offset": offset, "size": port.size}
        for port, offset in zip(ports, offsets, strict=False)
    ]


def _nodes(graph: Graph) -> list[dict[str, Any]]:
    nodes = []
    for node, call in zip(graph.nodes, lower(graph), strict=True):
        site = graph.site(node)
        tables = [leaf.values for leaf in leaves(call.params) if isinstance(leaf, Table)]
        tables += [tensor.data for tensor in site.inputs if tensor.data is not None]
        parameters = sum(values.size for values in tables if values.dtype.kind == "f")
        facts = {"name": node.name, "kind": node.op.kind, "shape": site.output.shape}
        nodes.append(facts | {"macs": call.macs, "parameters": parameters})
    return nodes


def _show(facts: dict[str, Any]) -> None:
    table(
        ["Layer", "Kind", "Output (HxWxC)", "MACs", "Parameters"],
        (
            [n["name"], n["kind"], dimensions(n["shape"]), n["macs"] or "", n["parameters"] or ""]
            for n in facts["nodes"]
        ),
    )
    say()
    for side in ("input", "output"):
        for port in facts[f"{side}s"]:
            say(f"{side:6} {port['name']}: {dimensions(port['shape'])}, at offset {port['offset']}")
    say(f"{facts['macs']:,} MACs, {facts['parameters']:,} parameters. Every operator is supported.")


@click.command("info")
@click.argument("model", type=PATH)
@model_options
@reporting
def command(model: Path, **options: Any) -> Outcome:
    """Show a model's layers, shapes and MACs, and anything unsupported."""
    try:
        graph = import_model(model, ModelOptions(**options)).graph
    except RefusedModelError as error:
        message = str(error)
        return Outcome(
            {"error": message, "unsupported": error.refusals}, lambda: say(message), False
        )
    nodes = _nodes(graph)
    facts: dict[str, Any] = {
        "inputs": _ports(graph.inputs),
        "outputs": _ports(graph.outputs),
        "nodes": nodes,
        "unsupported": [],
    }
    facts |= {total: sum(node[total] for node in nodes) for total in ("macs", "parameters")}
    return Outcome(facts, lambda: _show(facts))
