"""Runs layers in numpy: float where tensors are float, and bit-exact where they are int16."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from dlq.core.fixed import Array, to_real
from dlq.core.graph import Graph, Node, Port
from dlq.core.shifts import Shifts

_BATCH_ELEMENTS = 1 << 19


def batch_size(graph: Graph) -> int:
    """Samples to run at once: enough to keep numpy busy, few enough to keep memory flat."""
    largest = max(tensor.size for tensor in graph.tensors.values())
    return min(max(_BATCH_ELEMENTS // largest, 1), 256)


def evaluate(
    graph: Graph, node: Node, values: dict[str, Array], shifts: Shifts | None = None
) -> Array:
    """One node's result. A partial writer of an output adds to what the others have left."""
    site = graph.site(node)
    some = next(iter(values.values()))
    arguments = [
        values[name] if tensor.data is None else _repeated(tensor.data, some)
        for name, tensor in zip(node.inputs, site.inputs, strict=True)
    ]
    with np.errstate(all="ignore"):
        if shifts:
            result = node.op.shifted(site, shifts, *arguments)
        else:
            result = node.op.fixed(site, *arguments) if site.is_fixed else node.op.real(*arguments)
    result = result.reshape(len(some), *site.output.shape)
    is_shared = node.output in graph.port_tensors and node.output in values
    return values[node.output] + result if is_shared else result


def _repeated(constant: Array, like: Array) -> Array:
    if constant.dtype.kind == "f":
        constant = constant.astype(np.promote_types(like.dtype, np.float32))
    return np.broadcast_to(constant, (len(like), *constant.shape))


def given_values(graph: Graph, inputs: Sequence[Array]) -> dict[str, Array]:
    """Rings that `inputs` leave out are as after a reset. A ring's integers may exceed int16."""
    ports, values = graph.opened.inputs, {}
    zeros = [np.zeros((len(inputs[0]), r.past.size), np.float32) for r in graph.rings]
    for port, samples in zip(ports, [*inputs, *zeros * (len(inputs) < len(ports))], strict=True):
        exponent = graph.tensors[port.tensor].exponent
        given = samples if exponent is None else np.rint(np.ldexp(samples, -exponent)).astype(int)
        values[port.tensor] = given.reshape(len(samples), 1, 1, -1)
    return values


def release_inputs(graph: Graph, node: Node, values: dict[str, Array]) -> None:
    for name in set(node.inputs) - graph.port_tensors:
        if graph.readers[name][-1] is node:
            values.pop(name, None)


def trace(
    graph: Graph,
    inputs: Sequence[Array],
    step: Callable[[Node, dict[str, Array]], Array] | None = None,
) -> Iterator[tuple[Node, Array]]:
    """Each node of a float graph with its result. `step` may compute those in another way."""
    values = given_values(graph, inputs)
    for node in graph.nodes:
        values[node.output] = step(node, values) if step else evaluate(graph, node, values)
        yield node, values[node.output]
        release_inputs(graph, node, values)


def collect_outputs(graph: Graph, values: dict[str, Array]) -> list[Array]:
    def collected(port: Port) -> Array:
        own, exponent = values[port.tensor], graph.tensors[port.tensor].exponent
        return to_real(own, exponent).reshape(-1, *port.sample_shape)

    return list(map(collected, graph.outputs))


def run(graph: Graph, inputs: Sequence[Array]) -> list[Array]:
    """A float graph's outputs."""
    ports = {
        n.output: values for n, values in trace(graph, inputs) if n.output in graph.port_tensors
    }
    return collect_outputs(graph, ports)
