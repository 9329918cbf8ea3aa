"""The layers that read the caller's inputs and write the caller's outputs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import onnx
from onnx import helper

from dlq.core.errors import DlqError
from dlq.core.graph import Graph, Node, Port, Tensor
from dlq.core.index_map import IndexMap
from dlq.ops.boundary import Read, Write
from dlq.ops.builder import Builder, Value, View, natural_shape, positions

_WINDOW_OPS = {"Conv", "ConvTranspose", "MaxPool", "AveragePool", "BatchNormalization"}
_KEEPS_AXES = {
    "Add",
    "Sub",
    "Mul",
    "Div",
    "Cast",
    "Identity",
    "Pad",
    "Max",
    "Min",
    "Resize",
    "Relu",
}


def _is_window(node: onnx.NodeProto) -> bool:
    return node.op_type in _WINDOW_OPS


def _makes_planes(node: onnx.NodeProto) -> bool:
    return node.op_type == "Transpose" and [list(a.ints) for a in node.attribute] == [[0, 3, 1, 2]]


def _reaches(
    graph: onnx.GraphProto, name: str, is_sought: Callable[[onnx.NodeProto], bool]
) -> bool:
    names = {name}
    for node in graph.node:
        if names.intersection(node.input):
            if is_sought(node):
                return True
            if node.op_type in _KEEPS_AXES:
                names.update(node.output)
    return False


def add_input(
    builder: Builder, graph: onnx.GraphProto, value: onnx.ValueInfoProto
) -> tuple[Port, View]:
    """Reads an input straight into the layout that its first layers want."""
    tensor_type = value.type.tensor_type
    dtype = helper.tensor_dtype_to_np_dtype(tensor_type.elem_type or onnx.TensorProto.STRING)
    if dtype.kind not in "fiub":
        raise DlqError(f"input {value.name!r} is not a tensor of numbers")
    dims = tuple(d.dim_value for d in tensor_type.shape.dim)
    looks_planar = len(dims) == 4 and dims[1] in (1, 3) and dims[3] not in (1, 3)
    channels_first = len(dims) in (3, 4) and (
        _reaches(graph, value.name, _is_window)
        or (looks_planar and not _reaches(graph, value.name, _makes_planes))
    )
    order = [0, *range(2, len(dims)), 1] if channels_first else list(range(len(dims)))

    index = positions(int(np.prod(dims))).reshape(dims).transpose(order)
    shape = natural_shape(index.shape)
    tensor = builder.add_tensor(f"{value.name} (caller's)", Tensor((1, 1, index.size)))
    builder.layer_name = value.name
    read = builder.add(Read(IndexMap.of(index, shape, 1).merged()), [tensor], shape)
    port = Port(value.name, dims, tensor, channels_first, is_integer=dtype.kind != "f")
    view = replace(builder.view(read, dims, order), is_integer=port.is_integer)
    if dtype.itemsize == 1 and port.is_integer:
        low, high = (0, 1) if dtype.kind == "b" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
        builder.set_span(view, (low, high))
        if dtype.kind != "b":  # if it is a picture, it takes the pixels as they are
            port = replace(port, pixel_mean=(-float(low),), pixel_std=(1.0,))
    return port, view


def add_output(builder: Builder, name: str, value: Value) -> Port:
    if not isinstance(value, View):
        raise DlqError(f"output {name!r} is constant; leave it out with --outputs")
    if not value.index.size:
        raise DlqError(f"output {name!r} is an empty tensor; leave it out with --outputs")
    builder.layer_name = name
    view = builder.one_to_one(value)
    places = np.empty(view.index.size, np.int32)
    places[view.index.ravel()] = positions(view.index.size)
    dims = [view.shape[axis] for axis in builder.memory_order(view)]
    index_map = IndexMap.of(places.reshape(dims), builder.tensors[view.tensor].shape, 1).merged()
    write = Write(index_map, places.size)
    tensor = builder.add(write, [view.tensor], (1, 1, places.size), " (caller's)")
    return Port(name, view.shape, tensor, is_integer=view.is_integer)


def mark_states(graph: Graph) -> Graph:
    def is_state(tensor: str, reader: Node) -> bool:
        if isinstance(reader.op, Read) or reader.op.only_copies:
            return all(is_state(reader.output, later) for later in graph.readers[reader.output])
        return all(reader.op.is_state(i) for i, name in enumerate(reader.inputs) if name == tensor)

    def marked(port: Port) -> Port:
        readers = graph.readers[port.tensor]
        return replace(
            port, is_state=port.is_state or all(is_state(port.tensor, reader) for reader in readers)
        )

    return replace(graph, inputs=tuple(map(marked, graph.inputs)))
