"""The rings in which a model keeps values from one call to the next.

A ring has a slot for this step and for each earlier one that is still needed. In numpy its past is
one of the opened graph's inputs, with the oldest slot first, and its newest slot is an output.
Their integers may exceed int16, where the chip keeps an offset for each slot.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.call import Call, Reads
from dlq.core.chip import Chip
from dlq.core.fixed import Array, round_shift
from dlq.core.graph import Op, Site, Tensor
from dlq.core.offsets import bits_taken
from dlq.core.shifts import Growth, Shifts
from dlq.core.stored import stored


class _RingCopy(Op):
    @property
    def can_saturate(self) -> bool:
        return False

    @property
    def growth(self) -> Growth:
        return Growth.AS_COPY

    def quantized(self, inputs: Sequence[Tensor], wanted: int) -> tuple[Op, int]:
        return self, inputs[0].fixed_exponent

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self.real(*inputs).astype(np.int16)

    @staticmethod
    def _call(kernel: str, site: Site, params: dict[str, int], **sizes: int) -> Call:
        """The kernels count halfwords, and so serve floats too."""
        params |= {name: size * site.output.item_bytes // 2 for name, size in sizes.items()}
        reads = tuple(Reads.whole(1, tensor.size) for tensor in site.inputs)
        return Call(kernel, params, (1, 1, 1), site.output.size, reads)


@stored("Keep")
@dataclass(frozen=True)
class Keep(_RingCopy):
    """Copies a run of its input into the ring's newest slot."""

    start: int
    width: int

    def real(self, *inputs: Array) -> Array:
        return inputs[0].reshape(len(inputs[0]), -1)[:, self.start : self.start + self.width]

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        return self.real(*inputs).astype(np.int64) << shifts.inputs[0]

    def lower(self, site: Site, chip: Chip) -> Call:
        return self._call("dlq_keep", site, {}, start=self.start, width=self.width)


@stored("Recall")
@dataclass(frozen=True)
class Recall(_RingCopy):
    """Copies the same run from `count` slots, of the ages `oldest`, `oldest - step` and so on.

    Its inputs are the ring's past and, if it goes down to age 0, the newest slot.
    """

    depth: int  # the earlier steps that the ring holds
    width: int
    oldest: int
    step: int
    count: int
    start: int
    length: int

    def real(self, *inputs: Array) -> Array:
        slots = np.concatenate([x.reshape(len(x), -1, self.width) for x in inputs], axis=1)
        chosen = slots[:, self.depth - self.oldest :: self.step][:, : self.count]
        return chosen[..., self.start : self.start + self.length]

    @property
    def is_measured(self) -> bool:
        return True

    def measure(self, site: Site, values: Array) -> Array:
        return np.maximum(bits_taken(values) - 15, 0)

    def needs_offset(self, site: Site, values: Array) -> Array:
        return self.measure(site, values) > 0 if site.is_fixed else np.zeros(len(values), bool)

    def shifted(self, site: Site, shifts: Shifts, *inputs: Array) -> Array:
        return round_shift(self.real(*inputs), shifts.output).astype(np.int16)

    def lower(self, site: Site, chip: Chip) -> Call:
        ages = {"slots": self.depth + 1, "oldest": self.oldest, "step": self.step}
        sizes = {"width": self.width, "start": self.start, "length": self.length}
        return self._call("dlq_recall", site, ages | {"count": self.count}, **sizes)
