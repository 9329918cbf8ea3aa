"""What the kernels of dlq_registry.h cost, in the ESP32's modelled cycles."""

from collections.abc import Callable, Mapping

import numpy as np

from dlq.chips.pie import P4, S3
from dlq.core.call import Call, Cost, Params
from dlq.core.chip import KernelCost
from dlq.core.fixed import ceil_div
from dlq.core.window import Axis

_CURVE_CYCLES = {
    "sigmoid": 335,
    "tanh": 365,
    "hard_sigmoid": 40,
    "hard_swish": 44,
    "swish": 340,
    "elu": 130,
    "gelu": 220,
    "gelu_tanh": 400,
    "erf": 230,
    "softplus": 545,
    "exp": 280,
    **dict.fromkeys(("above", "below"), 30),
    "abs": 30,
    "leaky_relu": 35,
    "log": 255,
    "sqrt": 92,
    "square": 9,
    "power": 670,
}
_OTHER_CURVE_CYCLES = 200


def box_cost(call: float, row: float, pixel: float, element: float) -> Cost:
    return lambda y, x, c: call + y * (row + x * (pixel + c * element))


def _plain(call: float, row: float, pixel: float, element: float) -> KernelCost:
    return lambda _: box_cost(call, row, pixel, element)


def _by_pixel(call: float, row: float, pixel: Callable[[Params], float]) -> KernelCost:
    return lambda lowered: box_cost(call, row, pixel(lowered.params), 0)


def _affine_real(call: Call) -> Cost:
    return lambda y, x, c: 50 + y * (45 + c * (22 + x * 16))


def _curve(function: Params) -> int:
    name = function["curve"].name.removeprefix("dlq_curve_")
    return _CURVE_CYCLES.get(name, _OTHER_CURVE_CYCLES)


def _binary_real(call: Call) -> Cost:
    cycles = {"DLQ_DIV": 78, "DLQ_POW": 670, "DLQ_ADD": 24}
    return box_cost(70, 80, 30, cycles.get(call.params["kind"].name, 31))


def _read_image(colour: float, grey: float) -> KernelCost:
    return lambda call: box_cost(300, 200, colour if call.box[2] == 3 else grey, 0)


def _copy(call: Call, per_element: float) -> Cost:
    if "table" in call.params["map"]["x"] or call.box[1] == 1:
        return box_cost(270, 60, 75, per_element)
    passes = ceil_div(call.box[2], 8 if per_element > 1 else 32) + 2 * (
        call.params["copied"] < call.box[2]
    )
    return box_cost(70, (130 + 30 * passes) * (call.params["repeats"] or 1), 0, per_element)


def _gather(call: Call) -> Cost:
    along = call.params["map"]["c"]
    if "table" in along and not (call.params["has_gaps"] or "table" in call.params["map"]["x"]):
        return (
            box_cost(70, 110 + 8 * call.box[2], 0, 3.4)
            if call.box[1] > 1
            else box_cost(70, 60, 65, 6)
        )
    if "table" in along:
        return box_cost(70, 60, 65, 12 if call.params["has_gaps"] else 5)
    if along["step"] != 1:
        return box_cost(70, 60, 75, 3.4)
    is_in_words = not (along["start"] | call.box[2] | call.params["map"]["x"].get("step", 0)) % 2
    return _copy(call, 1.3 if is_in_words else 2.7)


def _reduce(call: Call) -> Cost:
    count, kind = call.params["count"], call.params["kind"].name
    per_value = 2.13 if call.box[2] >= 8 else 3.3
    cycles = {"DLQ_SUM": 45 + per_value * count, "DLQ_MAX": 12 + 3 * count}
    return box_cost(60, 20, 50, cycles.get(kind, 25 + 11 * count))


def _reduce_real(call: Call) -> Cost:
    count, is_sum = call.params["count"], call.params["kind"].name == "DLQ_SUM"
    return box_cost(60, 20, 50, 130 + 4 * count if is_sum else 25 + 11 * count)


def _concat(call: Call, on_vectors: bool = False) -> Cost:
    row = pixel = 0.0
    for i, (width, shift) in enumerate(
        zip(call.params["widths"], call.params["shifts"], strict=True)
    ):
        if shift:
            row, pixel = row + 110, pixel + (9 + 0.8 * width if on_vectors else 20 + 5.5 * width)
        elif not call.params.get("in_place", 0) >> i & 1:
            row += 115 + 25 * ceil_div(width, 32 if on_vectors else 8) * (call.box[1] > 1)
            pixel += width * (0.32 if on_vectors else 2.7 if width % 2 else 1.3)
    return box_cost(40 + 25 * call.params["input_count"], row, pixel, 0)


def _lines(call: Call) -> Cost:
    element = 16 if call.kernel == "dlq_prelu_q16" else 14
    return lambda y, x, c: 110 + c * (y * x * (element + 9) if y * x < 6 else 22 + y * x * element)


def _lines_in_lanes(call: Call) -> Cost:
    element = 1.5 if "straight" in call.params["loop"].name else 2.6
    return lambda y, x, c: 190 + c * (2 + y * x * element)


def _pairs(element: float) -> KernelCost:
    def cost(call: Call) -> Cost:
        is_paired = call.params["a"]["c"] and call.params["b"]["c"]
        if is_paired and (call.box[1] == 1 or call.box[2] % 4 == 0):
            return box_cost(80, 175, 13, element)
        return box_cost(80, 100, 55, 17)

    return cost


def _columns(in_order: float, apart: float) -> KernelCost:
    def cost(call: Call) -> Cost:
        is_plain = call.params["map"]["c"].get("step") == 1
        is_plain &= call.params["columns"]["count"] >= call.box[2]
        return box_cost(60, 40, 100, in_order if is_plain else apart)

    return cost


def _pool_runs(call: Call) -> float:
    """The runs of pixels in a row whose windows have the same taps inside."""
    x = _axes(call)[1]
    return 1 + float(np.sum(x.taps_within(0, x.size) < x.kernel))


def _axes(call: Call) -> list[Axis]:
    window, fields = call.params["window"], ("kernel", "stride", "dilation", "pad")
    return [
        Axis(window[size], outputs, *(window[f"{field}_{axis}"] for field in fields))
        for size, outputs, axis in zip(("height", "width"), call.box, "yx", strict=False)
    ]


def _pool_size(params: Params) -> tuple[int, int]:
    window = params["window"]
    return window["channels"], window["kernel_y"] * window["kernel_x"]


def _real_pool(params: Params) -> float:
    channels, taps = _pool_size(params)
    return 90 + taps * (35 + 13 * channels) + 6 * channels


def _average_pool(params: Params) -> float:
    channels, taps = _pool_size(params)
    if taps > 32:
        return 90 + channels * (25 + 40 * params["window"]["kernel_y"] + 3.3 * taps)
    return 130 + 12 * taps + channels * (14 + 3.3 * taps)


def _max_pool(call: Call) -> Cost:
    channels, taps = _pool_size(call.params)
    passes = ceil_div(max(taps - 1, 1), 4)
    per_run = 90 + 14 * taps + passes * (60 + (5.5 if taps > 4 else 3) * channels)
    return box_cost(
        60, _pool_runs(call) * per_run, passes * channels * (11.5 if taps > 4 else 8.7), 0
    )


def _conv_real(call: Call) -> Cost:
    window, (y, x) = call.params["window"], _axes(call)
    tap_rows, tap_columns = (np.mean(axis.taps_within(0, axis.size)) for axis in (y, x))
    inputs, taps = window["channels"] // call.params["groups"], tap_rows * tap_columns
    per_dot, per_product = (12, 3.0) if call.box[2] >= 4 * call.params["groups"] else (50, 3.55)
    has_clamp = np.isfinite([call.params["low"], call.params["high"]]).any()
    if inputs == window["channels"] and x.dilation == 1:  # a row of taps is one dot product
        runs, per_run = tap_rows, per_dot + per_product * inputs * tap_columns
    elif inputs == 1 and call.box[2] == window["channels"]:
        runs, per_run = taps, 11
    else:
        runs, per_run = taps, per_dot + 8 + per_product * inputs
    return box_cost(60, 40, 90 + 50 * runs, 5 + 12 * has_clamp + runs * per_run)


def _recurrent(call: Call) -> Cost:
    p = call.params
    hidden, units = p["hidden"], len(p["state_weights"].values)
    gate, *others = (_curve(p[role]) for role in ("gate", "candidate", "squash") if role in p)
    per_step = 200 + units * (175 + 3.6 * (p["inputs"] + hidden)) + (units - hidden) * gate
    per_step += hidden * (sum(others) or gate)
    return lambda y, x, c: 60 + y * p["steps"] / call.rows * x * per_step


def _float_copy(listed: float) -> KernelCost:
    return lambda call: box_cost(60, 50, 60, listed if "table" in call.params["map"]["c"] else 3.5)


def _quantize_flat(call: Call) -> Cost:
    """Only whole rows are one run."""
    return lambda y, x, c: 90 + y * (12 * x * c + 90 * (c < call.box[2]))


def _read_real(call: Call) -> Cost:
    is_plain = call.params["columns"]["count"] == 1 and "table" not in call.params["map"]["c"]
    return box_cost(90, 50, 110, 15) if is_plain else box_cost(90, 50, 60, 26)


def _recall(call: Call) -> Cost:
    p = call.params
    is_one_run = p["count"] == 1 or p["step"] * p["width"] == p["length"]
    per_piece = 60 if is_one_run else 110 + 25 * ceil_div(p["length"], 8)
    return box_cost(40 + per_piece * min(p["count"], 1.5) + 1.3 * p["count"] * p["length"], 0, 0, 0)


# A kernel that is missing gets its cost from its operator, with the layout that was chosen for it.
COSTS: Mapping[str, KernelCost] = {
    "dlq_add_plain_q16": _pairs(7.75),
    "dlq_add_q16": _pairs(11.75),
    "dlq_add_wide_q16": _plain(60, 80, 55, 130),
    "dlq_affine_q16": _lines,
    "dlq_affine_lanes_q16": _lines_in_lanes,
    "dlq_average_pool_q16": _by_pixel(50, 110, _average_pool),
    "dlq_concat_q16": _concat,
    "dlq_dequantize": _plain(90, 50, 70, 5.3),
    "dlq_dequantize_flat": _plain(230, 0, 0, 5.3),
    "dlq_dequantize_columns": _columns(10, 28),
    "dlq_gather_q16": _gather,
    "dlq_interpolate_q16": _by_pixel(40, 70, lambda p: 50 + 28 * p["channels"]),
    "dlq_lookup_q16": _plain(130, 0, 19.5, 0),
    "dlq_even_lookup_q16": _plain(130, 0, 13.5, 0),
    "dlq_lookup_lanes_q16": _plain(130, 0, 24, 0),
    "dlq_gate_q16": _plain(130, 0, 24, 0),
    "dlq_max_pool_q16": _max_pool,
    "dlq_multiply_q16": _pairs(9.75),
    "dlq_multiply_wide_q16": _plain(60, 80, 55, 130),
    "dlq_prelu_q16": _lines,
    "dlq_quantize": _plain(60, 90, 120, 13.3),
    "dlq_quantize_flat": _quantize_flat,
    "dlq_quantize_columns": _columns(17, 36),
    "dlq_read_image": _read_image(13.4, 10.5),
    "dlq_sum_q16": _reduce,
    "dlq_sum_lanes_q16": _reduce,
    "dlq_maximum_q16": _reduce,
    "dlq_slopes_q16": _plain(70, 80, 13, 7.75),
    "dlq_softmax_q16": _by_pixel(
        40, 50, lambda p: 150 + p["channels"] * (80 if p["channels"] > 128 else 54)
    ),
    "dlq_softmax_lanes_q16": _by_pixel(90, 50, lambda p: 60 + 45 * p["channels"]),
    "dlq_standardize_q16": _by_pixel(40, 50, lambda p: 330 + 21 * p["channels"]),
    "dlq_keep": _by_pixel(110, 0, lambda p: 1.3 * p["width"]),
    "dlq_recall": _recall,
    "dlq_overlap": _by_pixel(30, 220, lambda p: 1.3 * p["length"]),
    "dlq_read_cells": _plain(70, 40, 50, 38),
    "dlq_write_cells": _plain(70, 40, 50, 30),
    "dlq_affine_real": _affine_real,
    "dlq_average_pool_real": _by_pixel(50, 110, _real_pool),
    "dlq_binary_real": _binary_real,
    "dlq_concat_real": _by_pixel(40, 30, lambda p: 75 * p["input_count"] + 2.5 * p["channels"]),
    "dlq_conv_real": _conv_real,
    "dlq_gather_real": _float_copy(16),
    "dlq_gru_real": _recurrent,
    "dlq_interpolate_real": _by_pixel(40, 70, lambda p: 50 + 28 * p["channels"]),
    "dlq_lstm_real": _recurrent,
    "dlq_rnn_real": _recurrent,
    "dlq_embed": _by_pixel(40, 40, lambda p: 70 + p["row_bytes"] / 2),
    "dlq_matmul_real": lambda call: box_cost(40, 60, 20, 55 + 3.6 * call.params["depth"]),
    "dlq_max_pool_real": _by_pixel(50, 110, _real_pool),
    "dlq_read_real": _read_real,
    "dlq_write_real": _plain(90, 50, 60, 22),
    "dlq_reduce_real": _reduce_real,
    "dlq_scatter_real": _float_copy(12),
    "dlq_softmax_real": _by_pixel(40, 50, lambda p: 120 + 275 * p["channels"]),
    "dlq_standardize_real": _by_pixel(40, 50, lambda p: 400 + 24 * p["channels"]),
    "dlq_unary_real": _by_pixel(40, 45, lambda p: _curve(p["function"])),
}


def _on_vectors(name: str, is_aligned: Callable[[Call], bool], cost: KernelCost) -> KernelCost:
    return lambda call: (cost if is_aligned(call) else COSTS[name])(call)


def _pairs_are_aligned(call: Call) -> bool:
    return call.box[2] % 8 == 0 and bool(call.params["a"]["c"] and call.params["b"]["c"])


def _vector_max_pool(call: Call) -> Cost:
    channels, taps = _pool_size(call.params)
    passes = ceil_div(max(taps - 1, 1), 4)
    return box_cost(
        60, _pool_runs(call) * (90 + 14 * taps + 90 * passes), passes * (13 + 1.2 * channels), 0
    )


def _vector_reduce(call: Call) -> Cost:
    count, is_sum = call.params["count"], call.params["kind"].name == "DLQ_SUM"
    finish = 50 if call.kernel == "dlq_sum_q16" else 3
    return box_cost(60, 40, 110, finish + count * (0.3 if is_sum else 0.44))


def _copies_vectors(call: Call) -> bool:
    along = call.params["map"]["c"]
    if along.get("step") not in (1, 2):
        return False
    return not (along["start"] & -along["step"] | call.box[2] | call.params["copied"]) % 8


def _vector_copy(call: Call) -> Cost:
    return _copy(call, 0.32) if call.params["map"]["c"]["step"] == 1 else box_cost(70, 150, 9, 0.74)


def _vector_average_pool(params: Params) -> float:
    channels, taps = _pool_size(params)
    return _average_pool(params) if taps > 32 else 220 + 12 * taps + channels * (2.6 + 1.4 * taps)


# Like the others, these are in cycles that Chip.c_cost then scales.
VECTOR_COSTS: Mapping[str, KernelCost] = {
    **COSTS,
    **{
        name: _on_vectors(name, _pairs_are_aligned, _plain(70, 200, 8, 1.75))
        for name in ("dlq_add_plain_q16", "dlq_add_q16", "dlq_multiply_q16")
    },
    "dlq_slopes_q16": _on_vectors(
        "dlq_slopes_q16", lambda call: call.box[2] % 8 == 0, _plain(70, 100, 8, 1.35)
    ),
    # The assembly has no stalls, and so gains nothing from the shorter pipeline.
    "dlq_lookup_q16": _plain(130, 0, 19.5 / S3.c_cost, 0),
    "dlq_even_lookup_q16": _plain(130, 0, 13.5 / S3.c_cost, 0),
    "dlq_read_image": _read_image(15, 11.5),
    "dlq_lookup_lanes_q16": _plain(220, 0, 6.1 / S3.c_cost, 0),
    "dlq_gate_q16": _plain(220, 0, 1.9 / S3.c_cost, 0),
    "dlq_interpolate_q16": _on_vectors(
        "dlq_interpolate_q16",
        lambda call: call.params["channels"] % 8 == 0,
        _by_pixel(80, 70, lambda p: 85 + 2.9 * p["channels"]),
    ),
    "dlq_max_pool_q16": _on_vectors(
        "dlq_max_pool_q16", lambda call: _pool_size(call.params)[0] % 8 == 0, _vector_max_pool
    ),
    "dlq_sum_q16": _on_vectors("dlq_sum_q16", lambda call: call.box[2] % 8 == 0, _vector_reduce),
    "dlq_sum_lanes_q16": _vector_reduce,
    "dlq_maximum_q16": _on_vectors(
        "dlq_maximum_q16",
        lambda call: "ARG" not in call.params["kind"].name and call.box[2] % 8 == 0,
        _vector_reduce,
    ),
    "dlq_gather_q16": _on_vectors("dlq_gather_q16", _copies_vectors, _vector_copy),
    "dlq_average_pool_q16": _on_vectors(
        "dlq_average_pool_q16",
        lambda call: _pool_size(call.params)[0] % 8 == 0,
        _by_pixel(50, 110, _vector_average_pool),
    ),
    "dlq_softmax_lanes_q16": _by_pixel(90, 250, lambda p: 75 + 11 * p["channels"]),
    "dlq_concat_q16": _on_vectors(
        "dlq_concat_q16",
        lambda call: not any(width % 8 for width in call.params["widths"]),
        lambda call: _concat(call, on_vectors=True),
    ),
}

# The P4 gathers a table's values by itself, and has no assembly for scalars.
P4_COSTS: Mapping[str, KernelCost] = {
    **VECTOR_COSTS,
    "dlq_read_image": _read_image(5.6, 9.5),
    "dlq_softmax_lanes_q16": _by_pixel(90, 300, lambda p: 60 + 7.5 * p["channels"]),
    "dlq_lookup_lanes_q16": _plain(220, 0, 3.2 / P4.c_cost, 0),
    "dlq_lookup_q16": _plain(130, 0, 24 / P4.c_cost, 0),
    "dlq_even_lookup_q16": _plain(130, 0, 18 / P4.c_cost, 0),
}
