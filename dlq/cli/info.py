"""dlq info"""

from pathlib import Path
from typing import Any

import click

from dlq.chips.family import ESP32
from dlq.cli.common import PATH, Outcome, dimensions, model_options, reporting, say, table
from dlq.core.graph import Graph, Port, port_offsets
from dlq.core.program import lower
from dlq.emit.reading import describe_file
from dlq.frontend.onnx.importing import RefusedModelError
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions
from dlq.solver.generating import count_parameters


def _ports(ports: tuple[Port, ...]) -> list[dict[str, Any]]:
    """An offset counts values, with all inputs or all outputs concatenated."""
    return [
        {"name": port.name, "shape": port.shape, "offset": offset, "size": port.size}
        for port, offset in zip(ports, port_offsets(ports), strict=False)
    ]


def describe_ports(graph: Graph) -> dict[str, Any]:
    return {"inputs": _ports(graph.inputs), "outputs": _ports(graph.outputs)}


def show_ports(facts: dict[str, Any]) -> None:
    for side in ("input", "output"):
        for port in facts[f"{side}s"]:
            say(f"{side:6} {port['name']}: {dimensions(port['shape'])}, at offset {port['offset']}")


def _nodes(graph: Graph) -> list[dict[str, Any]]:
    nodes = []
    for node, call in zip(graph.nodes, lower(graph, ESP32), strict=True):
        site = graph.site(node)
        facts = {"name": node.name, "kind": node.op.kind, "shape": site.output.shape}
        nodes.append(facts | {"macs": call.macs, "parameters": count_parameters(site, call)})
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
    show_ports(facts)
    say(f"{facts['macs']:,} MACs, {facts['parameters']:,} parameters. Every operator is supported.")


def _show_file(facts: dict[str, Any]) -> None:
    say(f"{facts['name']}, for the {facts['chip']}: {facts['bytes']:,} bytes")
    for side in ("input", "output"):
        for port in facts[f"{side}s"]:
            say(f"{side:6} {port['name']}: {dimensions(port['shape'])}")
    say(f"Its arena takes {facts['arena_bytes']:,} bytes, and its state {facts['state_bytes']:,}.")
    for listed in ("labels", "functions"):
        say(f"{listed.capitalize()}: {', '.join(facts[listed]) or 'none'}")


@click.command("info")
@click.argument("model", type=PATH)
@model_options
@reporting
def command(model: Path, **options: Any) -> Outcome:
    """Show a model's layers, MACs and anything unsupported, or what a NAME.bin holds."""
    if model.suffix == ".bin":
        described = describe_file(model.read_bytes(), str(model))
        return Outcome(described, lambda: _show_file(described))
    try:
        graph = import_model(model, ModelOptions(**options)).graph
    except RefusedModelError as error:
        message = str(error)
        return Outcome(
            {"error": message, "unsupported": error.refusals}, lambda: say(message), False
        )
    nodes = _nodes(graph)
    facts = describe_ports(graph) | {"nodes": nodes, "unsupported": []}
    facts |= {total: sum(node[total] for node in nodes) for total in ("macs", "parameters")}
    return Outcome(facts, lambda: _show(facts))
