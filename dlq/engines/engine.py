"""What every engine offers, and the one that needs no compiler."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.feedback import Feedback
from dlq.core.fixed import INT16_MAX, Array, Interval
from dlq.core.graph import Graph, Node, Port
from dlq.core.head import Box
from dlq.core.image import Frame
from dlq.core.inference import Inference, infer
from dlq.core.offsets import MOST_PASSES, leeways
from dlq.core.status import Status
from dlq.ops.boundary import Read


class EngineMissingError(DlqError):
    """An engine's tools are not installed. The message says how to get them."""


@dataclass(frozen=True)
class Attempt:
    """Outputs are written also where a value saturated, and mean nothing after another error."""

    outputs: list[Array]
    statuses: Array  # a Status for each sample

    @staticmethod
    def flawless(outputs: list[Array]) -> "Attempt":
        return Attempt(outputs, np.full(len(outputs[0]), Status.OK))


@dataclass(frozen=True)
class Hearing:
    """As a dlq_heard for each step."""

    statuses: Array
    detected: Array
    scores: Array
    inputs: Array


class Runner(Protocol):
    """Inputs and outputs are float32, one array for each port, with the samples stacked."""

    name: str

    def attempt(self, inputs: Sequence[Array]) -> Attempt:
        """Runs every sample, whatever becomes of the others."""

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        """Raises DlqError unless every sample ends well."""

    def reset(self) -> None:
        """For a model that keeps state, samples are consecutive steps since this was called."""


class Engine(Runner, Protocol):
    """A runner of the generated C, which can be checked against the reference."""

    def trace(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """Every tensor that a layer writes, by name, as [sample][element]."""

    def on_cores(self, count: int) -> "Engine":
        """The same engine, on one core or two."""

    def self_test(self) -> bool:
        """Whether it passes, on one core and two."""

    def holds_the_file(self) -> bool:
        """Whether what it runs has the bytes of NAME.bin."""

    def detect(self, frame: Frame, min_score: float) -> list[Box]: ...

    def listen(self, pcm: Array) -> Hearing: ...


def _refused(graph: Graph, port: Port, values: Array) -> Array:
    """As [sample][element]."""
    refused = np.zeros((len(values), port.size), bool)
    for node in graph.readers[port.tensor]:
        assert isinstance(node.op, Read)
        offsets = np.full(len(values), _most_offset(graph, node))
        refused[:, node.op.map.flat()] |= node.op.refused(graph.site(node), values, offsets)
    return refused


def _most_offset(graph: Graph, node: Node) -> int:
    return leeways(graph)[graph.nodes.index(node)].most


def count_unfit(graph: Graph, inputs: Sequence[Array]) -> Array:
    """For each sample, the input values that the model refuses."""
    pairs = zip(graph.inputs, inputs, strict=True)
    return np.sum([_refused(graph, port, values).sum(1) for port, values in pairs], axis=0)


def _accepted(graph: Graph, port: Port, element: int) -> Interval:
    node = graph.readers[port.tensor][0]
    assert isinstance(node.op, Read)
    exponent = graph.tensors[node.output].exponent
    limit = (
        node.op.float_limit
        if exponent is None
        else INT16_MAX * 2.0 ** (exponent + _most_offset(graph, node))
    )
    low, high = node.op.raw(np.outer([-limit, limit], np.ones(port.size)))[:, element]
    return float(low), float(high)


def explain_unfit(bundle: Bundle, inputs: Sequence[Array]) -> str:
    """Names the first input that does not fit, and the likely cause."""
    graph = bundle.graph
    for port, values, (low, high) in zip(graph.inputs, inputs, bundle.input_ranges, strict=False):
        if not (refused := np.argwhere(_refused(graph, port, values))).size:
            continue
        sample, element = refused[0]
        value, (least, most) = values[sample].ravel()[element], _accepted(graph, port, element)
        if not np.isfinite(value):
            return f"value {element} of input {port.name!r} is {value}"
        problem = (
            f"input {port.name!r} spans {values.min():g}..{values.max():g}, but the model was "
            f"quantized for {low:g}..{high:g} and holds at most {most:.4g}."
        )
        if least != -most or abs(value) < max(-low, high):
            problem = (
                f"value {element} of input {port.name!r} is {value:g}, but the model holds only "
                f"{least:g}..{most:g} there."
            )
        if max(-low, high) < 16 < values.max() <= 255 and values.min() >= 0:
            problem += " These look like raw 0..255 pixels, where it expects them scaled."
            if port.usual_scalings:
                problem += f" To take pixels, give its scaling, such as {port.usual_scalings}."
        return f"{problem} Scale the input, or quantize again with --calibrate on data like it"
    return "an input is outside the model's range"


def explain_saturation(graph: Graph, inputs: Sequence[Array] | None) -> str:
    """Names the layer, if `inputs` are given and the reference saturates on them too."""
    layers = [] if inputs is None else np.argwhere(infer(graph, inputs).saturated)[:, 1].tolist()
    where = next((f"layer {graph.nodes[i].name!r}" for i in layers), "a layer")
    return (
        f"a value in {where} was too large for any of its formats (DLQ_ERROR_SATURATED), so the "
        "outputs cannot be trusted. The input is far from the calibration data: check its scale, "
        "or quantize again with --calibrate on data like it"
    )


def require_success(
    bundle: Bundle, engine: str, statuses: Array, inputs: Sequence[Array] | None
) -> None:
    """`inputs` is None where the model read a frame."""
    for status in map(Status, statuses[statuses != Status.OK]):
        if status is Status.ERROR_SATURATED:
            raise DlqError(explain_saturation(bundle.graph, inputs))
        if status is Status.ERROR_INPUT_RANGE:
            raise DlqError(explain_unfit(bundle, inputs or ()))
        raise DlqError(f"the {engine} engine returned DLQ_{status.name}")


class PythonEngine:
    """The integer reference."""

    name = "python"

    def __init__(self, bundle: Bundle, most_passes: int = MOST_PASSES) -> None:
        self.bundle, self._feedback = bundle, Feedback(bundle.graph, most_passes=most_passes)

    def reset(self) -> None:
        self._feedback.reset()

    def infer(self, inputs: Sequence[Array]) -> Inference:
        """With each sample's passes and offsets."""
        return self._feedback.infer(inputs)[1]

    def attempt(self, inputs: Sequence[Array]) -> Attempt:
        inference = self.infer(inputs)
        return Attempt(inference.outputs[: len(self.bundle.graph.outputs)], inference.statuses)

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        inputs, inference = self._feedback.infer(inputs)
        require_success(self.bundle, self.name, inference.statuses, inputs)
        return inference.outputs[: len(self.bundle.graph.outputs)]
