"""Between floats and the graph's tensors: the caller's arrays, and float layers within."""

import math
from dataclasses import dataclass, replace

import numpy as np

from dlq.core.call import Call, Params, Reads, Symbol, Table
from dlq.core.chip import Chip
from dlq.core.component import constants
from dlq.core.fixed import INT16_MAX, Array, Interval, fits, to_fixed, to_real
from dlq.core.graph import Format, Op, Site
from dlq.core.image import ImageInput
from dlq.core.index_map import IndexMap
from dlq.core.shifts import Growth
from dlq.core.stored import stored
from dlq.ops.gather import gather_call, gathered

COLUMN = np.dtype([("offset", "<f4"), ("scale", "<f4")])
LARGEST_FLOAT = float(np.finfo(np.float32).max)


@stored("Centring")
@dataclass(frozen=True, eq=False)
class Centring:
    """The tensor holds (value - offset) * gain. Both repeat along it, and gains are powers of 2."""

    offsets: Array
    gains: Array

    def _lines(self, like: Array) -> tuple[Array, Array]:
        size = like[0].size if len(like) else 0
        offsets, gains = (np.resize(v, size).astype(like.dtype) for v in (self.offsets, self.gains))
        return offsets, gains

    def applied(self, values: Array) -> Array:
        offsets, gains = self._lines(values)
        with np.errstate(all="ignore"):
            return (values - offsets) * gains

    def undone(self, values: Array) -> Array:
        offsets, gains = self._lines(values)
        return values / gains + offsets

    def params(self, index_map: IndexMap, scales: Array) -> Params:
        """As dlq_centring."""
        lines = np.zeros(len(scales), COLUMN)
        lines["offset"], lines["scale"] = self.offsets, scales
        row_size = index_map.shape[1] * index_map.shape[2]
        return {
            "lines": Table(lines, "dlq_offset_scale"),
            "count": len(lines),
            "row_size": row_size,
        }


def _flat(call: Call, index_map: IndexMap) -> Call:
    """The leaner kernel, if the caller's values are in the tensor's order."""
    places, (_, columns, channels) = index_map.flat(), index_map.shape
    if columns > 1 or places[0] < 0 or (np.diff(places) != 1).any():
        return call
    params = {"start": int(places[0]), "row_size": channels, "scale": call.params["scale"]}
    return replace(call, kernel=f"{call.kernel}_flat", params=params)


@stored("Read")
@dataclass(frozen=True, eq=False)
class Read(Op):
    """Gathers floats. On the chip, a model input that its format cannot hold is an error."""

    map: IndexMap
    is_input: bool = True
    image: ImageInput | None = None
    must_hold: float = 0.0  # a magnitude that the input may reach, whatever calibration sees
    centring: Centring | None = None
    float_limit: float = math.inf  # the largest magnitude that is accepted where it stays float
    quiet_below: float = 0.0  # an input whose every value is within this gets a finer exponent

    @property
    def kind(self) -> str:
        return "Input" if self.is_input else "Quantize"

    @property
    def can_saturate(self) -> bool:
        return not self.is_input

    @property
    def growth(self) -> Growth:
        return Growth.NOT if self.image else Growth.ALIKE

    @property
    def is_measured(self) -> bool:
        return self.is_input

    def senses(self, after: Interval) -> Interval:
        return after

    def with_image(self, image: ImageInput) -> "Read":
        shape = (image.height, image.width, image.channels)
        index_map = IndexMap.of(self.map.flat().reshape(shape), shape, 1)
        return Read(index_map, image=image, must_hold=float(np.abs(image.levels()).max()))

    def _is_quiet(self, values: Array) -> Array:
        peaks = np.abs(values.astype(np.float32).reshape(len(values), -1)).max(1)
        return (peaks <= np.float32(self.quiet_below)) & (self.quiet_below > 0)

    def needs_offset(self, site: Site, values: Array) -> Array:
        unfit = self.refused(site, values, np.zeros(len(values), int)).any(1)
        return unfit | self._is_quiet(values)

    def measure(self, site: Site, values: Array) -> Array:
        """It brings the peak to between a quarter and a half of the range, as calibration does."""
        with np.errstate(all="ignore"):
            held = values.astype(np.float32).reshape(len(values), -1)
            held = self.real(held) if self.centring else held
            peaks = np.abs(held * np.float32(2.0**-site.output.fixed_exponent)).max(1)
        offsets = np.where(np.isfinite(peaks), np.frexp(peaks)[1] - 14, 127)
        return offsets * (
            ~(peaks < INT16_MAX) | (self._is_quiet(values) & (offsets < 0) & (peaks > 0))
        )

    def refused(self, site: Site, values: Array, offsets: Array) -> Array:
        """In the map's order."""
        with np.errstate(all="ignore"):
            held = self.real(values.astype(np.float32))
            if site.output.exponent is not None:
                return ~fits(np.ldexp(held, -offsets[:, None]), site.output.exponent)
        return ~(np.abs(held) <= np.float32(self.float_limit)) & (self.float_limit < math.inf)

    def raw(self, held: Array) -> Array:
        """The caller's values for a batch of the tensor's."""
        values = np.empty_like(held)
        values[:, self.map.flat()] = self.centring.undone(held) if self.centring else held
        return values

    def real(self, *inputs: Array) -> Array:
        values = gathered(inputs[0], self.map)
        return self.centring.applied(values) if self.centring else values

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return to_fixed(self.real(inputs[0].astype(np.float32)), site.output.fixed_exponent)

    def _by_column(self, kernel: str, scale: float, **params: float) -> Call:
        centring = self.centring or Centring(np.zeros(1), np.ones(1))
        call = gather_call(kernel, self.map, **params)
        columns = centring.params(self.map, centring.gains * scale)
        return replace(call, params=call.params | {"columns": columns})

    def lower(self, site: Site, chip: Chip) -> Call:
        if not site.is_fixed and self.float_limit == math.inf and not self.centring:
            return gather_call("dlq_gather_real", self.map, fill=0.0)
        if not site.is_fixed:
            return self._by_column("dlq_read_real", 1.0, limit=self.float_limit)
        exponent = site.output.fixed_exponent
        if self.centring:
            return self._by_column("dlq_quantize_columns", 2.0**-exponent, rows=self.map.shape[0])
        call = gather_call("dlq_quantize", self.map, scale=2.0**-exponent, refuses=self.is_input)
        if self.image is None:
            return _flat(call, self.map) if self.is_input else call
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
            "has_scratch": chip.has_vectors,
            "fill": self.image.fill,
        }
        if chip.gathers and self.image.channels == 3:
            params["wide_levels"] = Table((levels[:1] if is_shared else levels).astype(np.int32))
        return replace(
            call,
            kernel="dlq_read_image",
            params=params,
            box=(self.image.height, self.image.width, self.image.channels),
            channel_step=self.image.channels,
            scratch_bytes=constants()["DLQ_BATCH_BYTES"] * chip.has_vectors,
        )


@stored("Write")
@dataclass(frozen=True, eq=False)
class Write(Op):
    """Scatters floats. Several of these may each fill a part of one output."""

    map: IndexMap
    size: int  # of the destination
    is_output: bool = True
    centring: Centring | None = None
    is_optional: bool = False  # a detector may skip it, and read its input in the arena

    @property
    def format(self) -> Format:
        return Format.AS_INPUT

    @property
    def kind(self) -> str:
        return "Output" if self.is_output else "Dequantize"

    @property
    def growth(self) -> Growth:
        return Growth.AS_COPY

    def senses(self, after: Interval) -> Interval:
        return after

    def real(self, *inputs: Array) -> Array:
        values = inputs[0].reshape(len(inputs[0]), -1)
        result = np.zeros((len(values), self.size), values.dtype)
        result[:, self.map.flat()] = self.centring.undone(values) if self.centring else values
        return result

    def fixed(self, site: Site, *inputs: Array) -> Array:
        return self.real(to_real(inputs[0], site.inputs[0].exponent))

    def lower(self, site: Site, chip: Chip) -> Call:
        return replace(self._call(site), stands_alone=self.is_optional)

    def _call(self, site: Site) -> Call:
        rows, columns, channels = self.map.shape
        params = {"map": self.map.params()}
        reads = (Reads.row_by_row(rows, columns * channels),)
        if self.centring:
            step = 2.0 ** site.inputs[0].fixed_exponent if site.is_fixed else 1.0
            params["columns"] = self.centring.params(self.map, step / self.centring.gains)
            kernel = "dlq_dequantize_columns" if site.is_fixed else "dlq_write_real"
            return Call(kernel, params, self.map.shape, self.map.row_size, reads)
        if not site.is_fixed:
            return Call("dlq_scatter_real", params, self.map.shape, self.map.row_size, reads)
        scale = {"scale": 2.0 ** site.inputs[0].fixed_exponent}
        call = Call("dlq_dequantize", params | scale, self.map.shape, self.map.row_size, reads)
        return _flat(call, self.map) if self.is_output else call
