"""One layer's routine, and the places that its arguments point at."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.call import Call
from dlq.core.fixed import Array
from dlq.solver.code.loops import Code, Flat

VECTOR_BYTES = 32


@dataclass(frozen=True)
class Place:
    array: str  # x, y, work, weights or indices
    offset: int


@dataclass(frozen=True)
class Argument:
    name: str
    place: Place
    is_written: bool = False

    @property
    def is_integer(self) -> bool:
        return self.place.array == "indices"

    @property
    def is_restricted(self) -> bool:
        """Parts of the workspace are not. Once they are inlined, GCC 12 joins neighbours into one
        vector access under the `restrict` of the first, and then loses stores to the second."""
        return self.place.array != "work"


class Constants:
    """The constants of all layers, end to end in one array."""

    def __init__(self, name: str, dtype: np.dtype[np.generic]) -> None:
        self.name, self.dtype, self.size = name, dtype, 0
        self._parts = [np.zeros(0, dtype)]

    def add(self, values: Array) -> Place:
        lanes = VECTOR_BYTES // self.dtype.itemsize
        gap = -self.size % lanes if values.size >= lanes else 0
        with np.errstate(over="ignore"):
            self._parts += [np.zeros(gap, self.dtype), values.astype(self.dtype).ravel()]
        self.size += gap + values.size
        return Place(self.name, self.size - values.size)

    def joined(self) -> Array:
        return np.concatenate(self._parts)


class Routine(Code):
    """No argument that is written overlaps another, as Fortran demands."""

    def __init__(
        self,
        call: Call,
        inputs: Sequence[Place],
        output: Place,
        scratch: Place,
        weights: Constants,
        indices: Constants,
    ) -> None:
        super().__init__()
        self.call, self.params, self.scratch_size = call, call.params, 0
        self._scratch, self._weights, self._indices = scratch, weights, indices
        self.arguments: list[Argument] = []
        self.out = Flat("out")
        names = ["in"] if len(inputs) == 1 else [f"in{i}" for i in range(len(inputs))]
        self.inputs = [
            self.out if place == output else self._take(Argument(name, place))
            for name, place in zip(names, inputs, strict=True)
        ]
        self._take(Argument(self.out.name, output, is_written=True))

    def _take(self, argument: Argument) -> Flat:
        self.arguments.append(argument)
        return Flat(argument.name)

    @property
    def is_single(self) -> bool:
        return self._weights.dtype == np.float32

    @property
    def lanes(self) -> int:
        return VECTOR_BYTES // self._weights.dtype.itemsize

    def table(self, name: str, values: Array) -> Flat:
        pool = self._weights if values.dtype.kind == "f" else self._indices
        return self._take(Argument(name, pool.add(values)))

    def scratch(self, name: str, size: int) -> Flat:
        place = Place(self._scratch.array, self._scratch.offset + self.scratch_size)
        self.scratch_size += size
        return self._take(Argument(name, place, is_written=True))
