"""Follows a model's states through consecutive steps, in numpy."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlq.core import interpreter
from dlq.core.fixed import Array, to_real
from dlq.core.graph import Graph, Node, Port
from dlq.core.inference import Inference, infer
from dlq.core.offsets import MOST_PASSES
from dlq.core.status import Status


def next_state(state: Array, output: Array) -> Array:
    """For a batch of streams. An output that is smaller than its state is a ring's newest slot."""
    old, new = state.reshape(len(state), -1), output.reshape(len(state), -1)
    joined = np.concatenate([old[:, new.shape[1] :], new.astype(old.dtype)], axis=1)
    return joined.reshape(state.shape)


class Feedback:
    """One stream through `graph.opened`. It feeds back the rings, or else the ports in `fed`."""

    def __init__(
        self, graph: Graph, fed: Sequence[Port] | None = None, most_passes: int = MOST_PASSES
    ) -> None:
        self.graph, self._most_passes = graph.opened, most_passes
        outputs = {port.name: port.tensor for port in self.graph.outputs}
        fed = [ring.past for ring in graph.rings] if fed is None else fed
        self._sources = {port.tensor: outputs[port.fed_by] for port in fed}
        wanted = tuple(p for p in self.graph.outputs if p.tensor in self._sources.values())
        self._nodes = Graph((), wanted, (), graph.tensors).with_nodes(graph.nodes).nodes
        self.reset()

    def reset(self) -> None:
        ports = (port for port in self.graph.inputs if port.tensor in self._sources)
        self._states = {p.tensor: np.zeros((1, *p.sample_shape), np.float32) for p in ports}
        self._wrong_steps = 0.0

    def filled(self, inputs: Sequence[Array]) -> list[Array]:
        """All the inputs of these next steps. States may be left out, and are replaced if not."""
        return self.infer(inputs)[0] if self._sources else list(inputs)

    def infer(self, inputs: Sequence[Array]) -> tuple[list[Array], Inference]:
        """The same, and what those steps give.

        Many steps at once are far quicker, but are right only up to the first unusual one.
        """
        if not self._sources:
            return list(inputs), infer(self.graph, inputs, most_passes=self._most_passes)
        filled, parts, start, size = [], [], 0, len(inputs[0])
        while start < len(inputs[0]):
            steps = self._as_usual([values[start : start + size] for values in inputs])
            inference = infer(self.graph, steps, most_passes=self._most_passes)
            count = int(np.append(inference.is_usual[:-1], False).argmin()) + 1
            filled.append([values[:count] for values in steps])
            parts.append(inference.first(count))
            self._end_steps(filled[-1], parts[-1])
            start, size = start + count, 2 * count if inference.is_usual[count - 1] else 1
        return list(map(np.concatenate, zip(*filled, strict=True))), Inference.joined(parts)

    def _end_steps(self, inputs: list[Array], inference: Inference) -> None:
        """A refused step leaves the state as it was. One that saturated spoils it for a while."""
        graph, status = self.graph, inference.statuses[-1]
        outputs = {p.tensor: y[-1:] for p, y in zip(graph.outputs, inference.outputs, strict=True)}
        for port, values in zip(graph.inputs, inputs, strict=True):
            if source := self._sources.get(port.tensor):
                is_refused = status == Status.ERROR_INPUT_RANGE
                state = values[-1:]
                self._states[port.tensor] = (
                    state if is_refused else next_state(state, outputs[source])
                )
        spoilt = np.flatnonzero(inference.statuses == Status.OK)
        spoilt = spoilt[: int(min(self._wrong_steps, len(spoilt)))]
        inference.statuses[spoilt] = Status.ERROR_SATURATED
        self._wrong_steps -= len(spoilt)
        if status == Status.ERROR_SATURATED:
            self._wrong_steps = graph.memory_steps

    def _as_usual(self, inputs: Sequence[Array]) -> list[Array]:
        """All the inputs of these steps, if none of them needs an offset."""
        graph, count = self.graph, len(inputs[0])
        first = [
            self._states[port.tensor] if port.tensor in self._sources else inputs[number]
            for number, port in enumerate(graph.inputs)
        ]
        if count == 1:
            return first
        values = interpreter.given_values(graph, first)
        states = {name: values.pop(name) for name in self._sources}
        self._one_by_one(self._all_at_once(values, states), values, states, count)
        return [
            to_real(values[port.tensor], graph.tensors[port.tensor].exponent).reshape(
                -1, *port.sample_shape
            )
            if port.tensor in self._sources
            else given
            for port, given in zip(graph.inputs, first, strict=True)
        ]

    def _is_ready(self, node: Node, values: dict[str, Array]) -> bool:
        is_shared = node.output in self._sources.values() and any(
            other.output == node.output and other is not node for other in self._nodes
        )
        tensors = self.graph.tensors
        return not is_shared and all(
            name in values or tensors[name].data is not None for name in node.inputs
        )

    def _all_at_once(self, values: dict[str, Array], states: dict[str, Array]) -> list[Node]:
        """A history of something that does not depend on it needs no loop. Returns the rest."""
        pending = list(self._nodes)
        while node := next((each for each in pending if self._is_ready(each, values)), None):
            pending = [each for each in pending if each is not node]
            values[node.output] = interpreter.evaluate(self.graph, node, values)
            for name, source in self._sources.items():
                if source == node.output:
                    values[name] = histories(states[name], values[source])
        return pending

    def _one_by_one(
        self, nodes: list[Node], values: dict[str, Array], states: dict[str, Array], count: int
    ) -> None:
        past: dict[str, list[Array]] = {name: [] for name in self._sources if name not in values}
        known = {name for node in nodes for name in node.inputs if name in values}
        for step in range(count * bool(past)):
            own = {name: states[name] for name in past}
            own |= {name: values[name][step : step + 1] for name in known}
            for node in nodes:
                own[node.output] = interpreter.evaluate(self.graph, node, own)
            for name, earlier in past.items():
                earlier.append(own[name])
                states[name] = next_state(own[name], own[self._sources[name]])
        values |= {name: np.concatenate(earlier) for name, earlier in past.items()}


def histories(state: Array, outputs: Array) -> Array:
    """The state before each of these steps' outputs."""
    joined = np.concatenate([state.ravel(), outputs.ravel().astype(state.dtype)])
    windows = sliding_window_view(joined, state.size)[:: outputs[0].size]
    return windows[:-1].reshape(-1, *state.shape[1:])
