"""Builds the graph during import.

An ONNX value is a View: a tensor of ours, and for each ONNX element its position in that tensor.
Reshapes and transposes only change the positions. Data is copied when an operator needs an order
that the tensor does not already have.
"""

from __future__ import annotations

import hashlib
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.errors import UnsupportedError
from dlq.core.fixed import Array, Interval, Shape
from dlq.core.graph import Node, Op, Tensor, unused_name
from dlq.core.index_map import IndexMap
from dlq.core.sizes import MAX_ROWS, check_tensor_size
from dlq.ops.gather import Gather


@dataclass(frozen=True, eq=False)
class View:
    tensor: str
    index: Array  # in the ONNX shape; negative stands for `fill`
    fill: float = 0.0
    is_integer: bool = False

    @property
    def shape(self) -> tuple[int, ...]:
        return self.index.shape

    def moved(self, index: Array) -> View:
        return replace(self, index=np.asarray(index))

    def transpose(self, order: Sequence[int]) -> View:
        return self.moved(self.index.transpose(order))

    def reshape(self, shape: Sequence[int]) -> View:
        return self.moved(self.index.reshape(shape))


Value = View | Array


def positions(size: int) -> Array:
    return np.arange(size, dtype=np.int32)


def natural_shape(dims: Sequence[int]) -> Shape:
    """The last two axes as columns and channels, and all others as rows."""
    *rest, width, channels = (1, 1, *dims)
    height = math.prod(rest)
    return (height, width, channels) if height <= MAX_ROWS else (1, height * width, channels)


def _spacing(index: Array, axis: int) -> float:
    """The mean distance in memory between distinct neighbours along `axis`."""
    start: list[int | slice] = list(map(int, np.unravel_index(index.argmax(), index.shape)))
    start[axis] = slice(None)
    line = np.unique(index[tuple(start)])
    line = line[line >= 0]
    return float(line[-1] - line[0]) / (len(line) - 1) if len(line) > 1 else 0.0


class Builder:
    def __init__(self, tensors: Mapping[str, Tensor] | None = None) -> None:
        self.nodes: list[Node] = []
        self.tensors: dict[str, Tensor] = dict(tensors or {})
        self.layer_name = ""  # of the ONNX node that is being imported
        self._copies: dict[tuple[str, bytes, float], str] = {}

    def add_tensor(self, name: str, tensor: Tensor) -> str:
        check_tensor_size(name, tensor.shape)
        if tensor.shape[0] > MAX_ROWS:
            raise UnsupportedError(f"it has {tensor.shape[0]:,} rows; the limit is {MAX_ROWS:,}")
        if tensor.size == 0:
            raise UnsupportedError("it has an empty tensor")
        unique = unused_name(name, self.tensors)
        self.tensors[unique] = tensor
        return unique

    def add(self, op: Op, inputs: Sequence[str], shape: Shape, suffix: str = "") -> str:
        """Adds a node, and returns its tensor. The two have the same name."""
        name = self.add_tensor(self.layer_name + suffix, Tensor(shape))
        self.nodes.append(Node(name, op, tuple(inputs), name))
        return name

    def set_span(self, view: View, span: Interval) -> None:
        """Notes the range that the model's file states for a value, if that is a whole tensor."""
        tensor = self.tensors[view.tensor]
        if tensor.span is None and np.count_nonzero(view.index >= 0) >= tensor.size:
            self.tensors[view.tensor] = replace(tensor, span=(float(span[0]), float(span[1])))

    def producer(self, view: View) -> Node:
        return next(node for node in reversed(self.nodes) if node.output == view.tensor)

    def view(self, tensor: str, dims: Sequence[int], order: Sequence[int] | None = None) -> View:
        """A tensor as the ONNX value of shape `dims`, whose axes lie in memory in `order`."""
        order = range(len(dims)) if order is None else order
        packed = positions(self.tensors[tensor].size).reshape([dims[axis] for axis in order])
        return View(tensor, packed.transpose(np.argsort(order).tolist()))

    def packed(self, value: Value, shape: Shape | None = None) -> str:
        """A tensor that holds exactly the value's elements, in order. It is copied if need be."""
        shape = shape or natural_shape(value.shape)
        if not isinstance(value, View):
            data = np.asarray(value, np.float64).reshape(shape)
            if not np.isfinite(data).all():
                raise UnsupportedError("there is NaN or infinity in a constant")
            return self.add_tensor(self.layer_name + " constant", Tensor(shape, data=data))
        source, flat = self.tensors[value.tensor], value.index.ravel()
        if flat.size == 0:
            raise UnsupportedError("it has an empty tensor")
        if flat.size == source.size and np.array_equal(flat, positions(flat.size)):
            return value.tensor
        key = (value.tensor, hashlib.sha256(flat.tobytes()).digest(), value.fill)
        if key not in self._copies:
            copy = Gather(IndexMap.of(value.index, shape, source.row_size).merged(), value.fill)
            self._copies[key] = self.add(copy, [value.tensor], shape, " copy")
        return self._copies[key]

    def packed_for_weights(self, view: View, shape: Shape) -> tuple[str, Array]:
        """As `packed`, but each pixel's channels may stay in another order.

        Also returns the ONNX channel at each place, by which the caller reorders its weights.
        """
        pixels = view.index.reshape(-1, shape[2])
        order = np.argsort(pixels[0], kind="stable")
        if self.tensors[view.tensor].size == pixels.size and np.array_equal(
            pixels[:, order].ravel(), positions(pixels.size)
        ):
            return view.tensor, order
        return self.packed(view, shape), positions(shape[2])

    def memory_order(self, view: View) -> list[int]:
        """The view's axes from the slowest in memory to the fastest: the cheapest to ask for."""
        long = [axis for axis, length in enumerate(view.shape) if length > 1]
        spacings = {axis: _spacing(view.index, axis) for axis in long}
        order = sorted(long, key=lambda axis: -(spacings[axis] or math.inf))
        is_one_channel = self.tensors[view.tensor].shape[2] == 1 and len(view.shape) > 2
        for axis in sorted(set(range(len(view.shape))) - set(long)):
            # The place of an axis of length 1 matters only if a Concat lengthens it.
            if axis == 1 and is_one_channel and view.shape[-1] > 1:
                order.append(axis)
            elif axis == len(view.shape) - 1 or axis == 0:
                order.insert(len(order) if axis else 0, axis)
            else:
                order.insert(order.index(0 if axis == 2 else axis - 1) + 1, axis)
        return order

    def one_to_one(self, view: View) -> View:
        """The same value as a view that holds each element of its tensor exactly once."""
        size = self.tensors[view.tensor].size
        if view.index.size == size and view.index.min() >= 0:
            seen = np.zeros(size, bool)
            seen[view.index] = True
            if seen.all():
                return view
        order = self.memory_order(view)
        copy = self.view(self.packed(view.transpose(order)), view.shape, order)
        return replace(copy, is_integer=view.is_integer)

    def arranged_like(self, main: View, array: Array) -> Array:
        """Broadcasts `array` to a one-to-one view, and lays it out as that view's tensor.

        Axes along which it only repeats shrink to 1.
        """
        if array.size == 1:
            return array.reshape(1, 1, 1)
        arranged = np.empty(self.tensors[main.tensor].shape, array.dtype)
        arranged.reshape(-1)[main.index] = array
        for axis in range(3):
            if (arranged == (first := arranged.take([0], axis))).all():
                arranged = first
        return arranged

    def elementwise(self, op: Op, view: View, *others: str) -> View:
        """Applies `op` to a one-to-one view's tensor, whatever the order of its elements."""
        result = self.add(op, [view.tensor, *others], self.tensors[view.tensor].shape)
        return View(result, view.index)

    def as_pixels(self, tensor: str, count: int) -> tuple[int, int]:
        """`count` pixels as rows and columns, with the tensor's own rows if they divide it."""
        height = self.tensors[tensor].shape[0]
        return (height, count // height) if count % height == 0 else (1, count)
