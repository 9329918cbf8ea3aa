"""The table of C kernels: what each costs in the ESP32's modelled cycles, and its size.

Sizes are rounded from Xtensa GCC 14 at -O2.
"""

from collections.abc import Callable, Mapping
from dataclasses import replace

import numpy as np

from dlq.chips.pie import C_COST
from dlq.core.call import Call, Cost, Params
from dlq.core.chip import Code, Kernel
from dlq.core.fixed import ceil_div
from dlq.core.window import Axis

RUNTIME_CODE = Code(1200, 3100, idle=1200)
SHIFTED_CODE = Code(idle=450)  # for each kernel that stands in where tensors have offsets
CURVE_CODE = Code(flash=900)
# One entry of dlq_step, dlq_layer and dlq_operand.
STEP_BYTES, LAYER_BYTES, OPERAND_BYTES = 8, 44, 20

_HOT, _COLD = Code(iram=450), Code(flash=600)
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


def _plain(call: float, row: float, pixel: float, element: float) -> Callable[[Call], Cost]:
    return lambda _: box_cost(call, row, pixel, element)


def _by_pixel(call: float, row: float, pixel: Callable[[Params], float]) -> Callable[[Call], Cost]:
    return lambda lowered: box_cost(call, row, pixel(lowered.params), 0)


def _affine_real(call: Call) -> Cost:
    return lambda y, x, c: 50 + y * (45 + c * (22 + x * 16))


def _curve(function: Params) -> int:
    name = function["curve"].name.removeprefix("dlq_curve_")
    return _CURVE_CYCLES.get(name, _OTHER_CURVE_CYCLES)


def _binary_real(call: Call) -> Cost:
    cycles = {"DLQ_DIV": 78, "DLQ_POW": 670, "DLQ_ADD": 24}
    return box_cost(70, 80, 30, cycles.get(call.params["kind"].name, 31))


def _read_image(call: Call) -> Cost:
    return box_cost(150, 160, 13.2, 0) if call.box[2] == 3 else box_cost(150, 80, 9, 0)


def _copy(call: Call, per_element: float) -> Cost:
    if "table" in call.params["map"]["x"] or call.box[1] == 1:
        return box_cost(70, 60, 75, per_element)
    passes = ceil_div(call.box[2], 8 if per_element > 1 else 32) + 2 * (
        call.params["copied"] < call.box[2]
    )
    return box_cost(70, 130 + 30 * passes, 0, per_element)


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


def _concat(call: Call, per_copied: float = 1.3) -> Cost:
    row = pixel = 0.0
    for width, shift in zip(call.params["widths"], call.params["shifts"], strict=True):
        passes = ceil_div(width, 8 if per_copied > 1 else 32) * (call.box[1] > 1)
        row += 50 if shift else 100 + 25 * passes
        pixel += 20 + 5.5 * width if shift else width * (2.7 if width % 2 else per_copied)
    return box_cost(40, 30 + row, pixel, 0)


def _lines(call: Call) -> Cost:
    element = 16 if call.kernel == "dlq_prelu_q16" else 14
    return lambda y, x, c: 110 + c * (y * x * (element + 9) if y * x < 6 else 22 + y * x * element)


def _lines_in_lanes(call: Call) -> Cost:
    element = 1.5 if "straight" in call.params["loop"].name else 2.6
    return lambda y, x, c: 190 + c * (2 + y * x * element)


def _pairs(element: float) -> Callable[[Call], Cost]:
    def cost(call: Call) -> Cost:
        is_paired = call.params["a"]["c"] and call.params["b"]["c"]
        if is_paired and (call.box[1] == 1 or call.box[2] % 4 == 0):
            return box_cost(80, 175, 13, element)
        return box_cost(80, 100, 55, 17)

    return cost


def _columns(in_order: float, apart: float) -> Callable[[Call], Cost]:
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
    per_run = 90 + 14 * taps + passes * (60 + 5.5 * channels)
    return box_cost(
        60, _pool_runs(call) * per_run, passes * channels * (11.5 if taps > 4 else 9.3), 0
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


def _float_copy(listed: float) -> Callable[[Call], Cost]:
    return lambda call: box_cost(60, 50, 60, listed if "table" in call.params["map"]["c"] else 3.5)


def _read_real(call: Call) -> Cost:
    is_plain = call.params["columns"]["count"] == 1 and "table" not in call.params["map"]["c"]
    return box_cost(90, 50, 110, 15) if is_plain else box_cost(90, 50, 60, 26)


def _recall(call: Call) -> Cost:
    p = call.params
    is_one_run = p["count"] == 1 or p["step"] * p["width"] == p["length"]
    per_piece = 60 if is_one_run else 110 + 25 * ceil_div(p["length"], 8)
    return box_cost(40 + per_piece * min(p["count"], 1.5) + 1.3 * p["count"] * p["length"], 0, 0, 0)


def _by_its_operator(call: Call) -> Cost:
    """The cost of such a kernel follows from the layout that was chosen for it."""
    raise AssertionError(f"{call.kernel} was lowered without a cost")


KERNELS: Mapping[str, Kernel] = {
    "dlq_add_plain_q16": Kernel(_pairs(7.75), Code(900), "dlq_add_shifted"),
    "dlq_add_q16": Kernel(_pairs(11.75), Code(900), "dlq_add_shifted"),
    "dlq_add_wide_q16": Kernel(_plain(60, 80, 55, 130), _HOT, "dlq_add_shifted"),
    "dlq_affine_q16": Kernel(_lines, _HOT, "dlq_affine_shifted"),
    "dlq_affine_lanes_q16": Kernel(_lines_in_lanes, _HOT, "dlq_affine_lanes_shifted"),
    "dlq_average_pool_q16": Kernel(_by_pixel(50, 110, _average_pool), Code(900)),
    "dlq_concat_q16": Kernel(_concat, Code(900), "dlq_concat_shifted"),
    "dlq_conv_bytes_q16": Kernel(_by_its_operator, Code(300), "dlq_conv_bytes_shifted"),
    "dlq_conv_q16": Kernel(_by_its_operator, Code(1300), "dlq_conv_shifted"),
    "dlq_conv_rows_q16": Kernel(_by_its_operator, Code(900), "dlq_conv_shifted"),
    "dlq_dense_bytes_q16": Kernel(_by_its_operator, Code(700), "dlq_dense_bytes_shifted"),
    "dlq_dense_q16": Kernel(_by_its_operator, Code(150), "dlq_dense_shifted"),
    "dlq_depthwise_3x3_q16": Kernel(_by_its_operator, Code(600, 1500), "dlq_depthwise_shifted"),
    "dlq_depthwise_lanes_q16": Kernel(_by_its_operator, Code(1800), "dlq_depthwise_lanes_shifted"),
    "dlq_depthwise_q16": Kernel(_by_its_operator, Code(600, 1500), "dlq_depthwise_shifted"),
    "dlq_dequantize": Kernel(_plain(90, 50, 70, 5.3), _HOT, "dlq_dequantize_shifted"),
    "dlq_dequantize_flat": Kernel(_plain(70, 0, 0, 5.3), Code(250), "dlq_dequantize_flat_shifted"),
    "dlq_dequantize_columns": Kernel(_columns(10, 28), _HOT, "dlq_dequantize_columns_shifted"),
    "dlq_gather_q16": Kernel(_gather, Code(1200), "dlq_gather_shifted"),
    "dlq_interpolate_q16": Kernel(_by_pixel(40, 70, lambda p: 50 + 28 * p["channels"]), _HOT),
    "dlq_lookup_q16": Kernel(_plain(130, 0, 19.5, 0), Code(550), "dlq_lookup_shifted"),
    "dlq_even_lookup_q16": Kernel(_plain(130, 0, 13.5, 0), Code(450), "dlq_lookup_shifted"),
    "dlq_matmul_q16": Kernel(_by_its_operator, Code(700), "dlq_matmul_shifted"),
    "dlq_max_pool_q16": Kernel(_max_pool, Code(1200)),
    "dlq_multiply_q16": Kernel(_pairs(9.75), Code(900), "dlq_multiply_shifted"),
    "dlq_multiply_wide_q16": Kernel(_plain(60, 80, 55, 130), _HOT, "dlq_multiply_shifted"),
    "dlq_patches_q16": Kernel(_by_its_operator, Code(600), "dlq_patches_shifted"),
    "dlq_picture_q16": Kernel(_by_its_operator, Code(flash=1500), "dlq_picture_shifted"),
    "dlq_planes_q16": Kernel(_by_its_operator, Code(1700), "dlq_planes_shifted"),
    "dlq_pointwise_q16": Kernel(_by_its_operator, Code(300), "dlq_conv_shifted"),
    "dlq_prelu_q16": Kernel(_lines, _HOT, "dlq_affine_shifted"),
    "dlq_quantize": Kernel(
        _plain(60, 90, 120, 13.3), Code(flash=850), "dlq_quantize_shifted", "dlq_measure_input"
    ),
    "dlq_quantize_flat": Kernel(
        _plain(90, 0, 0, 12), Code(350), "dlq_quantize_flat_shifted", "dlq_measure_flat"
    ),
    "dlq_quantize_columns": Kernel(
        _columns(17, 36), _HOT, "dlq_quantize_columns_shifted", "dlq_measure_columns"
    ),
    "dlq_read_image": Kernel(_read_image, Code(1700, 700, idle=2300)),
    "dlq_sum_q16": Kernel(_reduce, Code(100, 1000), "dlq_sum_shifted"),
    "dlq_maximum_q16": Kernel(_reduce, Code(0, 700)),
    "dlq_slopes_q16": Kernel(_plain(70, 80, 13, 7.75), Code(400)),
    "dlq_softmax_q16": Kernel(
        _by_pixel(40, 50, lambda p: 150 + p["channels"] * (80 if p["channels"] > 128 else 54)),
        _HOT,
        "dlq_softmax_shifted",
    ),
    "dlq_standardize_q16": Kernel(
        _by_pixel(40, 50, lambda p: 330 + 21 * p["channels"]), Code(700), "dlq_standardize_shifted"
    ),
    "dlq_fir_q16": Kernel(_by_its_operator, _HOT, "dlq_fir_shifted"),
    "dlq_keep": Kernel(_by_pixel(50, 0, lambda p: 1.3 * p["width"]), _HOT, "dlq_keep_shifted"),
    "dlq_recall": Kernel(_recall, _HOT, "dlq_recall_shifted", "dlq_measure_ring"),
    "dlq_overlap": Kernel(_by_pixel(30, 220, lambda p: 1.3 * p["length"]), _HOT),
    "dlq_lstm_q16": Kernel(_by_its_operator, Code(1300, 1030), "dlq_recurrence_shifted"),
    "dlq_gru_q16": Kernel(_by_its_operator, Code(1800, 1030), "dlq_recurrence_shifted"),
    "dlq_rnn_q16": Kernel(_by_its_operator, Code(700, 1030), "dlq_recurrence_shifted"),
    "dlq_read_cells": Kernel(_plain(70, 40, 50, 38), _HOT),
    "dlq_write_cells": Kernel(_plain(70, 40, 50, 30), _HOT),
    "dlq_affine_real": Kernel(_affine_real, _COLD),
    "dlq_average_pool_real": Kernel(_by_pixel(50, 110, _real_pool), _COLD),
    "dlq_binary_real": Kernel(_binary_real, _COLD),
    "dlq_concat_real": Kernel(
        _by_pixel(40, 30, lambda p: 75 * p["input_count"] + 2.5 * p["channels"]), _COLD
    ),
    "dlq_conv_real": Kernel(_conv_real, Code(1000)),
    "dlq_conv_two_words": Kernel(_by_its_operator, Code(flash=1400)),
    "dlq_gather_real": Kernel(_float_copy(16), _COLD),
    "dlq_gru_real": Kernel(_recurrent, _COLD),
    "dlq_interpolate_real": Kernel(_by_pixel(40, 70, lambda p: 50 + 28 * p["channels"]), _COLD),
    "dlq_lstm_real": Kernel(_recurrent, _COLD),
    "dlq_rnn_real": Kernel(_recurrent, _COLD),
    "dlq_embed": Kernel(_by_pixel(40, 40, lambda p: 70 + p["row_bytes"] / 2), _COLD),
    "dlq_matmul_real": Kernel(
        lambda call: box_cost(40, 60, 20, 55 + 3.6 * call.params["depth"]), _COLD
    ),
    "dlq_max_pool_real": Kernel(_by_pixel(50, 110, _real_pool), _COLD),
    "dlq_read_real": Kernel(_read_real, _COLD),
    "dlq_write_real": Kernel(_plain(90, 50, 60, 22), _COLD),
    "dlq_reduce_real": Kernel(_reduce_real, _COLD),
    "dlq_scatter_real": Kernel(_float_copy(12), _COLD),
    "dlq_softmax_real": Kernel(_by_pixel(40, 50, lambda p: 120 + 275 * p["channels"]), _COLD),
    "dlq_standardize_real": Kernel(_by_pixel(40, 50, lambda p: 400 + 24 * p["channels"]), _COLD),
    "dlq_unary_real": Kernel(_by_pixel(40, 45, lambda p: _curve(p["function"])), _COLD),
}


def _on_vectors(
    name: str, is_aligned: Callable[[Call], bool], cost: Callable[[Call], Cost]
) -> Kernel:
    plain = KERNELS[name]
    code = Code(plain.code.iram + 350, plain.code.flash)
    return replace(
        plain, cost=lambda call: (cost if is_aligned(call) else plain.cost)(call), code=code
    )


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
    finish = 50 if is_sum and not call.params["fits_lanes"] else 3
    return box_cost(60, 40, 110, finish + count * (0.3 if is_sum else 0.44))


def _copies_vectors(call: Call) -> bool:
    along = call.params["map"]["c"]
    return along.get("step") == 1 and not (along["start"] | call.box[2] | call.params["copied"]) % 8


# Like the others, these are in cycles that Chip.c_cost then scales.
VECTOR_KERNELS: Mapping[str, Kernel] = {
    **KERNELS,
    **{
        name: _on_vectors(name, _pairs_are_aligned, _plain(70, 200, 8, 1.75))
        for name in ("dlq_add_plain_q16", "dlq_add_q16", "dlq_multiply_q16")
    },
    "dlq_slopes_q16": _on_vectors(
        "dlq_slopes_q16", lambda call: call.box[2] % 8 == 0, _plain(70, 100, 8, 1.35)
    ),
    # The assembly has no stalls, and so gains nothing from the shorter pipeline.
    "dlq_lookup_q16": replace(KERNELS["dlq_lookup_q16"], cost=_plain(130, 0, 19.5 / C_COST, 0)),
    "dlq_even_lookup_q16": replace(
        KERNELS["dlq_even_lookup_q16"], cost=_plain(130, 0, 13.5 / C_COST, 0)
    ),
    "dlq_max_pool_q16": _on_vectors(
        "dlq_max_pool_q16", lambda call: _pool_size(call.params)[0] % 8 == 0, _vector_max_pool
    ),
    "dlq_sum_q16": _on_vectors("dlq_sum_q16", lambda call: call.box[2] % 8 == 0, _vector_reduce),
    "dlq_maximum_q16": _on_vectors(
        "dlq_maximum_q16",
        lambda call: "ARG" not in call.params["kind"].name and call.box[2] % 8 == 0,
        _vector_reduce,
    ),
    "dlq_gather_q16": _on_vectors(
        "dlq_gather_q16", _copies_vectors, lambda call: _copy(call, 0.32)
    ),
    "dlq_concat_q16": _on_vectors(
        "dlq_concat_q16",
        lambda call: not any(width % 8 for width in call.params["widths"]),
        lambda call: _concat(call, 0.32),
    ),
}

# The inner loops that parameters name, by a part of their names.
LOOP_CODE = {
    "dlq_dots_wide": Code(1100),
    "dlq_dots_shortcut_wide": Code(700),
    "dlq_dots_sloped_wide": Code(680),
    "dlq_dots_long": Code(200),
    "dlq_dots_": Code(400),
    "wards_": Code(330),
    "dlq_stage_": Code(300),
    "dlq_taps_": Code(580),
    "dlq_blocks_": Code(420),
    "dlq_windows_": Code(550),
    "dlq_patches_": Code(330),
    "dlq_widen_": Code(200),
}
