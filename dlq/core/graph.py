"""The one graph that every stage works on. Each tensor carries its own number format."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Container, Sequence
from dataclasses import dataclass, replace
from enum import Enum
from functools import cached_property
from itertools import accumulate, chain, count

import numpy as np

from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import NO_LIMITS, Array, Interval, Shape, Watch
from dlq.core.precision import Precision
from dlq.core.shifts import ANY_OFFSET, Growth, Offsets, Shifts
from dlq.core.stored import stored


def unused_name(name: str, taken: Container[str]) -> str:
    """Tensors are named after the user's nodes, so any name may be taken."""
    candidates = chain([name], (f"{name} #{number}" for number in count(2)))
    return next(candidate for candidate in candidates if candidate not in taken)


@stored("Tensor")
@dataclass(frozen=True, eq=False)
class Tensor:
    """A packed buffer. Its shape is its producer's view; a reader may take another."""

    shape: Shape  # height, width, channels
    exponent: int | None = None  # None for float
    data: Array | None = None  # constants only
    span: Interval | None = None  # its range, where the model's file states one
    least_offset: int = 0  # how much finer its exponent may get for a very small input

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
    watch: Watch = Watch.NONE  # set only for lowering

    @property
    def is_fixed(self) -> bool:
        return any(tensor.exponent is not None for tensor in (*self.inputs, self.output))

    def at_offsets(self, shifts: Shifts) -> Site:
        def moved(tensor: Tensor, offset: int) -> Tensor:
            is_float = tensor.exponent is None
            return tensor if is_float else replace(tensor, exponent=tensor.fixed_exponent + offset)

        return Site(
            tuple(map(moved, self.inputs, shifts.inputs)), moved(self.output, shifts.output)
        )


class Format(Enum):
    """What an operator runs in, unless the ladder moves it to float."""

    FIXED = "int16"
    REAL = "float"
    AS_INPUT = "as its input"
    ONLY_FIXED = "int16, on every step of the ladder"


class Op:
    """An operator: a frozen dataclass with two references, a lowering, and facts about itself.

    The references take and return arrays whose first axis counts samples. Beyond that only the
    order of elements matters. Each fact's default is the safe answer.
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

    @property
    def has_weights(self) -> bool:
        return False

    @property
    def only_copies(self) -> bool:
        return False

    @property
    def only_moves(self) -> bool:
        """Whether it copies, perhaps from several inputs."""
        return self.only_copies

    @property
    def sums_integers(self) -> bool:
        """Whether it does so even between float tensors."""
        return False

    @property
    def is_score(self) -> bool:
        """Whether its output is a probability."""
        return False

    @property
    def tokens(self) -> int:
        """If its input holds whole numbers that must stay floats: how many there are."""
        return 0

    @property
    def writes_infinity(self) -> bool:
        return False

    @property
    def is_index(self) -> bool:
        """Whether its output is a position among its inputs."""
        return False

    @property
    def keeps_exponent(self) -> bool:
        """Whether its output has the exponent of its input."""
        return False

    @property
    def must_hold(self) -> float:
        """A magnitude that its output may reach, whatever calibration sees."""
        return 0.0

    @property
    def reach(self) -> Interval:
        """What no output lies outside."""
        return -self.bound, self.bound

    @property
    def can_saturate(self) -> bool:
        return not (self.keeps_exponent or self.is_index)

    @property
    def full_reach(self) -> Interval:
        """The same, also for inputs beyond their usual range."""
        return self.reach

    @property
    def growth(self) -> Growth:
        return Growth.AS_COPY if self.keeps_exponent else Growth.ALIKE

    @property
    def is_measured(self) -> bool:
        """Whether its offset follows from its first input, which is the caller's or a ring."""
        return False

    def input_offsets(self, site: Site, position: int) -> Offsets:
        """Those that it can take there."""
        return ANY_OFFSET

    def needs_offset(self, site: Site, values: Array) -> Array:
        """For a layer that reads from outside: the samples that the usual pass does not serve."""
        return np.zeros(len(values), bool)

    def measure(self, site: Site, values: Array) -> Array:
        """The offset that each sample needs."""
        raise NotImplementedError

    def refused(self, site: Site, values: Array, offsets: Array) -> Array:
        """The values that make the C return DLQ_ERROR_INPUT_RANGE, as [sample][value]."""
        return np.zeros((len(values), 1), bool)

    def senses(self, after: Interval) -> Interval:
        """The input range beyond which nothing changes, if nothing does beyond `after`."""
        return after if self.only_copies else NO_LIMITS

    def is_state(self, position: int) -> bool:
        """Whether that input is a recurrent layer's first state."""
        return False

    def input_exponents(self, position: int, wanted: int) -> tuple[int, int] | None:
        """The finest and the coarsest exponent that it can take there, if it minds."""
        return None

    def unclamped(self) -> tuple[Op, Interval] | None:
        """The operator without its clamp, and that clamp, if calibration should see past it."""
        return None

    def then(self, scale: Array, bias: Array, limits: Interval) -> Op | None:
        """One operator that also applies this line and clamp to its output, if there is one."""
        return None

    def for_chip(self, chip: Chip) -> Op:
        """The operator with what that chip's fastest kernels ask of its integers."""
        return self

    def is_channelwise(self, channels: int) -> bool:
        """Whether each of that many channels gives the same output channel, and no other."""
        return False

    def with_channels(self, take: Array) -> Op:
        """A channelwise operator for those channels only. -1 is a new one that nothing uses."""
        return self

    def at_rest(self, *levels: Array) -> Array:
        """A channelwise operator's output for inputs that are level throughout each channel."""
        return levels[0]

    @property
    def gain(self) -> Array | float:
        """How far a channelwise operator's output follows a small change of an input, at most."""
        return 1.0

    def input_influence(self, position: int, after: Array) -> Array:
        """How much the noise in each channel of that input matters, as a power. `after` is the same
        for its output. A result of another length counts by its mean."""
        gain = np.nan_to_num(self.gain, posinf=1) if self.is_channelwise(len(after)) else 1
        return after * np.square(gain)

    @property
    def sees_padding(self) -> bool:
        """Whether a level input gives other outputs at the edges."""
        return False

    @property
    def parts_in_float(self) -> Sequence[Node]:
        """The layers that take its place in float, if it has no float kernel.

        The tensors that they read and do not write are its inputs, in order.
        """
        return ()

    @property
    def precisions(self) -> Sequence[Precision]:
        """The steps of the ladder below float that differ for it."""
        return (Precision.FULL_SUMS,)

    def at_precision(self, precision: Precision) -> Op:
        return self

    @property
    def takes_factors(self) -> bool:
        """Whether `scaled` can divide its input and multiply its output by any factors."""
        return False

    def shares_factor(self, gates: Sequence[bool]) -> Sequence[int]:
        """The inputs whose common factor reappears in the output. A gate lies within -1..1."""
        return ()

    def reads_channels(self, channels: int) -> bool:
        """Whether each of that many input channels may have a factor of its own."""
        return False

    def writes_channels(self, channels: int) -> bool:
        """The same for its output."""
        return self.reads_channels(channels)

    def scaled(self, before: Array, after: Array, mean: Array) -> Op:
        """The operator for an input that is `before` times larger, and an output `after` times.

        `mean` is that of each input channel, or empty.
        """
        return self

    def with_last_input_scaled(self, factors: Array) -> Op:
        """The same for the second input of an operator that takes factors."""
        return self

    def real(self, *inputs: Array) -> Array:
        raise NotImplementedError

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        """The operator with its integer constants, and the output exponent that it settles on."""
        return self, wanted

    def fixed(self, site: Site, *inputs: Array) -> Array:
        """The specification of the int16 kernel."""
        raise NotImplementedError

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        """The specification of the kernel for tensors that have offsets."""
        return self.fixed(site.at_offsets(shifts), *inputs)

    def lower(self, site: Site, chip: Chip) -> Call:
        raise NotImplementedError


@stored("Node")
@dataclass(frozen=True)
class Node:
    name: str
    op: Op
    inputs: tuple[str, ...]
    output: str


@stored("Port")
@dataclass(frozen=True)
class Port:
    """One of the caller's float arrays, in the ONNX model's own layout."""

    name: str
    shape: tuple[int, ...]
    tensor: str
    channels_first: bool = False
    is_state: bool = False  # starts at zero, and data may leave it out
    is_integer: bool = False
    fed_by: str = ""  # for a state: the output that holds its next value
    # For a picture whose file settles it: an input value is (pixel - mean) / std.
    pixel_mean: tuple[float, ...] = ()
    pixel_std: tuple[float, ...] = ()
    usual_scalings: str = ""  # for a picture whose scaling nothing settles: the options to list

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def sample_shape(self) -> tuple[int, ...]:
        """The shape without a batch axis of 1, in whose place samples are stacked."""
        return self.shape[1:] if self.shape[:1] == (1,) else self.shape


def port_offsets(ports: Sequence[Port]) -> list[int]:
    """Where each port begins when all are concatenated, and then their total size."""
    return list(accumulate((port.size for port in ports), initial=0))


@stored("Ring")
@dataclass(frozen=True)
class Ring:
    """Values that the model keeps. Each step, `newest` joins `past` and pushes out its oldest."""

    past: Port
    newest: Port


def helper_node(tensors: dict[str, Tensor], name: str, op: Op, source: str, shape: Shape) -> Node:
    """A new node of one input, whose output joins `tensors` under a name that was free."""
    tensors[name := unused_name(name, tensors)] = Tensor(shape)
    return Node(name, op, (source,), name)


@stored("Graph")
@dataclass(frozen=True, eq=False)
class Graph:
    """Nodes are in running order. Only an output's tensor may have several writers."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    nodes: tuple[Node, ...]
    tensors: dict[str, Tensor]
    rings: tuple[Ring, ...] = ()
    kept: tuple[Port, ...] = ()  # the source model's inputs that the rings stand for

    @property
    def keeps_state(self) -> bool:
        return bool(self.kept)

    @cached_property
    def opened(self) -> Graph:
        """With each ring as one more input and output, so that any step can be run alone."""
        if not self.rings or self.rings[0].past in self.inputs:
            return self
        return replace(
            self,
            inputs=(*self.inputs, *(ring.past for ring in self.rings)),
            outputs=(*self.outputs, *(ring.newest for ring in self.rings)),
        )

    @cached_property
    def memory_steps(self) -> float:
        """For how many steps a value can stay in the rings: for ever, if they feed themselves."""
        ages, before = defaultdict[str, int](int), -1
        for _ in range(len(self.rings) + 2):
            for ring in self.rings:
                ages[ring.past.tensor] = (
                    ages[ring.newest.tensor] + ring.past.size // ring.newest.size
                )
            for node in self.nodes:
                ages[node.output] = max(ages[name] for name in node.inputs)
            if (total := sum(ages.values())) == before:
                return max(ages.values())
            before = total
        return math.inf

    def closed(self) -> Graph:
        """With only the caller's inputs and outputs."""
        inputs, outputs = (
            tuple(port for port in side if port.tensor not in self.ring_tensors)
            for side in (self.inputs, self.outputs)
        )
        return replace(self, inputs=inputs, outputs=outputs) if self.rings else self

    @cached_property
    def ring_tensors(self) -> dict[str, Ring]:
        return {port.tensor: ring for ring in self.rings for port in (ring.past, ring.newest)}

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
        return {port.tensor for port in (*self.inputs, *self.outputs)} | set(self.ring_tensors)

    @cached_property
    def float_nodes(self) -> list[Node]:
        """Those whose last bits may differ between engines."""
        return [n for n in self.nodes if not (self.site(n).is_fixed or n.op.sums_integers)]

    def with_nodes(self, nodes: Sequence[Node]) -> Graph:
        """This graph with other nodes, less whatever no output depends on."""
        needed = {port.tensor for port in self.opened.outputs}
        kept = []
        for node in reversed(nodes):
            if node.output in needed:
                kept.append(node)
                needed.update(node.inputs)
        needed |= self.port_tensors
        tensors = {name: tensor for name, tensor in self.tensors.items() if name in needed}
        return replace(self, nodes=tuple(reversed(kept)), tensors=tensors)
