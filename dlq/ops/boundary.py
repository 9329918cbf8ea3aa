"""Between floats and the graph's tensors: the caller's arrays, and float layers within."""

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Reads, Symbol, Table
from dlq.core.chip import Chip
from dlq.core.fixed import Array, Interval, to_fixed, to_real
from dlq.core.graph import Format, Op, Site
from dlq.core.image import ImageInput
from dlq.core.index_map import IndexMap
from dlq.core.stored import stored
from dlq.ops.gather import gather_call, gathered


@stored("Read")
@dataclass(frozen=True, eq=False)
class Read(Op):
    """Gathers floats. On the chip, a model input that int16 cannot hold is an error."""

    map: IndexMap
    is_input: bool = True
    image: ImageInput | None = None
    must_hold: float = 0.0  # a magnitude that the input may reach, whatever calibration sees

    @property
    def kind(self) -> str:
        return "Input" if self.is_input else "Quantize"

    @property
    def can_saturate(self) -> bool:
        return not self.is_input  # an input that does not fit is refused

    def senses(self, after: Interval) -> Interval:
        return after

    def with_image(self, image: ImageInput) -> "Read":
        shape = (image.height, image.width, image.channels)
        index_map = IndexMap.of(self.map.flat().reshape(shape), shape, 1)
        return Read(index_map, image=image, must_hold=float(np.abs(image.levels()).max()))

    def real(self, *inputs: Array) -> Array:
        return gathered(inputs[0], self.map)

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return to_fixed(self.real(*inputs), site.output.fixed_exponent)

    def lower(self, site: Site, chip: Chip) -> Call:
        if not site.is_fixed:
            return gather_call("dlq_gather_real", self.map, fill=0.0)
        exponent = site.output.fixed_exponent
        call = gather_call(
            "dlq_quantize",
            self.map,
            scale=2.0**-exponent,
            is_checked=self.is_input,
        )
        if self.image is None:
            return call
        levels = to_fixed(self.image.levels(), exponent)
        is_shared = bool((levels == levels[0]).all())
        params = {
            "floats": call.params,
            "width": self.image.width,
            "height": self.image.height,
            "color": Symbol(f"DLQ_COLOR_{self.image.color.upper()}"),
            "fit": Symbol(f"DLQ_FIT_{self.image.fit.upper()}"),
            "levels": Table(levels[:1] if is_shared else levels),
            "levels_step": 0 if is_shared else 256,
        }
        return replace(
            call,
            kernel="dlq_read_image",
            params=params,
            box=(self.image.height, self.image.width, self.image.channels),
            channel_step=self.image.channels,
        )


@stored("Write")
@dataclass(frozen=True, eq=False)
class Write(Op):
    """Scatters floats. Several of these may each fill a part of one output."""

    map: IndexMap
    size: int  # of the destination
    is_output: bool = True

    @property
    def format(self) -> Format:
        return Format.AS_INPUT

    @property
    def kind(self) -> str:
        return "Output" if self.is_output else "Dequantize"

    def senses(self, after: Interval) -> Interval:
        return after

    def real(self, *inputs: Array) -> Array:
        values = inputs[0].reshape(len(inputs[0]), -1)
        result = np.zeros((len(values), self.size), values.dtype)
        result[:, self.map.flat()] = values
        return result

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self.real(to_real(inputs[0], site.inputs[0].exponent))

    def lower(self, site: Site, chip: Chip) -> Call:
        rows, columns, channels = self.map.shape
        params = {"map": self.map.params()}
        reads = (Reads.row_by_row(rows, columns * channels),)
        if not site.is_fixed:
            return Call("dlq_scatter_real", params, self.map.shape, self.map.row_size, reads)
        scale = {"scale": 2.0 ** site.inputs[0].fixed_exponent}
        return Call("dlq_dequantize", params | scale, self.map.shape, self.map.row_size, reads)
