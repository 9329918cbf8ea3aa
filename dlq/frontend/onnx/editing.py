"""What the rewrites of an ONNX graph share."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper

from dlq.core.fixed import Array
from dlq.core.graph import unused_name

_UNNAMED = ("Identity", "Transpose", "Reshape", "Squeeze", "Unsqueeze", "Cast")

Operand = str | Array | float  # a tensor's name, or a new constant


def names_read(node: onnx.NodeProto) -> list[str]:
    """A node's inputs, and whatever its branches read."""
    names = [name for name in node.input if name]
    for branch in (attribute.g for attribute in node.attribute if attribute.HasField("g")):
        names += [name for inner in branch.node for name in names_read(inner)]
        names += [value.name for value in branch.output]
    return names


def constants_of(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    constants = {tensor.name: tensor for tensor in graph.initializer}
    for node in graph.node:
        if node.op_type == "Constant" and node.attribute and node.attribute[0].name == "value":
            constants[node.output[0]] = node.attribute[0].t
        elif node.op_type == "Identity" and node.input[0] in constants:
            constants[node.output[0]] = constants[node.input[0]]
    return constants


def attributes_of(node: onnx.NodeProto) -> dict[str, Any]:
    return {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}


class Writer:
    """Makes nodes and constants, under names that are not taken."""

    def __init__(self, taken: Iterable[str]) -> None:
        self.taken = set(taken)
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []
        self.layer_name, self.named = "", set[str]()
        self.dtype: Any = np.float32  # of new float constants

    @staticmethod
    def within(graph: onnx.GraphProto) -> "Writer":
        names = [name for node in graph.node for name in (*node.input, *node.output)]
        return Writer([*names, *(each.name for each in (*graph.initializer, *graph.input))])

    def inner(self) -> "Writer":
        """For a loop's body."""
        inner = Writer(())
        inner.taken, inner.layer_name = self.taken, self.layer_name
        return inner

    def fresh(self, name: str) -> str:
        if name in self.taken:
            name = unused_name(f"{name} #{len(self.taken)}", self.taken)
        self.taken.add(name)
        return name

    def operand(self, value: Operand) -> str:
        if isinstance(value, str):
            return value
        array, name = np.asarray(value), self.fresh(f"{self.layer_name} constant")
        with np.errstate(over="ignore"):
            array = array.astype(self.dtype) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, name))
        return name

    def add(self, op_type: str, *inputs: Operand, output: str = "", **attributes: Any) -> str:
        output = output or self.fresh(f"{self.layer_name} ({op_type})")
        self.add_with_outputs(op_type, inputs, [output], **attributes)
        return output

    def add_with_outputs(
        self, op_type: str, inputs: Iterable[Operand], outputs: list[str], **attributes: Any
    ) -> None:
        names = list(map(self.operand, inputs))
        # Layers are named after nodes, so the name goes to the first that computes something.
        is_named = op_type not in _UNNAMED and self.layer_name not in self.named
        name = self.layer_name if is_named else ""
        self.named.add(name)
        self.nodes.append(helper.make_node(op_type, names, outputs, name, **attributes))

    def replace_nodes(self, graph: onnx.GraphProto) -> None:
        """onnxruntime wants every node to have a name of its own, or none."""
        named: set[str] = set()
        for node in self.nodes:
            if node.name in named:
                node.name = unused_name(f"{node.name} #{len(named)}", named)
            named.update(filter(None, [node.name]))
        del graph.node[:]
        graph.node.extend(self.nodes)
        graph.initializer.extend(self.constants)
