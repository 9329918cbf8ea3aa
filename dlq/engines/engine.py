"""What every engine offers, and the one that needs no compiler."""

from collections.abc import Sequence
from typing import Protocol

import numpy as np

from dlq.core import interpreter
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.fixed import INT16_MAX, Array, fits
from dlq.core.graph import Graph


class EngineMissingError(DlqError):
    """An engine's tools are not installed. The message says how to get them."""


class Runner(Protocol):
    """Inputs and outputs are float32, one array for each port, with the samples stacked."""

    name: str

    def run(self, inputs: Sequence[Array]) -> list[Array]: ...


class Engine(Runner, Protocol):
    """A runner of the generated C, which can be checked against the reference."""

    def trace(self, inputs: Sequence[Array]) -> dict[str, Array]:
        """Every tensor that a layer writes, by name, as [sample][element]."""

    def self_test(self) -> bool:
        """Whether NAME_self_test passes."""


def input_exponents(graph: Graph) -> list[int | None]:
    return [graph.tensors[graph.readers[port.tensor][0].output].exponent for port in graph.inputs]


def count_unfit(graph: Graph, inputs: Sequence[Array]) -> Array:
    """For each sample, the input values that their int16 format cannot hold."""
    counts = np.zeros(len(inputs[0]), int)
    for values, exponent in zip(inputs, input_exponents(graph), strict=True):
        if exponent is not None:
            counts += (~fits(values, exponent)).reshape(len(values), -1).sum(1)
    return counts


def explain_unfit(bundle: Bundle, inputs: Sequence[Array]) -> str:
    """Names the first input that does not fit, and the likely cause."""
    for port, values, exponent, (low, high) in zip(
        bundle.graph.inputs, inputs, input_exponents(bundle.graph), bundle.input_ranges, strict=True
    ):
        if exponent is not None and not fits(values, exponent).all():
            is_unscaled = max(-low, high) < 16 < values.max() <= 255 and values.min() >= 0
            hint = (
                " These look like raw 0..255 pixels, where it expects them scaled."
                if is_unscaled
                else ""
            )
            return (
                f"input {port.name!r} spans {values.min():g}..{values.max():g}, but the model was "
                f"quantized for {low:g}..{high:g} and holds at most "
                f"{INT16_MAX * 2.0**exponent:.4g}."
                f"{hint} Scale the input, or quantize again with --calibrate on data like it"
            )
    return "an input is outside the model's range"


class PythonEngine:
    """The integer reference."""

    name = "python"

    def __init__(self, bundle: Bundle) -> None:
        self.bundle = bundle

    def run(self, inputs: Sequence[Array]) -> list[Array]:
        if count_unfit(self.bundle.graph, inputs).any():
            raise DlqError(explain_unfit(self.bundle, inputs))
        return interpreter.run(self.bundle.graph, inputs)
