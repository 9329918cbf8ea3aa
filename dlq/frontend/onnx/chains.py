"""Finds the runs of steps that an exporter made of an LSTM, a GRU or an RNN.

Weights that come again a little later give a first step away. That one is measured as a cell, and
each other step joins only if it computes the same.
"""

import contextlib
import heapq
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace

from dlq.core.graph import Graph, Node
from dlq.frontend.onnx.steps import NoStepError, Step, is_dense
from dlq.ops.conv import Conv
from dlq.ops.recurrence import runs_in_integers
from dlq.ops.recurrent import Recurrent

_FARTHEST = 256  # layers from one state to the next, with those of stacked layers beside them


@dataclass(frozen=True)
class Chain:
    name: str
    layer: Recurrent
    steps: list[Step]

    @property
    def reads(self) -> list[str]:
        return [*self.steps[0].states, *(step.x.tensor for step in self.steps)]

    @property
    def results(self) -> list[str]:
        """The tensors that the layer's rows hold."""
        return [*(step.results[0] for step in self.steps), *self.steps[-1].results[1:]]


class _Finder:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.depths = graph, defaultdict[str, int](int)
        for node in graph.nodes:
            self.depths[node.output] = 1 + max(self.depths[name] for name in node.inputs)
        products = [
            (node.inputs[0], hash(node.op.weights.tobytes()))
            for node in graph.nodes
            if isinstance(node.op, Conv) and is_dense(node)
        ]
        counts = Counter(weights for _, weights in products)
        self.repeated = defaultdict[str, set[int]](set)  # by tensor: the weights that multiply it
        for name, weights in products:
            self.repeated[name].update([weights] * (counts[weights] > 1))

    def _after(self, hidden: str) -> Iterator[tuple[Node, set[str]]]:
        """The nearest layers that depend on it, each with all such tensors up to its own."""
        later, pending, name = set[str](), list[tuple[int, str]](), hidden
        for _ in range(_FARTHEST):
            for reader in self.graph.readers[name]:
                if reader.output not in later:
                    later.add(reader.output)
                    heapq.heappush(pending, (self.depths[reader.output], reader.output))
            if not pending:
                return
            _, name = heapq.heappop(pending)
            yield self.graph.producers[name], later

    def _measured(self, hidden: str) -> tuple[Step, Recurrent] | None:
        for node, later in self._after(hidden):
            if self.repeated[node.output] & self.repeated[hidden]:
                with contextlib.suppress(NoStepError):
                    step = Step(self.graph, node.output, hidden, later)
                    found = step.recognise(1, step.x.shape[1], step.units)
                    if found and runs_in_integers(found[0]) and step.computes(found[0]):
                        return step, found[0]
                break
        return None

    def _next(self, last: Step, layer: Recurrent) -> Step | None:
        for node, later in self._after(last.results[0]):
            if node.op.kind == last.nodes[-1].op.kind:
                with contextlib.suppress(NoStepError):
                    step = Step(self.graph, node.output, last.results[0], later)
                    if step.states == last.results and step.computes(layer):
                        return step
        return None

    def _from_zeros(self, second: Step, layer: Recurrent) -> list[Step]:
        with contextlib.suppress(NoStepError):
            step = Step(self.graph, second.states[0])
            if step.results == second.states and step.computes(layer):
                return [step]
        return []

    def chain_from(self, hidden: str) -> Chain | None:
        if not self.repeated[hidden] or not (found := self._measured(hidden)):
            return None
        step, layer = found
        steps = [*self._from_zeros(step, layer), step]
        while following := self._next(steps[-1], layer):
            steps.append(following)
        name = next(n.name for n in step.nodes if is_dense(n) and n.inputs[0] in self.graph.tensors)
        return Chain(name, replace(layer, steps=len(steps), sequences=step.sequences), steps)


def _is_closed(graph: Graph, chain: Chain) -> bool:
    """Whether its steps would go. A gate or an early cell that something else reads keeps them."""
    own = {node.output for step in chain.steps for node in step.nodes}
    inner = set[str]()
    for step in chain.steps:
        for node in step.nodes:
            if any(name in inner or name in step.states for name in node.inputs):
                inner.add(node.output)
    inner -= set(chain.results)
    return all(reader.output in own for name in inner for reader in graph.readers[name])


def find_chains(graph: Graph) -> list[Chain]:
    finder, chains, passed, taken = _Finder(graph), [], set[str](), set[str]()
    for node in graph.nodes:
        if node.output not in passed and (chain := finder.chain_from(node.output)):
            # The last state is not among these, since another layer may go on from it.
            passed.update(name for step in chain.steps for name in step.states)
            if (
                len(chain.steps) > 1
                and taken.isdisjoint(chain.results)
                and _is_closed(graph, chain)
            ):
                chains.append(chain)
                taken.update(chain.results)
    return chains
