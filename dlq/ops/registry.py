"""ONNX importers by operator name, and what they are given."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.ops.builder import Builder, Value, View


@dataclass
class OnnxNode:
    """One ONNX node, free of ONNX's own types."""

    op_type: str
    opset: int
    inputs: list[Value | None]
    attributes: dict[str, Any]
    # Runs this node on arrays with ONNX's reference implementation.
    evaluate: Callable[[Sequence[Array | None]], list[Array]]
    is_used: Callable[[int], bool]  # whether anything reads the output at that position
    feeds_softmax: bool = False  # perhaps through reshapes
    read_attributes: set[str] = field(default_factory=set)

    def attribute(self, name: str, default: Any = None) -> Any:
        self.read_attributes.add(name)
        return self.attributes.get(name, default)

    def optional(self, position: int) -> Value | None:
        return self.inputs[position] if position < len(self.inputs) else None

    def value(self, position: int) -> Value:
        value = self.optional(position)
        if value is None:
            raise UnsupportedError(f"input {position} is missing")
        return value

    def view(self, position: int = 0) -> View:
        value = self.value(position)
        if not isinstance(value, View):
            raise UnsupportedError(f"input {position} is constant while another is computed")
        return value

    def constant(self, position: int, role: str, default: Any = None) -> Any:
        value = self.optional(position)
        if isinstance(value, View):
            raise UnsupportedError(f"its {role} must be constant")
        return default if value is None else value

    def weights(self, position: int, role: str, default: Any = None) -> Array:
        values = self.constant(position, role, default)
        if values is None:
            raise UnsupportedError(f"its {role} is missing")
        return finite(values, role)

    def setting(self, position: int, name: str, default: Any = None) -> Any:
        """What older opsets give as an attribute, and newer ones as a constant input."""
        return self.constant(position, name, self.attribute(name, default))


def finite(values: Any, role: str) -> Array:
    array = np.asarray(values, np.float64)
    if not np.isfinite(array).all():
        raise UnsupportedError(f"there is NaN or infinity in its {role}")
    return array


ImportFunction = Callable[[Builder, OnnxNode], Value | Sequence[Value]]
Registered = TypeVar("Registered", bound=ImportFunction)


@dataclass(frozen=True)
class Importer:
    function: ImportFunction
    runs_in: str
    notes: str
    takes_integers: bool


IMPORTERS: dict[str, Importer] = {}


def imports(
    *op_types: str, runs_in: str = "int16", notes: str = "", takes_integers: bool = False
) -> Callable[[Registered], Registered]:
    """Registers an importer. `runs_in` and `notes` become docs/operators.md."""

    def register(function: Registered) -> Registered:
        for op_type in op_types:
            IMPORTERS[op_type] = Importer(function, runs_in, notes, takes_integers)
        return function

    return register
