"""What the rest of dlq may know about a chip. The values are in dlq/chips."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from dlq.core.cache import Cache
from dlq.core.call import Call, Cost, Params, Symbol, unpriced
from dlq.core.fixed import INT16_MAX, INT16_MIN, Array, Watch
from dlq.core.weights import ANY_ARITHMETIC, Arithmetic, Codes, FixedWeights
from dlq.core.window import Window

# The cycles of one call of an inner loop, by its pixels and channels.
LoopCost = Callable[[float, int], float]


KernelCost = Callable[[Call], Cost]


def loop_form(low: int, high: int, watch: Watch) -> str:
    """The form of an assembly loop, as dlq_arch.h describes them."""
    if watch == Watch.LOW | Watch.HIGH and (low, high) == (INT16_MIN, INT16_MAX):
        return "open"
    return "relu" if watch == Watch.HIGH and high == INT16_MAX else "clamp"


@dataclass(frozen=True, eq=False)
class Convolution:
    """An int16 convolution, as a variant sees it."""

    window: Window
    integers: FixedWeights
    low: int
    high: int
    watch: Watch
    codes: Codes | None = None
    extra_weights: Array | None = None  # for each output: its shortcut's, or else its slope
    shortcut_channels: int = 0
    pairs_rows: bool = False  # its inputs and its integers suit Winograd's method
    is_transposed: bool = False  # x and y are exchanged in its window and its integers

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

    @property
    def is_depthwise(self) -> bool:
        return self.groups == self.window.channels == self.outputs

    @property
    def pixels(self) -> int:
        return self.window.y.outputs * self.window.x.outputs

    @property
    def extra(self) -> str:
        """What the loop does beside its sums, as its name says it."""
        if self.extra_weights is None:
            return ""
        return "shortcut" if self.shortcut_channels else "sloped"

    @property
    def form(self) -> str:
        return "open" if self.extra == "sloped" else loop_form(self.low, self.high, self.watch)


@dataclass(frozen=True)
class Packed:
    params: Params  # all that the kernel takes
    cost: Cost
    scratch_bytes: int = 0  # for each core
    stand_in: str = ""  # as a Call's, and so is the next
    small_scratch: tuple[int, int] = (0, 0)


@dataclass(frozen=True)
class Variant:
    """One way to run a convolution."""

    symbol: str
    accepts: Callable[[Convolution], bool]
    pack: Callable[[Convolution], Packed]  # its constants, scratch and cost follow from one layout
    channel_step: int = 1
    takes_extras: bool = False  # else it is not asked about a layer that has extra weights
    takes_any_step: bool = True  # between its output's pixels, where it has one group


@dataclass(frozen=True)
class Overheads:
    """The runtime's own cycles."""

    step: int
    tile: int
    hand_over: int  # of a step to the second core, and back
    inference: int = 540  # checking the arguments and the arena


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
    kernel_costs: Mapping[str, KernelCost] = field(repr=False)
    # By the assembly's name, the C's name, the form and the length.
    dots_loop: Callable[[str, str, str, int], tuple[Symbol, LoopCost]] = field(repr=False)
    arithmetic: Arithmetic = ANY_ARITHMETIC
    channel_multiple: int = 4  # tensors whose channels are a multiple of this are the fastest
    c_cost: float = 1.0  # of the component's C, over its cycles on the ESP32
    exact_product_cycles: float = 1.0  # in DLQ_DOT
    # By the least PSRAM that each is for, where a larger cache is then worth its RAM.
    caches_beside_psram: Mapping[int, Cache] = field(default_factory=dict, repr=False)
    gathers: bool = False  # its vector unit looks words up in a table
    lanes: int = 1  # of its vector unit
    most_quick_taps: int = 0  # of the fastest depthwise loop without vectors
    longest_joined_sum: int = (
        0  # past which a shortcut or a slope is better left a layer of its own
    )
    # In products, without vectors: what each channel saves in a depthwise layer of few taps, and
    # in any other that reads an odd count, once they fill words; and what a new channel costs.
    padding_gains: tuple[int, int, int] = (0, 0, 0)

    @property
    def has_vectors(self) -> bool:
        return self.lanes > 1

    def price(self, call: Call) -> Cost:
        if call.cost is not unpriced:
            return call.cost
        cost = self.kernel_costs[call.kernel](call)
        return lambda rows, columns, channels: self.c_cost * cost(rows, columns, channels)

    def milliseconds(self, cycles: float) -> float:
        return 1000 * cycles / self.clock_hz

    def fetch_cycles(self, count: float) -> int:
        """The stalls for that many bytes from flash."""
        return self.cache.stall_cycles(count / self.cache.line_bytes)

    def cache_beside(self, psram: int) -> Cache:
        fitting = [least for least in self.caches_beside_psram if psram >= least]
        return self.caches_beside_psram[max(fitting)] if fitting else self.cache
