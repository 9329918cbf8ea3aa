"""What an operator lowers to. Planner, emitters and profiler read this, and know no operator."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from dlq.core.component import registry
from dlq.core.fixed import Array, Watch

# Field name to value: a number, a Symbol, a tuple for an array within the structure, a dict for a
# structure within it, or something to point at: a Table, a Pointer, Records or a str.
Params = dict[str, Any]

# Modelled cycles of one kernel call on a box of rows, columns and channels.
Cost = Callable[[int, int, int], float]


def unpriced(rows: int, columns: int, channels: int) -> float:
    raise AssertionError("only calls from program.lower have a cost")


@dataclass(frozen=True)
class Symbol:
    """An enumerator of the component, or a function of its registry."""

    name: str
    twin: str = ""  # the C that stands in for assembly, where that is not built


class Pointer(dict[str, Any]):
    """A structure of its own. The offsets in it count from its start."""

    def __init__(
        self, struct: str, params: Params, name: str = "", note: str = "", is_fast: bool = False
    ) -> None:
        super().__init__(params)
        self.struct, self.name, self.note, self.is_fast = struct, name, note, is_fast


@dataclass(frozen=True, eq=False)
class Records:
    """An array of structures. The offsets in them count from where the one to them does."""

    struct: str
    entries: Sequence[Params]  # records with the same list share one copy
    name: str = ""
    start: int = 0  # the entry that is pointed at


@dataclass(frozen=True, eq=False)
class Table:
    """Constants in flash. A structured array needs the name of its C type."""

    values: Array
    struct: str = ""
    note: str = ""
    alignment: int = 4
    start: int = 0  # the element that a parameter points at
    name: str = ""  # in C, where its field's does not say enough
    is_shared: bool = False  # layers whose tables are equal get one copy

    @property
    def sharing_key(self) -> object:
        return (self.values.dtype, self.values.tobytes()) if self.is_shared else self

    @property
    def c_type(self) -> str:
        kind, bits = self.values.dtype.kind, 8 * self.values.itemsize
        return self.struct or {"f": "float", "i": f"int{bits}_t", "u": f"uint{bits}_t"}[kind]

    @property
    def bytes(self) -> int:
        """On the chip, where a float has 4 bytes."""
        dtype = self.values.dtype
        fields = [dtype[name] for name in dtype.names] if dtype.names else [dtype]
        return self.values.size * sum(4 if f.kind == "f" else f.itemsize for f in fields)


@dataclass(frozen=True, eq=False)
class Reads:
    """How a call sees one input: as rows, of which output row y needs first[y] to last[y]."""

    row_size: int
    first: Array
    last: Array

    @staticmethod
    def row_by_row(rows: int, row_size: int) -> Reads:
        return Reads(row_size, np.arange(rows), np.arange(rows))

    @staticmethod
    def whole(rows: int, size: int) -> Reads:
        return Reads(size, np.zeros(rows, int), np.zeros(rows, int))


@dataclass(frozen=True, eq=False)
class Call:
    kernel: str
    params: Params
    box: tuple[int, int, int]  # the rows, columns and channels that can be computed apart
    row_size: int  # of the output
    reads: tuple[Reads, ...]
    macs: int = 0
    scratch_bytes: int = 0  # for each core
    # Steps of fewer rows than the first number need only the second, in bytes.
    small_scratch: tuple[int, int] = (0, 0)
    channel_step: int = 1
    in_place: tuple[int, ...] = ()  # inputs that the output may overwrite
    is_sequential: bool = False  # rows depend on one another: no ring buffer, no split by rows
    stands_alone: bool = False  # it streams with no earlier layer
    reads_constants_once: bool = False  # in a tile, and not again for each pixel or row
    watches_itself: bool = False  # else the runtime looks through its output for saturation
    # The way to the parameter that holds the elements between its output's pixels, if it takes any.
    pixel_step: tuple[str, ...] = ()
    parts: tuple[int, ...] = ()  # of a Concat: where each input begins in a pixel
    stand_in: str = ""  # for tensors with offsets, where that of the registry does not serve
    least_shift: int = 0  # as in dlq_shifts
    watch: Watch = Watch.NONE  # set by `lower`
    cost: Cost = unpriced  # `lower` then takes it from the chip's table of kernels

    @property
    def rows(self) -> int:
        return self.box[0]

    @property
    def struct(self) -> str:
        return registry()[self.kernel].params

    @cached_property
    def constant_bytes(self) -> int:
        return sum(leaf.bytes for leaf in leaves(self.params) if isinstance(leaf, Table))


def with_field(params: Params, path: Sequence[str], value: int) -> Params:
    first, *rest = path
    return params | {first: with_field(params[first], rest, value) if rest else value}


def leaves(params: Params) -> Iterator[Any]:
    for value in params.values():
        if isinstance(value, dict):
            yield from leaves(value)
        else:
            yield value
