"""Gives every tensor its format, and puts a conversion wherever float meets int16."""

from collections.abc import Mapping, Set
from dataclasses import replace

import numpy as np

from dlq.core.fixed import MAX_EXPONENT, MIN_EXPONENT, exponent_for, to_fixed, to_real
from dlq.core.graph import Format, Graph, Node, Op, Ring, Tensor, unused_name
from dlq.core.index_map import IndexMap
from dlq.ops.affine import Affine
from dlq.ops.boundary import LARGEST_FLOAT, Read, Write
from dlq.ops.conv import Conv
from dlq.ops.joined import fields_of
from dlq.ops.two_words import TwoWordConv


def token_count(graph: Graph, tensor: str) -> int:
    """How many tokens the tensor may hold, or 0 if no table looks its values up."""
    counts = [
        token_count(graph, reader.output) if reader.op.only_copies else reader.op.tokens
        for reader in graph.readers[tensor]
    ]
    return min(filter(None, counts), default=0)


def _ring_of(graph: Graph, node: Node) -> Ring | None:
    return graph.ring_tensors.get(node.output) or graph.ring_tensors.get(node.inputs[0])


def _padding_after(graph: Graph, tensor: str) -> float:
    """The largest padding that must fit the tensor's exponent."""
    heirs = [n for n in graph.readers[tensor] if n.op.keeps_exponent or _ring_of(graph, n)]
    return max((max(n.op.must_hold, _padding_after(graph, n.output)) for n in heirs), default=0.0)


def _likely_exponent(graph: Graph, tensor: str, limits: Mapping[str, float]) -> int:
    """A recurrent layer gives its states in the format in which it takes them."""
    node = graph.producers[tensor]
    while node.op.only_copies and node.inputs[0] in graph.producers:
        node = graph.producers[node.inputs[0]]
    own = node.op.is_state(1) and node.op.input_exponents(1, exponent_for(limits[node.output]))
    return own[0] if own else exponent_for(limits[tensor])


def float_layers(graph: Graph, forced: Set[str]) -> set[str]:
    """The nodes that run in float: those that must, and those that only lie between them."""
    wants_float: dict[str, bool] = {}
    float_rings = {_ring_of(graph, node) for node in graph.nodes if node.name in forced}
    settled = {
        node.name: bool(ring) and ring in float_rings
        for node in graph.nodes
        if (ring := _ring_of(graph, node)) or node.op.format is Format.ONLY_FIXED
    }

    def feeds_only_float(node: Node) -> bool:
        return all(
            wants_float[reader.name] or reader.op.tokens for reader in graph.readers[node.output]
        )

    for node in reversed(graph.nodes):
        passes_on = node.op.only_copies and feeds_only_float(node)
        wants_float[node.name] = node.op.format is Format.REAL or node.name in forced or passes_on
        wants_float[node.name] = settled.get(node.name, wants_float[node.name])

    # What a square gives to a root has twice the range of int16, whatever is added on the way.
    on_the_way: set[str] = set()
    for node in reversed(graph.nodes):
        readers = graph.readers[node.output]
        is_on_the_way = all(wants_float[r.name] or r.name in on_the_way for r in readers)
        if readers and is_on_the_way and not node.op.has_weights and node.name not in settled:
            on_the_way.add(node.name)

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
            is_between |= follows_float and node.name in on_the_way
            is_float = wants_float[node.name] or is_between
        is_masked = any(
            n in graph.producers
            and graph.producers[n].op.writes_infinity
            and graph.producers[n].name in floats
            for n in node.inputs
        )
        if settled.get(node.name, is_float or is_masked):
            floats.add(node.name)
    return floats


def _summed(op: Op, in_words: bool) -> Op:
    return TwoWordConv(**fields_of(op, codes=None)) if in_words and type(op) is Conv else op


def apply_formats(
    graph: Graph, limits: Mapping[str, float], forced: Set[str], in_words: Set[str] = frozenset()
) -> Graph:
    """`limits` has the magnitude that each tensor must hold. Nodes in `forced` keep float tensors,
    and those of them that are `in_words` sum two int16 words for each value."""
    floats = float_layers(graph, forced)
    tensors, nodes = dict(graph.tensors), []
    converted: dict[tuple[str, int | None], str] = {}

    def operand(name: str, as_float: bool, allowed: tuple[int, int] | None) -> str:
        tensor, (finest, coarsest) = tensors[name], allowed or (MIN_EXPONENT, MAX_EXPONENT)
        if name in graph.port_tensors:
            return name
        exponent = None if as_float else tensor.exponent
        if not as_float and exponent is None:
            data = tensor.data
            exponent = exponent_for(limits[name] if data is None else float(np.abs(data).max()))
        if exponent is not None and allowed:
            exponent = min(max(exponent, finest), coarsest)
        if exponent == tensor.exponent:
            return name
        if tensor.data is not None and exponent is not None:
            data = to_fixed(to_real(tensor.data, tensor.exponent), exponent)
            tensors[name] = Tensor(tensor.shape, exponent, data)
            return name
        if (name, exponent) not in converted:
            same = IndexMap.identity(tensor.shape).merged()
            op: Op = Read(same, False)
            if exponent is None:
                op = Write(same, tensor.size, is_output=False)
            elif tensor.exponent is not None:
                op = Affine.shifting(exponent - tensor.exponent)
            new = unused_name(f"{name} as {'float' if as_float else 'int16'}", tensors)
            tensors[new], converted[name, exponent] = Tensor(tensor.shape, exponent), new
            nodes.append(Node(new, op, (name,), new))
        return converted[name, exponent]

    def ring_exponent(ring: Ring) -> int:
        """That of what it keeps, unless it is recalled before that is computed."""
        source = graph.producers[ring.newest.tensor].inputs[0]
        if (exponent := tensors[ring.past.tensor].exponent) is None:
            own, padding = tensors[source].exponent, _padding_after(graph, ring.past.tensor)
            exponent = own if own is not None else _likely_exponent(graph, source, limits)
            exponent = max(exponent, exponent_for(padding)) if padding else exponent
            for port in (ring.past, ring.newest):
                tensors[port.tensor] = replace(tensors[port.tensor], exponent=exponent)
        return exponent

    for node in graph.nodes:
        as_float, wanted = node.name in floats, exponent_for(limits[node.output])
        allowed = [node.op.input_exponents(i, wanted) for i in range(len(node.inputs))]
        if not as_float and (ring := _ring_of(graph, node)):
            allowed = [(ring_exponent(ring),) * 2] * len(allowed)
        inputs = tuple(
            operand(name, as_float or node.op.tokens > 0, each)
            for name, each in zip(node.inputs, allowed, strict=True)
        )
        op = node.op
        if isinstance(op, Read) and node.name in floats:
            tokens = token_count(graph, node.output)
            op = replace(op, float_limit=tokens - 1.0 if tokens else LARGEST_FLOAT)
        if node.name not in floats and node.output not in graph.port_tensors:
            op, exponent = op.quantized([tensors[name] for name in inputs], wanted)
            tensors[node.output] = replace(tensors[node.output], exponent=exponent)
        parts = op.parts_in_float if node.name in floats else ()
        made = {part.output for part in parts}
        given = dict.fromkeys(n for part in parts for n in part.inputs if n not in made)
        names = dict(zip(given, inputs, strict=False))
        for part in parts[:-1]:
            name = names[part.output] = unused_name(f"{node.name} {part.name}", tensors)
            tensors[name] = tensors[node.output]
            sources = tuple(names[n] for n in part.inputs)
            nodes.append(Node(name, _summed(part.op, node.name in in_words), sources, name))
        if parts:
            op, inputs = parts[-1].op, tuple(names[name] for name in parts[-1].inputs)
        nodes.append(replace(node, op=_summed(op, node.name in in_words), inputs=inputs))
    return replace(graph, nodes=tuple(nodes), tensors=tensors)
