"""Follows a model's states through consecutive steps, in numpy."""

from collections.abc import Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dlq.core import interpreter
from dlq.core.fixed import Array, to_real
from dlq.core.graph import Graph, Node, Port


def next_state(state: Array, output: Array) -> Array:
    """For a batch of streams. An output that is smaller than its state is a ring's newest slot."""
    old, new = state.reshape(len(state), -1), output.reshape(len(state), -1)
    joined = np.concatenate([old[:, new.shape[1] :], new.astype(old.dtype)], axis=1)
    return joined.reshape(state.shape)


class Feedback:
    """One stream through `graph.opened`. It feeds back the rings, or else the ports in `fed`."""

    def __init__(self, graph: Graph, fed: Sequence[Port] | None = None) -> None:
        self.graph = graph.opened
        outputs = {port.name: port.tensor for port in self.graph.outputs}
        fed = [ring.past for ring in graph.rings] if fed is None else fed
        self._sources = {port.tensor: outputs[port.fed_by] for port in fed}
        wanted = tuple(p for p in self.graph.outputs if p.tensor in self._sources.values())
        self._nodes = Graph((), wanted, (), graph.tensors).with_nodes(graph.nodes).nodes
        self._states: dict[str, Array] = {}

    def reset(self) -> None:
        self._states = {}

    def filled(self, inputs: Sequence[Array]) -> list[Array]:
        """All the inputs of these next steps. States may be left out, and are replaced if not."""
        graph = self.graph
        if not self._sources:
            return list(inputs)
        values = interpreter.given_values(graph, inputs)
        for name in self._sources:
            self._states.setdefault(name, np.zeros_like(values.pop(name)[:1]))
            values.pop(name, None)
        self._one_by_one(self._all_at_once(values), values, len(inputs[0]))
        return [
            to_real(values[port.tensor], graph.tensors[port.tensor].exponent).reshape(
                -1, *port.sample_shape
            )
            if port.tensor in self._sources
            else inputs[number]
            for number, port in enumerate(graph.inputs)
        ]

    def _is_ready(self, node: Node, values: dict[str, Array]) -> bool:
        is_shared = node.output in self._sources.values() and any(
            other.output == node.output and other is not node for other in self._nodes
        )
        tensors = self.graph.tensors
        return not is_shared and all(
            name in values or tensors[name].data is not None for name in node.inputs
        )

    def _all_at_once(self, values: dict[str, Array]) -> list[Node]:
        """A history of something that does not depend on it needs no loop. Returns the rest."""
        pending = list(self._nodes)
        while node := next((each for each in pending if self._is_ready(each, values)), None):
            pending = [each for each in pending if each is not node]
            values[node.output] = interpreter.evaluate(self.graph, node, values)
            for name, source in self._sources.items():
                if source == node.output:
                    values[name], self._states[name] = histories(self._states[name], values[source])
        return pending

    def _one_by_one(self, nodes: list[Node], values: dict[str, Array], count: int) -> None:
        past: dict[str, list[Array]] = {name: [] for name in self._sources if name not in values}
        known = {name for node in nodes for name in node.inputs if name in values}
        for step in range(count * bool(past)):
            own = {name: self._states[name] for name in past}
            own |= {name: values[name][step : step + 1] for name in known}
            for node in nodes:
                own[node.output] = interpreter.evaluate(self.graph, node, own)
            for name, states in past.items():
                states.append(own[name])
                self._states[name] = next_state(own[name], own[self._sources[name]])
        values |= {name: np.concatenate(states) for name, states in past.items()}


def histories(state: Array, outputs: Array) -> tuple[Array, Array]:
    """The state before each of these steps' outputs, and after the last."""
    joined = np.concatenate([state.ravel(), outputs.ravel().astype(state.dtype)])
    windows = sliding_window_view(joined, state.size)[:: outputs[0].size]
    shaped = windows.reshape(-1, *state.shape[1:])
    return shaped[:-1], shaped[-1:].copy()
