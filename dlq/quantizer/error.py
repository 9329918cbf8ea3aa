"""Measures a quantized graph against its float graph, and finds the layers at fault."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import Array, Watch, to_fixed, to_real
from dlq.core.graph import Graph, Node
from dlq.core.samples import Samples
from dlq.core.saturation import count_saturated, watches
from dlq.core.snr import Snr, energy

_MOST_TRIALS = 160


def judged_tensors(graph: Graph) -> dict[str, str]:
    """For each output, the tensor that measures it. An index is judged by the scores behind it."""
    judged = {}
    for port in graph.outputs:
        node = graph.producers[port.tensor]
        while port.is_integer and not node.op.is_index and node.inputs[0] in graph.producers:
            node = graph.producers[node.inputs[0]]
        judged[port.name] = node.inputs[0] if node.op.is_index else port.tensor
    return judged


@dataclass
class Comparison:
    """Both by tensor name."""

    snr: dict[str, Snr] = field(default_factory=lambda: defaultdict(Snr))
    saturated: Counter[str] = field(default_factory=Counter)

    def add(
        self, reference: Graph, graph: Graph, batch: Sequence[Array]
    ) -> tuple[list[Array], list[Array]]:
        """Returns both graphs' outputs. They run in step, so that neither's tensors pile up."""
        expected = interpreter.trace(reference, batch)
        floats, fixed, watched = {}, {}, watches(graph)
        for node, values in interpreter.trace(graph, batch):
            if node.output not in reference.tensors:
                continue  # a conversion
            exact, exponent = next(expected)[1], graph.tensors[node.output].exponent
            if node is not graph.producers[node.output]:
                continue  # an output that is not yet whole
            if node.output in graph.port_tensors:
                floats[node.output], fixed[node.output] = exact, values
            self.snr[node.output].add(exact, to_real(values, exponent))
            is_input = exponent is not None and node.inputs[0] in graph.port_tensors
            watch = Watch.LOW | Watch.HIGH if is_input else watched[node.output]
            self.saturated[node.output] += int(count_saturated(values, watch).sum())
        return interpreter.collect_outputs(graph, floats), interpreter.collect_outputs(graph, fixed)

    def output_db(self, reference: Graph) -> dict[str, float]:
        return {name: self.snr[tensor].db for name, tensor in judged_tensors(reference).items()}


def compare(reference: Graph, graph: Graph, samples: Samples) -> Comparison:
    comparison = Comparison()
    for batch in samples.batches(interpreter.batch_size(graph)):
        comparison.add(reference, graph, batch)
    return comparison


def _run_as_quantized(graph: Graph, fixed: Node, node: Node, values: dict[str, Array]) -> Array:
    """The float `node` through its int16 counterpart."""
    site = graph.site(fixed)
    rounded = {
        name: values[source]
        if tensor.exponent is None
        else to_fixed(values[source], tensor.exponent)
        for name, source, tensor in zip(fixed.inputs, node.inputs, site.inputs, strict=True)
        if tensor.data is None
    }
    return to_real(interpreter.evaluate(graph, fixed, rounded), site.output.exponent)


def blame(reference: Graph, graph: Graph, batch: Sequence[Array]) -> dict[str, float]:
    """For each int16 layer: the worst output's noise over signal, were it the only one.

    Each trial runs the rest of the graph, so in a very deep one neighbours are tried together.
    """
    exact = interpreter.given_values(reference, batch)
    for node in reference.nodes:
        exact[node.output] = interpreter.evaluate(reference, node, exact)
    judged = {name: energy(exact[name]) or 1.0 for name in judged_tensors(reference).values()}
    outputs = {port.tensor for port in reference.outputs}
    suspects = [
        node
        for node in graph.nodes
        if graph.site(node).is_fixed and node.output in exact and node.output not in outputs
    ]

    shares: dict[str, float] = {}
    size = len(suspects) // _MOST_TRIALS + 1
    for start in range(0, len(suspects), size):
        tried = {node.name: node for node in suspects[start : start + size]}
        values = {name: value for name, value in exact.items() if name not in outputs}
        changed: set[str] = set()
        for node in reference.nodes:
            if node.name in tried:
                values[node.output] = _run_as_quantized(graph, tried[node.name], node, values)
            elif node.output in outputs or not changed.isdisjoint(node.inputs):
                values[node.output] = interpreter.evaluate(reference, node, values)
            else:
                continue
            changed.add(node.output)
        share = max(energy(values[name] - exact[name]) / signal for name, signal in judged.items())
        shares |= dict.fromkeys(tried, share / len(tried) if np.isfinite(share) else np.inf)
    return shares
