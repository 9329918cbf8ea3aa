"""Measures a quantized graph against its float graph, and finds the layers at fault."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core import interpreter
from dlq.core.accuracy import Figures
from dlq.core.fixed import NO_LIMITS, Array, Watch, to_fixed, to_real
from dlq.core.graph import Graph, Node
from dlq.core.moments import Moments
from dlq.core.samples import Samples
from dlq.core.saturation import count_saturated, sensed_ranges, watches
from dlq.core.snr import EXACT_DB, Snr
from dlq.ops.boundary import Read
from dlq.quantizer.judging import Columns, Judge, judged_tensors
from dlq.quantizer.states import on_its_own

_FEWEST_TRIALS, _MOST_TRIALS, _TRIED_ELEMENTS = 32, 160, 500_000_000

# By judged tensor: its values on all the samples that are at hand.
Known = Mapping[str, Moments | None]


@dataclass(frozen=True)
class Compared:
    """One batch. The lists hold each output's judged tensor."""

    floats: list[Array]
    fixed: list[Array]
    saturated: Array  # whether each sample has DLQ_ERROR_SATURATED


class Comparison:
    """Each layer's SNR and saturated values, by tensor name."""

    def __init__(self, reference: Graph, graph: Graph) -> None:
        self.reference, self.graph = reference, graph
        self.snr: dict[str, Snr] = defaultdict(Snr)
        self.saturated: Counter[str] = Counter()
        self._sensed, self._judged = sensed_ranges(reference), judged_tensors(reference)

    def add(self, batch: Sequence[Array], own: Sequence[Array] | None = None) -> Compared:
        """The two graphs run in step, so that neither's tensors pile up.

        `own` is the batch with the quantized graph's own states.
        """
        reference, graph = self.reference, self.graph
        expected, watched = interpreter.trace(reference, batch), watches(graph)
        floats, fixed, saturated = {}, {}, np.zeros(len(batch[0]), bool)
        for node, values in interpreter.trace(graph, own or batch):
            name, exponent = node.output, graph.tensors[node.output].exponent
            counts = count_saturated(values, watched[name])
            saturated |= counts > 0
            if name not in reference.tensors:  # a conversion
                self.saturated[node.inputs[0]] += int(counts.sum())
                continue
            exact, actual = next(expected)[1], to_real(values, exponent)
            if node is not graph.producers[name]:
                continue  # an output that is not yet whole
            if name in graph.port_tensors or name in self._judged.values():
                floats[name], fixed[name] = exact, actual
            if (sensed := self._sensed[name]) != NO_LIMITS:
                exact, actual = np.clip(exact, *sensed), np.clip(actual, *sensed)
            if node.op.writes_infinity:
                exact, actual = (np.where(np.isinf(exact), 0, v) for v in (exact, actual))
            self.snr[name].add(exact, actual)
            if exponent is not None and type(node.op) is Read and node.op.is_input:
                counts = count_saturated(values, Watch.LOW | Watch.HIGH)
            self.saturated[name] += int(counts.sum())
        return Compared(
            [floats[name] for name in self._judged.values()],
            [fixed[name] for name in self._judged.values()],
            saturated,
        )


def judges_for(graph: Graph, known: Known) -> dict[str, Judge]:
    """By output."""
    pairs = judged_tensors(graph).items()
    return {name: Judge(Columns.of(graph, tensor), known.get(tensor)) for name, tensor in pairs}


def compare(
    reference: Graph, graph: Graph, samples: Samples, known: Known
) -> tuple[Comparison, dict[str, Figures]]:
    comparison, judges = Comparison(reference, graph), judges_for(reference, known)
    for batch in samples.batches(interpreter.batch_size(graph)):
        compared = comparison.add(batch)
        for judge, *pair in zip(judges.values(), compared.floats, compared.fixed, strict=True):
            judge.add(*pair)
    return comparison, {name: judge.figures() for name, judge in judges.items()}


def compare_sequence(
    reference: Graph, graph: Graph, steps: Sequence[Array], known: Known
) -> dict[str, Figures]:
    """Each graph goes on from its own states, so that errors build up as they will in use."""
    compared = Comparison(reference, graph).add(steps, on_its_own(graph, steps))
    judges = judges_for(reference, known)
    for judge, *pair in zip(judges.values(), compared.floats, compared.fixed, strict=True):
        judge.add(*pair)
    return {name: judge.figures() for name, judge in judges.items()}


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


def blame(reference: Graph, graph: Graph, batch: Sequence[Array], known: Known) -> dict[str, float]:
    """For each int16 layer: the worst output's noise over signal, were it the only one.

    Each trial runs the rest of the graph, so in a deep or large one neighbours are tried together.
    """
    exact = interpreter.given_values(reference, batch)
    for node in reference.nodes:
        exact[node.output] = interpreter.evaluate(reference, node, exact)
    judged = {name: Columns.of(reference, name) for name in judged_tensors(reference).values()}
    outputs = {port.tensor for port in reference.outputs}
    suspects = [
        node
        for node in graph.nodes
        if graph.site(node).is_fixed and node.output in exact and node.output not in outputs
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
        worst = EXACT_DB
        for name, columns in judged.items():
            judge = Judge(columns, known.get(name))
            judge.add(exact[name], values[name])
            worst = min(worst, judge.figures().judged_db)
        shares |= dict.fromkeys(tried, 10 ** (-worst / 10) / len(tried))
    return shares


def db_as_the_file_rounds(graph: Graph, bits: int, samples: Samples, known: Known) -> float:
    """The worst output of the float graph, with each tensor rounded within its stated range."""
    judges, judged = judges_for(graph, known), judged_tensors(graph)
    for batch in samples.batches(interpreter.batch_size(graph)):
        exact = {
            n.output: v for n, v in interpreter.trace(graph, batch) if n.output in judged.values()
        }
        values = interpreter.given_values(graph, batch)
        for node in graph.nodes:
            values[node.output] = own = interpreter.evaluate(graph, node, values)
            if (span := graph.tensors[node.output].span) and span[1] > span[0]:
                step = (span[1] - span[0]) / (2**bits - 1)
                values[node.output] = np.rint(own / step) * step
        for name, judge in judges.items():
            judge.add(exact[judged[name]], values[judged[name]])
    return min(judges[port.name].figures().judged_db for port in graph.closed().outputs)
