"""The values of one subgraph's tensors while it is translated, and the state of the whole file."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, field

import numpy as np
import onnx
from onnx import TensorProto, helper

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array
from dlq.frontend.onnx.editing import Operand, Writer
from dlq.frontend.onnx.ranges import mark_range
from dlq.frontend.tflite.reading import DamagedError, File, Subgraph, Tensor


def onnx_type(tensor: Tensor) -> int:
    """Real numbers become float, and all integers int64."""
    if tensor.dtype is None and tensor.type != "INT4":
        raise UnsupportedError(f"its tensor {tensor.name!r} is of type {tensor.type}")
    if tensor.is_real:
        return TensorProto.FLOAT
    return TensorProto.BOOL if tensor.type == "BOOL" else TensorProto.INT64


def _constant(tensor: Tensor, data: Array) -> Array:
    with np.errstate(all="ignore"):
        if tensor.scale is not None:
            data = (data - tensor.zero) * tensor.scale
        return np.asarray(data, helper.tensor_dtype_to_np_dtype(onnx_type(tensor)))


@dataclass
class Variable:
    """Something that the model keeps between calls."""

    initial: Array | None = None
    current: Operand | None = None
    port: onnx.ValueInfoProto | None = None  # once it is read before it is written
    is_written: bool = False


@dataclass
class Scope:
    file: File
    graph: Subgraph
    writer: Writer
    # Translates the operators of a scope whose inputs are set.
    run: Callable[[Scope], None]
    variables: dict[Hashable, Variable] = field(default_factory=dict)
    origins: dict[str, str] = field(default_factory=dict)
    callers: tuple[Subgraph, ...] = ()
    in_loop: bool = False
    values: dict[int, Operand] = field(default_factory=dict)
    handles: dict[int, Hashable] = field(default_factory=dict)

    def value(self, index: int) -> Operand:
        tensor = self.graph.tensors[index]
        if index not in self.values and tensor.data is not None:
            self.values[index] = _constant(tensor, tensor.data)
        if index not in self.values and 0 in tensor.shape:
            return _constant(tensor, np.zeros(tensor.shape))
        if index not in self.values:
            onnx_type(tensor)
            raise DamagedError(f"nothing computes the tensor {tensor.name!r}")
        return self.values[index]

    def marked(self, tensor: Tensor, value: Operand, name: str = "", clamps: bool = True) -> str:
        """The value under a name of its own, with the tensor's range."""
        if tensor.span and not self.in_loop:
            bits = 16 if tensor.type == "INT16" else 8
            return mark_range(
                self.writer, self.writer.operand(value), tensor.span, bits, name, clamps
            )
        return self.writer.add("Identity", value, output=name)

    def call(self, number: int, inputs: Sequence[Operand], writer: Writer) -> list[Operand]:
        """Translates another subgraph in place. Any other writer than this one's is a loop's."""
        callers = (*self.callers, self.graph)
        if not 0 <= number < len(self.file.subgraphs) or self.file.subgraphs[number] in callers:
            raise DamagedError(f"an operator calls subgraph {number}")
        graph, in_loop = self.file.subgraphs[number], self.in_loop or writer is not self.writer
        inner = Scope(
            self.file, graph, writer, self.run, self.variables, self.origins, callers, in_loop
        )
        inner.values.update(zip(graph.inputs, inputs, strict=True))
        name = writer.layer_name
        self.run(inner)
        writer.layer_name = name
        return list(map(inner.value, graph.outputs))

    def _variable(self, key: Hashable) -> Variable:
        if self.in_loop:
            raise UnsupportedError("it uses a variable inside a loop")
        return self.variables.setdefault(key, Variable())

    def read(self, key: Hashable, tensor: Tensor) -> Operand:
        """A state starts at zero, so it is kept as the distance from the variable's first value."""
        variable = self._variable(key)
        if variable.current is None:
            if not tensor.is_real:
                raise UnsupportedError(f"its variable holds {tensor.type} values")
            count = sum(each.port is not None for each in self.variables.values())
            name = self.writer.fresh(f"state_{count}")
            self.variables[key] = self.variables.pop(key)  # ports keep the order of their numbers
            variable.port = helper.make_tensor_value_info(name, TensorProto.FLOAT, tensor.shape)
            if variable.initial is not None and variable.initial.any():
                name = self.writer.add("Add", name, variable.initial)
            variable.current = self.marked(tensor, name, clamps=False)  # as it was written
        return variable.current

    def write(self, key: Hashable, value: Operand) -> None:
        variable = self._variable(key)
        variable.current, variable.is_written = value, True
