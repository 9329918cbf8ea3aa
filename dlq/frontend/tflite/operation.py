"""What a rule sees of the operator that it translates."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.frontend.onnx.editing import Operand, Writer
from dlq.frontend.tflite.reading import Operator, Tensor
from dlq.frontend.tflite.scope import Scope

# By ActivationFunctionType.
_CLAMPS = {1: (0.0, np.inf), 2: (-1.0, 1.0), 3: (0.0, 6.0)}
_TANH = 4


def integers(*values: int) -> Array:
    return np.array(values, np.int64)


def activated(writer: Writer, value: Operand, activation: int) -> Operand:
    if activation == 1:
        return writer.add("Relu", value)
    if activation in _CLAMPS:
        return writer.add("Clip", value, *_CLAMPS[activation])
    if activation not in (0, _TANH):
        raise UnsupportedError(f"its fused activation is number {activation}")
    return writer.add("Tanh", value) if activation else value


class Operation:
    def __init__(self, scope: Scope, operator: Operator) -> None:
        self.scope, self.operator = scope, operator
        self.writer, self.add = scope.writer, scope.writer.add

    def has(self, position: int) -> bool:
        return position < len(self.operator.inputs) and self.operator.inputs[position] >= 0

    def _index(self, position: int) -> int:
        if not self.has(position):
            raise UnsupportedError(f"its input {position} is missing")
        return self.operator.inputs[position]

    def tensor(self, position: int = 0) -> Tensor:
        return self.scope.graph.tensors[self._index(position)]

    def rank(self, position: int = 0) -> int:
        return len(self.tensor(position).shape)

    @property
    def result(self) -> Tensor:
        return self.scope.graph.tensors[self.operator.outputs[0]]

    def value(self, position: int = 0) -> Operand:
        """An array if it is constant, and else the name of an ONNX value."""
        return self.scope.value(self._index(position))

    @property
    def values(self) -> list[Operand]:
        return [self.value(position) for position in range(len(self.operator.inputs))]

    def real(self, position: int) -> Operand:
        if not self.tensor(position).is_real:
            raise UnsupportedError(f"its input {position} holds integers that have no scale")
        return self.value(position)

    def reals(self, position: int) -> list[Operand]:
        """An optional input, as a list of none or one."""
        return [self.real(position)] if self.has(position) else []

    def constant(self, position: int) -> Array:
        value = self.value(position)
        if isinstance(value, str):
            raise UnsupportedError(f"its input {position} must be constant")
        return np.asarray(value)

    def option(self, name: str, default: Any = 0) -> Any:
        return self.operator.options.get(name, default)

    def transposed(self, value: Operand, *order: int) -> Operand:
        if isinstance(value, np.ndarray):
            return value.transpose(order)
        return self.add("Transpose", value, perm=order)

    def reshaped(self, value: Operand, *shape: int) -> str:
        return self.add("Reshape", value, integers(*shape))

    def flat(self, position: int) -> Operand:
        value = self.value(position)
        return np.ravel(value) if isinstance(value, np.ndarray) else self.reshaped(value, -1)

    def fused(self, value: Operand) -> Operand:
        return activated(self.writer, value, self.option("FusedActivationFunction"))

    def several(self, op_type: str, *inputs: Operand, count: int, **attributes: Any) -> list[str]:
        outputs = [self.writer.fresh(f"{self.writer.layer_name} ({op_type})") for _ in range(count)]
        self.writer.add_with_outputs(op_type, inputs, outputs, **attributes)
        return outputs


Rule = Callable[[Operation], Operand | Sequence[Operand]]
RULES: dict[str, Rule] = {}


def translates(*names: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        RULES.update(dict.fromkeys(names, rule))
        return rule

    return register
