"""The one graph that every stage works on. Each tensor carries its own number format."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import chain, count

from dlq.core.call import Call
from dlq.core.fixed import Array

Shape = tuple[int, int, int]


def unused_name(name: str, taken: Container[str]) -> str:
    """Tensors are named after the user's nodes, so any name may be taken."""
    candidates = chain([name], (f"{name} #{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


@dataclass(frozen=True, eq=False)
class Tensor:
    """A packed buffer. Its shape is its producer's view; a reader may take another."""

    shape: Shape  # height, width, channels
    exponent: int | None = None  # None for float
    data: Array | None = None  # constants only

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def row_size(self) -> int:
        return self.shape[1] * self.shape[2]

    @property
    def item_bytes(self) -> int:
        return 4 if self.exponent is None else 2

    @property
    def fixed_exponent(self) -> int:
        assert self.exponent is not None
        return self.exponent


@dataclass(frozen=True)
class Site:
    """The tensors around one node."""

    inputs: tuple[Tensor, ...]
    output: Tensor

    @property
    def is_fixed(self) -> bool:
        return any(tensor.exponent is not None for tensor in (*self.inputs, self.output))


class Format(Enum):
    """What an operator runs in, unless the accuracy guard moves it to float."""

    FIXED = "int16"
    REAL = "float"
    AS_INPUT = "as its input"


class Op:
    """An operator: a frozen dataclass with two references and a lowering.

    The references take and return arrays whose first axis counts samples. Beyond that only the
    order of elements matters.
    """

    @property
    def format(self) -> Format:
        return Format.FIXED

    @property
    def bound(self) -> float:
        """A magnitude that no output exceeds, and that therefore needs no headroom."""
        return math.inf

    @property
    def kind(self) -> str:
        return type(self).__name__

    def real(self, *inputs: Array) -> Array:
        raise NotImplementedError

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        """The operator with its integer constants, and the output exponent that it settles on."""
        return self, wanted

    def fixed(self, site: Site, *inputs: Array) -> Array:
        """The specification of the int16 kernel."""
        raise NotImplementedError

    def lower(self, site: Site) -> Call:
        raise NotImplementedError


@dataclass(frozen=True)
class Node:
    name: str
    op: Op
    inputs: tuple[str, ...]
    output: str


@dataclass(frozen=True)
class Port:
    """One of the caller's float arrays, in the ONNX model's own layout."""

    name: str
    shape: tuple[int, ...]
    tensor: str
    channels_first: bool = False
    is_state: bool = False  # feeds only a recurrent layer's first state
    is_integer: bool = False

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape without a batch axis of 1, in whose place samples are stacked."""
        return self.shape[1:] if self.shape[:1] == (1,) else self.shape


@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes are in running order. Only an output's tensor may have several writers."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    nodes: tuple[Node, ...]
    tensors: dict[str, Tensor]

    def site(self, node: Node) -> Site:
        return Site(tuple(self.tensors[name] for name in node.inputs), self.tensors[node.output])

    @cached_property
    def producers(self) -> dict[str, Node]:
        return {node.output: node for node in self.nodes}

    @cached_property
    def readers(self) -> dict[str, list[Node]]:
        readers = defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.inputs):
                readers[name].append(node)
        return readers

    @cached_property
    def port_tensors(self) -> set[str]:
        return {port.tensor for port in (*self.inputs, *self.outputs)}

    @cached_property
    def float_nodes(self) -> list[Node]:
        return [node for node in self.nodes if not self.site(node).is_fixed]

    def with_nodes(self, nodes: Sequence[Node]) -> Graph:
        """This graph with other nodes, less whatever no output depends on."""
        needed = {port.tensor for port in self.outputs}
        kept = []
        for node in reversed(nodes):
            if node.output in needed:
                kept.append(node)
                needed.update(node.inputs)
        needed |= self.port_tensors
        tensors = {name: tensor for name, tensor in self.tensors.items() if name in needed}
        return replace(self, nodes=tuple(reversed(kept)), tensors=tensors)
