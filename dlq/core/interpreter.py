"""Runs a graph in numpy: float where tensors are float, and bit-exact where they are int16."""

from collections.abc import Iterator, Sequence

import numpy as np

from dlq.core.fixed import Array, to_fixed, to_real
from dlq.core.graph import Graph, Node, Port
from dlq.core.saturation import count_saturated, watches

_BATCH_ELEMENTS = 1 << 19


def batch_size(graph: Graph) -> int:
    """Samples to run at once: enough to keep numpy busy, few enough to keep memory flat."""
    largest = max(tensor.size for tensor in graph.tensors.values())
    return min(max(_BATCH_ELEMENTS // largest, 1), 256)


def evaluate(graph: Graph, node: Node, values: dict[str, Array]) -> Array:
    """One node's result. A partial writer of an output adds to what the others have left."""
    site = graph.site(node)
    some = next(iter(values.values()))
    arguments = [
        values[name] if tensor.data is None else _repeated(tensor.data, some)
        for name, tensor in zip(node.inputs, site.inputs, strict=True)
    ]
    with np.errstate(all="ignore"):
        result = node.op.fixed(site, *arguments) if site.is_fixed else node.op.real(*arguments)
    result = result.reshape(len(some), *site.output.shape)
    is_shared = node.output in graph.port_tensors and node.output in values
    return values[node.output] + result if is_shared else result


def _repeated(constant: Array, like: Array) -> Array:
    if constant.dtype.kind == "f":
        constant = constant.astype(np.promote_types(like.dtype, np.float32))
    return np.broadcast_to(constant, (len(like), *constant.shape))


def given_values(graph: Graph, inputs: Sequence[Array]) -> dict[str, Array]:
    """Rings that `inputs` leave out are as after a reset."""
    ports, values = graph.opened.inputs, {}
    zeros = [np.zeros((len(inputs[0]), r.past.size), np.float32) for r in graph.rings]
    for port, samples in zip(ports, [*inputs, *zeros * (len(inputs) < len(ports))], strict=True):
        exponent = graph.tensors[port.tensor].exponent
        given = samples if exponent is None else to_fixed(samples, exponent)
        values[port.tensor] = given.reshape(len(samples), 1, 1, -1)
    return values


def release_inputs(graph: Graph, node: Node, values: dict[str, Array]) -> None:
    for name in set(node.inputs) - graph.port_tensors:
        if graph.readers[name][-1] is node:
            values.pop(name, None)


def trace(graph: Graph, inputs: Sequence[Array]) -> Iterator[tuple[Node, Array]]:
    """Each node with its result, for a batch of samples."""
    values = given_values(graph, inputs)
    for node in graph.nodes:
        values[node.output] = evaluate(graph, node, values)
        yield node, values[node.output]
        release_inputs(graph, node, values)


def collect_outputs(graph: Graph, values: dict[str, Array]) -> list[Array]:
    def collected(port: Port) -> Array:
        own, exponent = values[port.tensor], graph.tensors[port.tensor].exponent
        return to_real(own, exponent).reshape(-1, *port.sample_shape)

    return list(map(collected, graph.outputs))


def run(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    return run_watched(graph, inputs)[0]


def run_watched(graph: Graph, inputs: Sequence[Array]) -> tuple[list[Array], Array]:
    """The outputs, and for each sample the first layer that saturated, or -1."""
    ports, first, watched = {}, np.full(len(inputs[0]), -1), watches(graph)
    for layer, (node, values) in enumerate(trace(graph, inputs)):
        if node.output in graph.port_tensors:
            ports[node.output] = values
        elif watch := watched[node.output]:
            first[(first < 0) & (count_saturated(values, watch) > 0)] = layer
    return collect_outputs(graph, ports), first
