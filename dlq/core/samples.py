"""Input samples that are read a batch at a time."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Protocol

from dlq.core.fixed import Array


class Resettable(Protocol):
    def reset(self) -> None: ...


@dataclass(frozen=True)
class Samples:
    """`read` gives one float32 array for each model input, with the samples stacked."""

    read: Callable[[Sequence[int]], list[Array]]
    indices: Sequence[int]
    starts: Sequence[int] = (0,)  # the first sample of each file

    @staticmethod
    def of(arrays: Sequence[Array]) -> Samples:
        return Samples(lambda at: [array[list(at)] for array in arrays], range(len(arrays[0])))

    def __len__(self) -> int:
        return len(self.indices)

    def chunks(self, size: int) -> Iterator[Sequence[int]]:
        return (self.indices[start : start + size] for start in range(0, len(self), size))

    def files(self) -> Iterator[Samples]:
        for _, own in groupby(self.indices, lambda index: bisect_right(self.starts, index)):
            yield replace(self, indices=list(own))

    def steps(self, size: int, *runners: Resettable) -> Iterator[Sequence[int]]:
        """As `chunks`, for a model that keeps state: `runners` are reset before each file."""
        for file in self.files():
            for runner in runners:
                runner.reset()
            yield from file.chunks(size)

    def first(self, count: int) -> Samples:
        return replace(self, indices=self.indices[:count])

    def batches(self, size: int) -> Iterator[list[Array]]:
        return map(self.read, self.chunks(size))

    def spread(self, count: int) -> Samples:
        """At most `count` samples, evenly spaced, since sets are often sorted by class."""
        if count >= len(self):
            return self
        return replace(self, indices=[self.indices[i * len(self) // count] for i in range(count)])

    def without(self, other: Samples) -> Samples:
        taken = set(other.indices)
        return replace(self, indices=[index for index in self.indices if index not in taken])

    def loaded(self) -> Samples:
        return Samples.of(self.read(self.indices))
