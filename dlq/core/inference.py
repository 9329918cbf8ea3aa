"""A whole inference in numpy, in as many passes as each sample needs. This specifies dlq_run."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core import interpreter
from dlq.core.fixed import Array, Watch, to_real
from dlq.core.graph import Graph, Node
from dlq.core.offsets import (
    MOST_PASSES,
    bits_taken,
    can_shift,
    has_own_range,
    inputs_of,
    is_coarse,
    leeways,
    lower_offsets,
    raise_offsets,
)
from dlq.core.saturation import count_saturated, watches
from dlq.core.shifts import Shifts
from dlq.core.status import Status

# Gets the numbers of some samples, a layer, and its real values. A later pass gives them again.
Observer = Callable[[Array, Node, Array], None]


@dataclass(frozen=True)
class Inference:
    """Each array has an entry for each sample."""

    outputs: list[Array]  # of the opened graph
    statuses: Array
    passes: Array
    offsets: Array  # [sample][layer], in its last pass
    saturated: Array  # the same: whether its values were cut off, or left with too few bits

    @property
    def is_usual(self) -> Array:
        """Whether one pass of the fast kernels sufficed."""
        return (self.statuses == Status.OK) & ~self.offsets.any(1)

    def first(self, count: int) -> "Inference":
        outputs, *others = vars(self).values()
        return Inference([y[:count] for y in outputs], *(each[:count] for each in others))

    @staticmethod
    def joined(parts: Sequence["Inference"]) -> "Inference":
        outputs, *others = zip(*(vars(part).values() for part in parts), strict=True)
        joined = list(map(np.concatenate, zip(*outputs, strict=True)))
        return Inference(joined, *map(np.concatenate, others))


def evaluate_layer(
    graph: Graph, layer: int, values: dict[str, Array], offsets: Array
) -> tuple[Array, Array]:
    """Its result at offsets of [sample][layer], and whether each sample saturated."""
    node, leeway = graph.nodes[layer], leeways(graph)[layer]
    watch = watches(graph)[node.output]
    near = np.column_stack([inputs_of(graph, layer, offsets), offsets[:, layer]])
    if not near.any() or not can_shift(graph, layer):
        result = interpreter.evaluate(graph, node, values)
        return result, count_saturated(result, watch) > 0
    parts, saturated, order = [], [], []
    for own in np.unique(near, axis=0).tolist():
        order.append(at := np.flatnonzero((near == own).all(1)))
        some = {name: values[name][at] for name in (*node.inputs, node.output) if name in values}
        shifts = Shifts(tuple(own[:-1]), own[-1], leeway.limits) if any(own) else None
        parts.append(interpreter.evaluate(graph, node, some, shifts))
        ends: Watch = leeway.watch(own[-1]) if shifts else watch
        saturated.append(count_saturated(parts[-1], ends) > 0)
    back = np.argsort(np.concatenate(order))
    return np.concatenate(parts)[back], np.concatenate(saturated)[back]


def real_values(graph: Graph, layer: int, values: Array, offsets: Array) -> Array:
    name = graph.nodes[layer].output
    real = to_real(values, exponent := graph.tensors[name].exponent)
    if exponent is None or name in graph.port_tensors or not offsets[:, layer].any():
        return real
    return np.ldexp(real, offsets[:, layer].reshape(-1, *[1] * (real.ndim - 1)))


def first_offsets(graph: Graph, given: dict[str, Array]) -> tuple[Array, Array]:
    """What the inputs and the rings need, and whether each sample is refused."""
    count = len(next(iter(given.values())))
    offsets = np.zeros((count, len(graph.nodes)), int)
    measured, (is_needed, is_refused) = {}, np.zeros((2, count), bool)
    readers = [(i, node) for i, node in enumerate(graph.nodes) if node.inputs[0] in given]
    for layer, node in readers:
        site, values = graph.site(node), given[node.inputs[0]]
        is_needed |= node.op.needs_offset(site, values)
        if node.op.is_measured and can_shift(graph, layer):
            measured[layer] = node.op.measure(site, values)
    if is_needed.any():
        offsets = raise_offsets(graph, offsets, offsets > 0, 0, measured) * is_needed[:, None]
        for layer, node in readers:
            refused = node.op.refused(graph.site(node), given[node.inputs[0]], offsets[:, layer])
            is_refused |= refused.any(1)
    return offsets, is_refused


def run_pass(
    graph: Graph, given: dict[str, Array], offsets: Array
) -> Iterator[tuple[int, Array, Array]]:
    """Each layer's number, its result, and whether each sample saturated there."""
    values = dict(given)
    for layer, node in enumerate(graph.nodes):
        values[node.output], saturated = evaluate_layer(graph, layer, values, offsets)
        yield layer, values[node.output], saturated
        interpreter.release_inputs(graph, node, values)


def infer(
    graph: Graph,
    inputs: Sequence[Array],
    observe: Observer | None = None,
    observed: Collection[str] = (),
    most_passes: int = MOST_PASSES,
) -> Inference:
    given, ports = interpreter.given_values(graph, inputs), graph.opened.outputs
    offsets, is_refused = first_offsets(graph, given)
    count, mosts = len(offsets), np.array([leeway.most for leeway in leeways(graph)])
    saturated, passes = np.zeros(offsets.shape, bool), np.zeros(count, int)
    results: dict[str, Array] = {}
    at = np.arange(count)
    for done in range(1, most_passes + 1):
        own, passes[at] = offsets[at], done
        bits = np.full(own.shape, 15)
        some = given if done == 1 else {name: values[at] for name, values in given.items()}
        for layer, values, has_saturated in run_pass(graph, some, own):
            node, saturated[at, layer] = graph.nodes[layer], has_saturated
            if own[:, layer].max() > 0 and has_own_range(graph, layer):
                bits[:, layer] = bits_taken(values)
            if node is not graph.producers[node.output]:
                continue  # an output that is not yet whole
            if node.output in graph.port_tensors:
                real = real_values(graph, layer, values, own)
                results.setdefault(node.output, real.copy())[at] = real
            if observe and node.output in observed:
                observe(at, node, real_values(graph, layer, values, own))
        is_cut = saturated[at].any(1)
        goes_on = ~(saturated[at] & (own >= mosts)).any(1) & ~is_refused[at]
        saturated[at[~is_cut]] = is_coarse(own, bits)[~is_cut]
        goes_on &= saturated[at].any(1) & (done < most_passes)
        if len(up := at[goes_on & is_cut]):
            offsets[up] = raise_offsets(graph, offsets[up], saturated[up], done, {})
        if (down := goes_on & ~is_cut).any():
            offsets[at[down]] = lower_offsets(graph, own[down], bits[down])
        if not len(at := at[goes_on]):
            break
    statuses = np.where(saturated.any(1), Status.ERROR_SATURATED, Status.OK)
    statuses[is_refused] = Status.ERROR_INPUT_RANGE
    outputs = [results[port.tensor].reshape(-1, *port.sample_shape) for port in ports]
    return Inference(outputs, statuses, passes, offsets, saturated)
