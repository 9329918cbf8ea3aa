"""Convolutions in the layouts of dlq_arch.h, for the MAC16 loops and their portable twins."""

from dataclasses import dataclass, replace

import numpy as np

from dlq.chips.downwards import downwards
from dlq.chips.eight_bit import with_widening
from dlq.chips.strips import Strip, copy_cycles, stage_cycles
from dlq.core.call import Symbol, Table
from dlq.core.chip import Convolution, LoopCost, Packed, Variant
from dlq.core.component import layout_of
from dlq.core.fixed import INT16_MAX, INT16_MIN, Array, ceil_div, round_up
from dlq.core.weights import NARROW_BITS, FixedWeights

# From dlq_arch.h.
WEIGHTS_BEFORE, WEIGHTS_AFTER = 1, 3
SHORTEST_LENGTH, NARROW_LENGTH, WIDE_LENGTH, MOST_TAPS, GROUP = 8, 64, 288, 9, 4
_EXTRAS_LENGTH = 144
LARGEST_IN_EIGHTS = INT16_MAX // 4  # eight products of such weights fit 32 bits

# A longer strip saves little time, and each core needs one.
_STRIP_BYTES, _FEWEST_STRIP_PIXELS = 1280, 8
_FEW_PIXELS = 3
_HELD_LENGTHS, _FEWEST_HELD_PIXELS = (8, 16), 16  # in a row, which repay loading the weights


@dataclass(frozen=True)
class Loop:
    """The cycles of an inner loop."""

    per_output: float
    per_channel: float = 0
    per_pixel: float = 0
    per_product: float = 1

    def cost(self, length: int) -> LoopCost:
        each = length * self.per_product + self.per_output
        return lambda pixels, channels: (
            55 + channels * (self.per_channel + pixels * each) + pixels * self.per_pixel
        )


@dataclass(frozen=True)
class Core:
    """What a chip's loops cost. They are keyed by the assembly's names, or else by the C's."""

    has_mac16: bool
    dots: dict[str, Loop]
    taps: dict[str, float]  # for each output
    byte_product: float
    c_cost: float = 1.0

    def dots_loop(self, name: str, twin: str, form: str, length: int) -> tuple[Symbol, LoopCost]:
        symbol = Symbol(f"dlq_dots_{name}_{form}_mac16", f"dlq_dots_{twin}_c")
        loop = self.dots[name if self.has_mac16 else twin]
        return symbol, replace(loop, per_output=loop.per_output - 2 * (form == "free")).cost(length)

    def _loop_for(self, strip: Strip, has_planes: bool = False) -> tuple[Symbol, LoopCost]:
        integers = strip.conv.integers
        is_narrow = integers.bits == NARROW_BITS
        fits_eights = np.abs(integers.values).max() <= LARGEST_IN_EIGHTS and strip.length < 1 << 16
        twin = "narrow" if is_narrow else "eights" if fits_eights else "wide"
        if strip.conv.extra:
            return self._loop_with_extras(strip, twin)
        form = strip.conv.form
        if is_one_pixel(strip.conv) and strip.length <= NARROW_LENGTH:
            name = "single" if is_narrow else "single_wide"
            form = "free" if _always_fits(strip.conv) else form
        elif strip.length == GROUP and is_narrow:
            name = "four"
        elif strip.length > WIDE_LENGTH or (strip.loop_pixels <= _FEW_PIXELS and not has_planes):
            name = "long"
        elif is_narrow and strip.length <= NARROW_LENGTH:
            name = "packed" if strip.step == strip.length and not has_planes else "narrow"
            is_long_run = strip.pixels >= _FEWEST_HELD_PIXELS
            if name == "packed" and strip.length in _HELD_LENGTHS and is_long_run:
                name = f"held_{strip.length}"
        else:
            name = "wide"
        return self.dots_loop(name, twin, form, strip.length)

    def _loop_with_extras(self, strip: Strip, twin: str) -> tuple[Symbol, LoopCost]:
        conv, length = strip.conv, strip.length
        in_c = f"shortcut_{twin}" if conv.shortcut_channels else "sloped"
        if not SHORTEST_LENGTH <= length <= _EXTRAS_LENGTH:
            core = XTENSA_IN_C if self.has_mac16 else self
            return Symbol(f"dlq_dots_{in_c}_c"), core.dots[in_c].cost(length)
        name = "narrow" if twin == "narrow" and length <= NARROW_LENGTH else "wide"
        symbol, cycles = self.dots_loop(f"{conv.extra}_{name}", in_c, conv.form, length)
        return symbol, lambda pixels, channels: stage_cycles(conv) + cycles(pixels, channels)

    def _pack_strip(self, strip: Strip, has_planes: bool = False) -> Packed:
        conv, (loop, cycles) = strip.conv, self._loop_for(strip, has_planes)
        filters = np.pad(
            strip.arranged(conv.integers.values).ravel(), (WEIGHTS_BEFORE, WEIGHTS_AFTER)
        )
        note = f"a spare halfword, then {conv.outputs} filters of {strip.length}: [kx][ky][input]"
        params = strip.params() | {
            "loop": loop,
            "weights": Table(filters, note=note, start=WEIGHTS_BEFORE),
            "channels": Table(channel_stages(conv.integers), "dlq_channel"),
            "filter_step": strip.length,
        }
        per_copy = copy_cycles(conv.inputs) * (1 if self.has_mac16 else 1.5)
        return Packed(params, strip.cost(cycles, per_copy, self.c_cost), 2 * strip.elements)

    def pack_dots(self, conv: Convolution) -> Packed:
        return self._pack_strip(_strip_of(conv))

    def pack_dense(self, conv: Convolution) -> Packed:
        strip = _strip_of(conv)
        cycles = self._loop_for(strip)[1]
        return replace(self._pack_strip(strip), cost=lambda y, x, c: 20 + cycles(1, c))

    def pack_planes(self, conv: Convolution) -> Packed:
        strip = _strip_of(conv, _STRIP_BYTES // 2)
        packed, cycles = (
            self._pack_strip(strip, has_planes=True),
            self._loop_for(strip, has_planes=True)[1],
        )
        step, kernel_y = round_up(strip.elements, 2), conv.window.y.kernel
        count = min(max(_STRIP_BYTES // (4 * step), 1) * 2, round_up(conv.outputs, 2))

        def cost(rows: int, columns: int, channels: int) -> float:
            (passes, copied), calls = strip.passes(columns), ceil_div(channels, count)
            strips = ceil_div(columns, strip.pixels)
            fill = calls * passes * (190 + 25 * kernel_y) + channels * (
                12 * passes + copied * (1 + 2.6 * kernel_y)
            )
            products = strips * (55 * (calls - 1) + cycles(columns / strips, channels))
            return 150 + count * step + rows * (60 + fill * self.c_cost + products)

        params = {"conv": packed.params, "plane_count": count, "plane_step": step}
        return Packed(params, cost, 2 * count * step)

    def pack_taps(self, conv: Convolution) -> Packed:
        y, x = conv.window.y, conv.window.x
        shifts_suit = not self.has_mac16 or not np.ptp(conv.integers.shift.reshape(-1, 4), 1).any()
        is_narrow = conv.integers.bits == NARROW_BITS and shifts_suit
        name = "wide" if not is_narrow else "three" if conv.window.taps <= 3 else "narrow"
        params = {
            "window": conv.window.params(conv.outputs),
            "loop": Symbol(f"dlq_taps_{name}_{conv.form}_mac16", f"dlq_taps_{name}_c"),
            "filters": Table(filter_groups(conv.integers), "dlq_filter_group"),
            "low": conv.low,
            "high": conv.high,
        }
        inner_rows, inner_columns = (np.mean(a.taps_within(0, a.size) == a.kernel) for a in (y, x))
        per_part = (130 if is_3x3(conv) else 170 + 14 * conv.window.taps) * self.c_cost

        def cost(rows: int, columns: int, channels: int) -> float:
            bands, parts = 1 + (rows - 1) * (1 - inner_rows), 1 + columns * (1 - inner_columns)
            whole = 12 if x.stride == 1 and channels == conv.outputs else 33
            per_pixel = 55 + (whole - 55) * inner_rows * inner_columns
            row = 110 + columns * (per_pixel + channels * self.taps[name])
            return 90 + channels + bands * (parts * (per_part + 60)) + rows * row

        # The assembly loads one word beyond the pixel of zeros.
        return Packed(params, cost, 2 * conv.outputs + 4)

    def pack_fir(self, conv: Convolution) -> Packed:
        taps, per_tap = conv.window.taps, 3 if self.has_mac16 else 11
        filters = np.pad(conv.integers.values.reshape(-1, taps), ((0, 0), (0, taps % 2)))
        params = {
            "weights": Table(np.pad(filters.ravel(), (0, 2))),
            "channels": Table(channel_stages(conv.integers)[:-1], "dlq_channel"),
            "taps": taps,
            "channel_count": conv.outputs,
            "low": conv.low,
            "high": conv.high,
        }
        return Packed(params, lambda y, x, c: 100 + c * (32 + per_tap * taps))

    def pack_bytes(self, conv: Convolution) -> Packed:
        assert conv.codes
        strip, zeros = _strip_of(conv), conv.codes.zeros
        codes = strip.arranged(conv.codes.codes, zeros)
        scales = np.stack([np.asarray(conv.integers.multipliers), zeros], axis=1).astype(np.int16)
        return with_widening(
            self._pack_strip(strip),
            {"widen": Symbol("dlq_widen_filters"), "bytes": Table(codes), "scales": Table(scales)},
            per_channel=25 + 5.6 * strip.length,
        )

    def pack_dense_bytes(self, conv: Convolution) -> Packed:
        assert conv.codes
        length, signed = round_up(conv.inputs, 8), conv.codes.codes[:, 0, 0].astype(np.int16) - 128
        filters = np.pad(np.pad(signed, ((0, 0), (0, length - conv.inputs))).ravel(), (0, 4))
        has_long_sums = bool(np.abs(conv.codes.levels).sum(1).max() >= 1 << 16)
        channels, integers = np.zeros(conv.outputs, layout_of("dlq_byte_channel")), conv.integers
        channels["bias"], channels["multiplier"] = integers.bias, integers.multipliers
        channels["zero"], channels["shift"] = conv.codes.zeros - 128, integers.shift
        params = {
            "window": conv.window.params(conv.outputs),
            "bytes": Table(filters.astype(np.int8)),
            "channels": Table(channels, "dlq_byte_channel"),
            "has_long_sums": has_long_sums,
            "length": length,
            "low": conv.low,
            "high": conv.high,
        }
        per_output = 58 + self.byte_product * length + has_long_sums * (150 + 0.1 * length)
        return Packed(
            params,
            lambda y, x, c: 60 + y * x * (20 + 7.5 * length + c * per_output),
            2 * length + 8,
        )

    def variants(self) -> tuple[Variant, ...]:
        return (
            Variant("dlq_dense_bytes_q16", _scales_sums, self.pack_dense_bytes),
            Variant("dlq_conv_bytes_q16", _has_codes, self.pack_bytes, takes_extras=True),
            Variant("dlq_depthwise_3x3_q16", is_3x3, self.pack_taps, 4),
            Variant("dlq_depthwise_q16", _has_few_taps, self.pack_taps, 4),
            Variant("dlq_fir_q16", _is_fir, self.pack_fir),
            Variant("dlq_planes_q16", _has_planes, self.pack_planes),
            Variant("dlq_dense_q16", is_one_pixel, self.pack_dense),
            Variant("dlq_pointwise_q16", _is_in_place, self.pack_dots, takes_extras=True),
            downwards(lambda conv: True, self.pack_dots),
            Variant("dlq_conv_q16", lambda conv: True, self.pack_dots, takes_extras=True),
        )


def is_one_pixel(conv: Convolution) -> bool:
    return conv.window.is_pointwise and conv.groups == conv.pixels == 1


def _always_fits(conv: Convolution) -> bool:
    integers = conv.integers
    reach = np.abs(integers.values.astype(np.int64)).sum((1, 2, 3)) * -INT16_MIN
    fits = ((reach + np.abs(integers.bias)) >> integers.shift).max() < INT16_MAX
    return bool(fits) and (conv.low, conv.high) == (INT16_MIN, INT16_MAX)


def _is_in_place(conv: Convolution) -> bool:
    return not _strip_of(conv).column


def _has_codes(conv: Convolution) -> bool:
    return conv.codes is not None


def _scales_sums(conv: Convolution) -> bool:
    return conv.codes is not None and conv.codes.scales_sums


def _has_few_taps(conv: Convolution) -> bool:
    return conv.is_depthwise and conv.window.taps <= MOST_TAPS and conv.outputs % 4 == 0


def _is_fir(conv: Convolution) -> bool:
    window = conv.window
    is_whole = not window.has_padding and window.taps == window.y.size * window.x.size
    return conv.is_depthwise and is_whole


def is_3x3(conv: Convolution) -> bool:
    return _has_few_taps(conv) and conv.window.y.kernel == conv.window.x.kernel == 3


def _has_planes(conv: Convolution) -> bool:
    has_several = conv.is_depthwise and conv.outputs > 1
    return has_several and _strip_of(conv).length <= WIDE_LENGTH


def _strip_of(conv: Convolution, size: int = 0) -> Strip:
    """Pixels that begin on a word are read in place, even if a sum runs on into the next one."""
    is_plain = conv.integers.bits == NARROW_BITS and not (conv.extra or conv.is_depthwise)
    length, shortest = round_up(conv.inputs, 4), GROUP if is_plain else SHORTEST_LENGTH
    is_aligned = conv.inputs % 2 == 0 and length >= shortest
    if is_one_pixel(conv) or (conv.window.is_pointwise and conv.groups == 1 and is_aligned):
        return Strip.in_place(conv, length)
    strip = Strip.of(
        conv, 4, pads_steps=True, size=size or _STRIP_BYTES, fewest=_FEWEST_STRIP_PIXELS
    )
    is_short = conv.window.x.kernel * strip.column <= shortest
    return replace(strip, length=shortest) if is_short else strip


def channel_stages(integers: FixedWeights) -> Array:
    channels = np.zeros(len(integers.bias) + 1, layout_of("dlq_channel"))
    channels["bias_low"][:-1] = integers.bias & 0xFFFFFFFF
    channels["bias_high"][:-1] = integers.bias >> 32
    channels["shift"][:-1] = integers.shift
    return channels


def filter_groups(integers: FixedWeights) -> Array:
    groups = np.zeros(len(integers.values) // 4, layout_of("dlq_filter_group"))
    taps = integers.values.reshape(len(groups), 4, -1)
    groups["weights"][..., : taps.shape[2]] = taps[:, [0, 2, 1, 3]]
    groups["bias_low"] = (integers.bias & 0xFFFFFFFF).reshape(-1, 4)
    groups["bias_high"] = (integers.bias >> 32).reshape(-1, 4)
    groups["shift"] = integers.shift.reshape(-1, 4)
    return groups


ASSEMBLY = Core(
    has_mac16=True,
    dots={
        "packed": Loop(8, 27),
        "held_8": Loop(7, 36),
        "held_16": Loop(7, 40),
        "narrow": Loop(9, 30),
        "wide": Loop(11, 32),
        "four": Loop(8, 28),
        "long": Loop(18.5, per_pixel=24),
        "single": Loop(11),
        "single_wide": Loop(13),
        "shortcut_narrow": Loop(12, 44),
        "shortcut_wide": Loop(15, 45),
        "sloped_narrow": Loop(13, 38),
        "sloped_wide": Loop(15, 40),
    },
    taps={"three": 13.5, "narrow": 20.75, "wide": 25.25},
    byte_product=2.125,
)
RISC_V = Core(
    has_mac16=False,
    dots={
        "narrow": Loop(22, per_product=2.95),
        "eights": Loop(36, per_product=3.5),
        "wide": Loop(24, per_product=4.5),
        "shortcut_narrow": Loop(28, per_product=2.95),
        "shortcut_eights": Loop(44, per_product=3.5),
        "shortcut_wide": Loop(31, per_product=4.5),
        "sloped": Loop(36, per_product=4.5),
    },
    taps={"three": 27, "narrow": 59, "wide": 85},
    byte_product=4.4,
    c_cost=1.1,
)
XTENSA_IN_C = Core(
    has_mac16=False,
    dots={
        "narrow": Loop(18, per_product=4.2),
        "eights": Loop(38, per_product=5.2),
        "wide": Loop(38, per_product=6.2),
        "shortcut_narrow": Loop(28, per_product=4.2),
        "shortcut_eights": Loop(50, per_product=5.2),
        "shortcut_wide": Loop(50, per_product=6.2),
        "sloped": Loop(70, per_product=6.2),
    },
    taps={"three": 27, "narrow": 70, "wide": 95},
    byte_product=5.5,
)
