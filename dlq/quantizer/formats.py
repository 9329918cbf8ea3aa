"""Gives every tensor its format, and puts a conversion wherever float meets int16."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from dlq.core.fixed import exponent_for, to_fixed
from dlq.core.graph import Format, Graph, Node, Tensor, unused_name
from dlq.core.index_map import IndexMap
from dlq.ops.boundary import LARGEST_FLOAT, Read, Write

_FLOAT_INPUT_ROOM = 2.0  # about what rounding a range up to a power of two gives an int16 input


def token_count(graph: Graph, tensor: str) -> int:
    """How many tokens the tensor may hold, or 0 if no table looks its values up."""
    counts = [
        token_count(graph, reader.output) if reader.op.only_copies else reader.op.tokens
        for reader in graph.readers[tensor]
    ]
    return min(filter(None, counts), default=0)


def float_layers(graph: Graph, forced: Set[str]) -> set[str]:
    """The nodes that run in float: those that must, and those that only lie between them."""
    wants_float: dict[str, bool] = {}

    def feeds_only_float(node: Node) -> bool:
        return all(
            wants_float[reader.name] or reader.op.tokens for reader in graph.readers[node.output]
        )

    for node in reversed(graph.nodes):
        passes_on = node.op.only_copies and feeds_only_float(node)
        wants_float[node.name] = node.op.format is Format.REAL or node.name in forced or passes_on

    floats: set[str] = set()
    for node in graph.nodes:
        sources = [graph.producers[name].name for name in node.inputs if name in graph.producers]
        follows_float = all(source in floats for source in sources)
        if isinstance(node.op, Read):
            is_float = node.op.image is None and (node.name in forced or feeds_only_float(node))
        elif node.op.format is Format.AS_INPUT:
            is_float = follows_float or (node.name in forced and not isinstance(node.op, Write))
        else:
            is_between = follows_float and not node.op.has_weights and feeds_only_float(node)
            is_float = wants_float[node.name] or is_between
        is_masked = any(
            n in graph.producers
            and graph.producers[n].op.writes_infinity
            and graph.producers[n].name in floats
            for n in node.inputs
        )
        if is_float or is_masked:
            floats.add(node.name)
    return floats


def apply_formats(graph: Graph, limits: Mapping[str, float], forced: Set[str]) -> Graph:
    """`limits` has the magnitude that each tensor must hold. Nodes in `forced` stay float."""
    floats = float_layers(graph, forced)
    tensors, nodes = dict(graph.tensors), []
    converted: dict[str, str] = {}

    def operand(name: str, as_float: bool) -> str:
        tensor = tensors[name]
        if name in graph.port_tensors or (tensor.exponent is None) == as_float:
            return name
        if tensor.data is not None:
            exponent = exponent_for(float(np.abs(tensor.data).max()))
            tensors[name] = Tensor(tensor.shape, exponent, to_fixed(tensor.data, exponent))
            return name
        if name not in converted:
            new = unused_name(f"{name} as {'float' if as_float else 'int16'}", tensors)
            same = IndexMap.identity(tensor.shape).merged()
            op = Write(same, tensor.size, is_output=False) if as_float else Read(same, False)
            tensors[new] = Tensor(tensor.shape, None if as_float else exponent_for(limits[name]))
            nodes.append(Node(new, op, (name,), new))
            converted[name] = new
        return converted[name]

    for node in graph.nodes:
        inputs = tuple(
            operand(name, node.name in floats or node.op.tokens > 0) for name in node.inputs
        )
        op = node.op
        if isinstance(op, Read) and node.name in floats:
            limit = _FLOAT_INPUT_ROOM * limits[node.output]
            if tokens := token_count(graph, node.output):
                limit = tokens - 1.0
            op = replace(op, float_limit=LARGEST_FLOAT if op.is_fed_back else limit)
        if node.name not in floats and node.output not in graph.port_tensors:
            wanted = exponent_for(limits[node.output])
            op, exponent = op.quantized([tensors[name] for name in inputs], wanted)
            tensors[node.output] = replace(tensors[node.output], exponent=exponent)
        parts = op.parts_in_float if node.name in floats else ()
        names = {parts[0].inputs[0]: inputs[0], parts[-1].output: node.output} if parts else {}
        for part in parts[:-1]:
            name = names[part.output] = unused_name(f"{part.name} in float", tensors)
            tensors[name] = tensors[node.output]
            nodes.append(Node(name, part.op, tuple(names[n] for n in part.inputs), name))
        if parts:
            op, inputs = parts[-1].op, tuple(names[name] for name in parts[-1].inputs)
        nodes.append(replace(node, op=op, inputs=inputs))
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
