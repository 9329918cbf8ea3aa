"""Inputs that take one of the model's own outputs from the call before."""

import re
from collections.abc import Iterator, Sequence, Set
from dataclasses import replace

import numpy as np

from dlq.core import interpreter
from dlq.core.feedback import Feedback, next_state
from dlq.core.fixed import Array, ceil_div, long_axes
from dlq.core.graph import Graph, Port
from dlq.core.samples import Samples

_STATE_NAME = re.compile(
    r"state|cache|hidden|memory|buffer|history|carry|past|prev|(?<![a-z])(?:[hc][nx]?|mem)(?![a-z])"
)
_SIDE_WORDS = {"in", "input", "out", "output", "new", "next", "old", "prev", "init", "initial"}
_STRETCH, _MOST_STRETCHES = 128, 8  # calibration runs this many steps from each reset
_LONG_RUN, _HELD_SAMPLES = 192, 3
_SLOW = 0.01  # of a state: what it forgets in a step
_STRETCH_NODES = 20_000  # or more steps, in a model with few layers
_SEQUENCE_NODES, _SHORTEST_SEQUENCE = 8000, 32  # layers times steps, in one check
_MOST_GROWTH = 1.5  # of a state that settles, from the first half of a run to the second


def _stem(name: str) -> str:
    words = re.findall(r"[a-z]+|\d+", name.lower())
    stem = "".join(word for word in words if word not in _SIDE_WORDS)
    return re.sub(r"^([hc])[n01]$", r"\1", stem) if re.search("[a-z]", stem) else ""


def _reached(graph: Graph, port: Port, only_copies: bool) -> set[str]:
    reached = {port.tensor}
    for node in graph.nodes:
        is_copy = node.op.only_moves or not graph.port_tensors.isdisjoint(
            (node.output, *node.inputs)
        )
        if (is_copy or not only_copies) and not reached.isdisjoint(node.inputs):
            reached.add(node.output)
    return reached


def _is_named_as_state(port: Port) -> bool:
    return bool(_STATE_NAME.search(port.name.lower()))


def find_pairs(graph: Graph) -> dict[str, Port]:
    """For each input that could be a state: an output of its shape that depends on it."""
    graph = graph.closed()
    inputs = [
        port
        for number, port in enumerate(graph.inputs)
        if len(graph.inputs) > 1 and (number or port.is_state or _is_named_as_state(port))
    ]
    pairs: dict[str, Port] = {}
    # Names that match come first, and then the order: states follow the other inputs and outputs.
    for by_name in (True, False):
        for port in reversed(inputs):
            reached = _reached(graph, port, only_copies=False)
            fitting = [
                output
                for output in graph.outputs
                if output not in pairs.values()
                and output.tensor in reached
                and long_axes(output.shape) == long_axes(port.shape)
                and (not by_name or _stem(output.name) == _stem(port.name) != "")
            ]
            if fitting and port.name not in pairs:
                pairs[port.name] = fitting[-1]
    return pairs


def mark_pairs(graph: Graph, lacking: Set[str] = frozenset()) -> Graph:
    """Marks the pairs that are plainly states. `lacking` names inputs that the data leaves out."""
    pairs = find_pairs(graph)

    def marked(port: Port) -> Port:
        output = pairs.get(port.name)
        if output is None or port.fed_by:
            return port
        is_cache = output.tensor in _reached(graph, port, only_copies=True)
        if port.is_state or is_cache or _is_named_as_state(port) or port.name in lacking:
            return replace(port, is_state=True, fed_by=output.name)
        return port

    inputs = tuple(map(marked, graph.inputs))
    return graph if all(port.is_state for port in inputs) else replace(graph, inputs=inputs)


def run_fed_back(
    graph: Graph, steps: Iterator[Sequence[Array]], fed: Set[int]
) -> Iterator[list[Array]]:
    """The inputs of each step of several streams, where those numbered in `fed` start at zero."""
    names = [port.name for port in graph.outputs]
    states: dict[int, Array] = {}
    for given in steps:
        states = states or {number: np.zeros_like(given[number]) for number in fed}
        inputs = [states.get(number, values) for number, values in enumerate(given)]
        yield inputs
        outputs = dict(zip(names, interpreter.run(graph, inputs), strict=True))
        states = {n: next_state(inputs[n], outputs[graph.inputs[n].fed_by]) for n in fed}


def _joined(steps: Sequence[Sequence[Array]]) -> Samples:
    """Stream after stream."""
    stacked = [np.stack(parts, axis=1) for parts in zip(*steps, strict=True)]
    samples = Samples.of([values.reshape(-1, *values.shape[2:]) for values in stacked])
    return replace(samples, starts=range(0, len(samples), len(steps)))


def with_states_fed_back(graph: Graph, samples: Samples, is_synthetic: bool) -> Samples:
    """Takes the samples as consecutive steps, and fills in each state that they leave at zero."""
    if not any(port.is_state and port.fed_by for port in graph.inputs):
        return samples
    some = samples.spread(_STRETCH).loaded().read(range(min(len(samples), _STRETCH)))
    fed = {
        number
        for number, port in enumerate(graph.inputs)
        if port.is_state and port.fed_by and (is_synthetic or not some[number].any())
    }
    if not fed:
        return samples
    stretch = max(_STRETCH, _STRETCH_NODES // len(graph.nodes))
    count = min(ceil_div(len(samples), stretch), _MOST_STRETCHES)
    length = min(len(samples) // count, stretch)
    starts = np.linspace(0, len(samples) - length, count).astype(int)
    steps = (samples.read([samples.indices[i + step] for i in starts]) for step in range(length))
    return _joined(list(run_fed_back(graph, steps, fed)))


def _long_run(graph: Graph, samples: Samples) -> list[list[Array]]:
    """One stream goes round the samples, and the others each repeat one, which drives a state
    furthest."""
    own = samples.spread(_LONG_RUN).loaded()
    values = own.read(own.indices)
    loudness = sum(
        np.abs(x).reshape(len(x), -1).mean(1)
        for x, port in zip(values, graph.inputs, strict=True)
        if not port.fed_by
    )
    held = np.argsort(loudness)[np.linspace(0, len(own) - 1, _HELD_SAMPLES).astype(int)].tolist()
    steps = (own.read([step % len(own), *held]) for step in range(_LONG_RUN))
    fed = {number for number, port in enumerate(graph.inputs) if port.fed_by}
    return list(run_fed_back(graph, steps, fed))


def _settled_streams(graph: Graph, steps: list[list[Array]]) -> Array:
    peaks = np.array(
        [
            [np.abs(x).reshape(len(x), -1).max(1) for x, p in pairs if p.fed_by]
            for pairs in (zip(step, graph.inputs, strict=True) for step in steps)
        ]
    )
    early, late = peaks[: len(steps) // 2].max(0), peaks[len(steps) // 2 :].max(0)
    return (late <= _MOST_GROWTH * early).all(0)


def mark_settling_pairs(graph: Graph, samples: Samples) -> Graph:
    """A pair that nothing marks as a state may still be fed back, if the model then settles."""
    pairs = find_pairs(graph)
    if all(port.fed_by or port.name not in pairs for port in graph.inputs):
        return graph
    inputs = [replace(p, fed_by=pairs[p.name].name) if p.name in pairs else p for p in graph.inputs]
    trial = replace(graph, inputs=tuple(inputs))
    if all(port.fed_by for port in inputs):
        return graph
    return trial if _settled_streams(trial, _long_run(trial, samples)).all() else graph


def slow_layers(graph: Graph, samples: Samples) -> set[str]:
    """The layers of each state that forgets slowly. In int16 it would stall short of its goal."""
    slow, batch = set[str](), samples.read(samples.spread(_HELD_SAMPLES).indices)
    for number, port in enumerate(graph.inputs):
        source = next((output for output in graph.outputs if output.name == port.fed_by), None)
        if source is None:
            continue
        feeding = replace(graph, outputs=(source,), rings=()).with_nodes(graph.nodes)
        reached = _reached(feeding, port, only_copies=False)
        loop = [node for node in feeding.nodes if node.output in reached]
        computing = [n for n in loop[1:-1] if not n.op.only_moves]
        if not computing or any(node.op.is_state(1) for node in loop) or source.size != port.size:
            continue
        nudge = np.float32(0.01 * (np.abs(batch[number]).max() or 1))
        nudged = [x + nudge * (at == number) for at, x in enumerate(batch)]
        change = interpreter.run(feeding, nudged)[0] - interpreter.run(feeding, batch)[0]
        if np.mean(np.abs(change / nudge - 1) < _SLOW) > 0.5:
            slow |= {node.name for node in loop}
    return slow


def _fed_ports(graph: Graph) -> list[Port]:
    return [port for port in graph.inputs if port.is_state and port.fed_by]


def one_sequence(graph: Graph, samples: Samples) -> list[Array] | None:
    """Consecutive steps from a reset, for a model that has states."""
    if not _fed_ports(graph):
        return None
    files = list(samples.files())
    count = min(max(_SEQUENCE_NODES // len(graph.nodes), _SHORTEST_SEQUENCE), _STRETCH)
    steps = files[len(files) // 2].first(count)
    return on_its_own(graph, steps.read(steps.indices))


def on_its_own(graph: Graph, steps: Sequence[Array]) -> list[Array]:
    """The same steps, with the states that this graph gives itself, errors and all."""
    return Feedback(graph, _fed_ports(graph)).filled(steps)
