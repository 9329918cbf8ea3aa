"""Measures a quantized graph against its float graph, and finds the layers at fault."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import NO_LIMITS, Array, to_fixed, to_real
from dlq.core.graph import Graph, Node
from dlq.core.inference import Inference, infer
from dlq.core.saturation import sensed_ranges
from dlq.core.snr import Snr
from dlq.core.status import Status
from dlq.ops.boundary import Read
from dlq.ops.conv import Conv
from dlq.quantizer.calibration import Seen
from dlq.quantizer.judging import Judge, Values

_FEWEST_TRIALS, _MOST_TRIALS, _TRIED_ELEMENTS = 24, 160, 500_000_000


def float_values(graph: Graph, batch: Sequence[Array], names: Collection[str]) -> dict[str, Array]:
    return {n.output: v for n, v in interpreter.trace(graph, batch) if n.output in names}


def fixed_values(
    graph: Graph, batch: Sequence[Array], names: Collection[str]
) -> tuple[dict[str, Array], Inference]:
    """In real units, from each sample's last pass."""
    found: dict[str, Array] = {}

    def keep(at: Array, node: Node, values: Array) -> None:
        if node.output in found:
            found[node.output][at] = values
        else:
            found[node.output] = values.copy()

    return found, infer(graph, batch, keep, names)


def taken(values: Values, at: Array) -> dict[str, Array]:
    return {name: each[at] for name, each in values.items()}


class Comparison:
    """Each layer's SNR, and in how many samples it stayed saturated. Both go by tensor name."""

    def __init__(self, reference: Graph, graph: Graph) -> None:
        self.reference, self.graph = reference, graph
        self.snr, self.saturated = defaultdict[str, Snr](Snr), Counter[str]()
        self._sensed = sensed_ranges(reference)

    def add(
        self, batch: Sequence[Array], own: Sequence[Array] | None = None
    ) -> tuple[Values, Values, Inference]:
        """`own` is the batch with the quantized graph's own states."""
        exact = float_values(self.reference, batch, self.reference.producers)
        actual, inference = fixed_values(self.graph, own or batch, exact)
        good = inference.statuses == Status.OK
        for name, values in actual.items():
            pair = [exact[name], values] if good.all() else [exact[name][good], values[good]]
            if self._sensed[name] != NO_LIMITS:
                pair = [np.clip(each, *self._sensed[name]) for each in pair]
            if self.reference.producers[name].op.writes_infinity:
                pair = [np.where(np.isinf(pair[0]), 0, each) for each in pair]
            self.snr[name].add(*pair)
        self.saturated += stuck_tensors(self.graph, inference, exact)
        return exact, actual, inference


def stuck_tensors(graph: Graph, inference: Inference, known: Collection[str]) -> Counter[str]:
    """A conversion counts as the tensor that it converts."""
    layers = np.argwhere(inference.saturated[inference.statuses == Status.ERROR_SATURATED])[:, 1]
    nodes = (graph.nodes[layer] for layer in layers)
    return Counter(node.output if node.output in known else node.inputs[0] for node in nodes)


def _run_as_quantized(graph: Graph, fixed: Node, node: Node, values: dict[str, Array]) -> Array:
    """The float `node` through its int16 counterpart."""
    site = graph.site(fixed)
    rounded = {
        name: values[source]
        if tensor.exponent is None
        else to_fixed(values[source], tensor.exponent)
        for name, source, tensor in zip(fixed.inputs, node.inputs, site.inputs, strict=False)
        if tensor.data is None
    }
    return to_real(interpreter.evaluate(graph, fixed, rounded), site.output.exponent)


def blame(reference: Graph, graph: Graph, batch: Sequence[Array], judge: Judge) -> dict[str, float]:
    """For each layer that rounds: the outputs' noise, were it the only one.

    Each trial runs the rest of the graph, so in a deep or large one neighbours are tried together.
    """
    exact = interpreter.given_values(reference, batch)
    exact |= float_values(reference, batch, reference.producers)
    outputs, floats = {port.tensor for port in reference.outputs}, set(graph.float_nodes)
    suspects = [
        node
        for node in graph.nodes
        if node not in floats and node.output in exact and node.output not in outputs
        if len(node.inputs) == len(reference.producers[node.output].inputs)
    ]
    shares: dict[str, float] = {}
    elements = sum(values.size for values in exact.values())
    trials = min(max(_TRIED_ELEMENTS // elements, _FEWEST_TRIALS), _MOST_TRIALS)
    size = len(suspects) // trials + 1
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
        (own := judge.anew()).add(exact, values)
        shares |= dict.fromkeys(tried, own.noise / len(tried))
    return shares


def as_ordinary_int8(
    graph: Graph, node: Node, values: dict[str, Array], seen: Mapping[str, Seen]
) -> Array:
    """As TFLite converts: each output's weights, and each tensor over its range, in 8 bits."""
    if isinstance(op := node.op, Conv):
        unit = np.maximum(np.abs(op.weights).max((1, 2, 3), keepdims=True), 1e-30) / 127
        node = replace(node, op=replace(op, weights=np.rint(op.weights / unit) * unit))
    result = interpreter.evaluate(graph, node, values)
    if not (own := seen.get(node.output)) or node.op.only_moves:
        return result
    width = np.ptp(np.clip([0, own.lows.min(), own.highs.max()], *own.limits))
    unit = np.float32(max(min(width, 2 * own.peaks.max()), 1e-30) / 255)
    return np.rint(result / unit) * unit


def with_grain(graph: Graph, node: Node, values: dict[str, Array]) -> Array:
    """Each pixel is one level darker or brighter, which is the least that it can change."""
    result = interpreter.evaluate(graph, node, values)
    if isinstance(node.op, Read) and (image := node.op.image):
        grain = np.random.default_rng(0).choice([-1, 1], result.shape) / np.array(image.std)
        return result + grain.astype(result.dtype)
    return result
