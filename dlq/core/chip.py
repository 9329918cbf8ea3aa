"""What the rest of dlq may know about a chip. The values are in dlq/chips."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dlq.core.call import Call, Cost, Params
from dlq.core.weights import FixedWeights
from dlq.core.window import Window


@dataclass(frozen=True)
class Code:
    """The bytes of a function, with what it pulls in."""

    iram: int = 0
    flash: int = 0


@dataclass(frozen=True)
class Kernel:
    cost: Callable[[Call], Cost]
    code: Code


@dataclass(frozen=True, eq=False)
class Convolution:
    """An int16 convolution, as a variant sees it."""

    window: Window
    integers: FixedWeights
    low: int
    high: int

    @property
    def outputs(self) -> int:
        return len(self.integers.values)

    @property
    def inputs(self) -> int:
        """Of one group."""
        return self.integers.values.shape[3]

    @property
    def groups(self) -> int:
        return self.window.channels // self.inputs


@dataclass(frozen=True)
class Variant:
    """One way to run a convolution."""

    symbol: str
    accepts: Callable[[Convolution], bool]
    pack: Callable[[Convolution], Params]
    scratch: Callable[[Params], int]  # bytes, for each core
    cost: Callable[[Convolution, Params], Cost]
    channel_step: int = 1


@dataclass(frozen=True)
class Cache:
    """What constants in flash are read through."""

    line_bytes: int
    cycles_per_miss: int
    resident_bytes: int  # this many stay cached while a layer runs
    block_bytes: int  # more are read in blocks of this


@dataclass(frozen=True)
class Overheads:
    """The runtime's own cycles."""

    step: int
    tile: int
    hand_over: int  # of a step to the second core, and back


@dataclass(frozen=True, eq=False)
class Chip:
    name: str  # as ESP-IDF spells it
    clock_hz: int
    cores: int
    cache: Cache
    overheads: Overheads
    alignment: int  # of each buffer in the arena
    read_ahead: int  # bytes that kernels may load, and never use, after a buffer
    convolutions: tuple[Variant, ...] = field(repr=False)  # the first that accepts a layer runs it
    kernels: Mapping[str, Kernel] = field(repr=False)
    unit: str = "modelled cycles"  # of every cost

    def milliseconds(self, cycles: float) -> float:
        return 1000 * cycles / self.clock_hz

    def stall_cycles(self, misses: float) -> int:
        return round(misses * self.cache.cycles_per_miss)
