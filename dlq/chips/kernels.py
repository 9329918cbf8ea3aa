"""The table of C kernels: what each costs in the ESP32's modelled cycles, and its size.

Sizes are rounded from Xtensa GCC 14 at -O2. A kernel that is not listed gets a rough guess.
"""

from collections import defaultdict
from collections.abc import Callable, Mapping

import numpy as np

from dlq.core.call import Call, Cost, Params
from dlq.core.chip import Code, Kernel
from dlq.core.fixed import ceil_div
from dlq.core.window import Axis

RUNTIME_CODE = Code(1000, 1500)
CURVE_CODE = Code(flash=900)
# One entry of dlq_step, dlq_layer and dlq_operand.
STEP_BYTES, LAYER_BYTES, OPERAND_BYTES = 8, 44, 24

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
    "abs": 30,
    "leaky_relu": 35,
    "log": 255,
    "sqrt": 92,
    "square": 28,
    "power": 670,
}
_OTHER_CURVE_CYCLES = 200


def box_cost(call: float, row: float, pixel: float, element: float) -> Cost:
    return lambda y, x, c: call + y * (row + x * (pixel + c * element))


def _plain(call: float, row: float, pixel: float, element: float) -> Callable[[Call], Cost]:
    return lambda _: box_cost(call, row, pixel, element)


def _by_pixel(call: float, row: float, pixel: Callable[[Params], float]) -> Callable[[Call], Cost]:
    return lambda lowered: box_cost(call, row, pixel(lowered.params), 0)


def _affine(element: float) -> Callable[[Call], Cost]:
    return lambda _: lambda y, x, c: 50 + y * (45 + c * (22 + x * element))


def _curve(function: Params) -> int:
    name = function["curve"].name.removeprefix("dlq_curve_")
    return _CURVE_CYCLES.get(name, _OTHER_CURVE_CYCLES)


def _binary_real(call: Call) -> Cost:
    cycles = {"DLQ_DIV": 78, "DLQ_POW": 670, "DLQ_ADD": 24}
    return box_cost(70, 80, 30, cycles.get(call.params["kind"].name, 31))


def _read_image(call: Call) -> Cost:
    return box_cost(150, 135, 16, 0) if call.box[2] == 3 else box_cost(150, 80, 9, 0)


def _gather(call: Call) -> Cost:
    along = call.params["map"]["c"]
    if "table" in along:
        return box_cost(60, 50, 40, 12)
    return box_cost(60, 50, 85, 1.2) if along["step"] == 1 else box_cost(60, 50, 45, 9)


def _reduce(call: Call) -> Cost:
    count, is_sum = call.params["count"], call.params["kind"].name == "DLQ_SUM"
    return box_cost(60, 20, 50, 130 + 4 * count if is_sum else 25 + 11 * count)


def _concat(call: Call) -> Cost:
    count = call.params["input_count"]
    return box_cost(40, 30 + 45 * count, 14 * count + 8 * call.params["channels"], 0)


def _pool_size(params: Params) -> tuple[int, int]:
    window = params["window"]
    return window["channels"], window["kernel_y"] * window["kernel_x"]


def _real_pool(params: Params) -> float:
    channels, taps = _pool_size(params)
    return 90 + taps * (35 + 13 * channels) + 6 * channels


def _average_pool(params: Params) -> float:
    channels, taps = _pool_size(params)
    return 90 + ceil_div(channels, 32) * (130 + 25 * taps) + channels * (18 + 8 * taps)


def _max_pool(params: Params) -> float:
    (channels, taps), window = _pool_size(params), params["window"]
    if [window[key] for key in ("kernel_y", "kernel_x", "dilation_x", "pad_x")] == [2, 2, 1, 0]:
        return 58 + 11 * channels
    return 140 + 25 * taps + ceil_div(max(taps - 1, 1), 3) * (25 + 11 * channels)


def _conv_real(call: Call) -> Cost:
    window, fields = call.params["window"], ("kernel", "stride", "dilation", "pad")
    y, x = (
        Axis(window[size], outputs, *(window[f"{field}_{axis}"] for field in fields))
        for size, outputs, axis in zip(("height", "width"), call.box, "yx", strict=False)
    )
    tap_rows, tap_columns = (np.mean(axis.taps_within(0, axis.size)) for axis in (y, x))
    inputs, taps = window["channels"] // call.params["groups"], tap_rows * tap_columns
    if inputs == window["channels"] and x.dilation == 1:  # a row of taps is one dot product
        runs, per_run = tap_rows, 50 + 3.55 * inputs * tap_columns
    elif inputs == 1 and call.box[2] == window["channels"]:
        runs, per_run = taps, 11
    else:
        runs, per_run = taps, 70 + 3.55 * inputs
    return box_cost(60, 40, 90 + 50 * runs, 17 + runs * per_run)


def _recurrent(call: Call) -> Cost:
    p = call.params
    hidden, units = p["hidden"], len(p["input_weights"].values)
    gate, *others = (_curve(p[role]) for role in ("gate", "candidate", "squash") if role in p)
    per_step = 200 + units * (175 + 3.6 * (p["inputs"] + hidden)) + (units - hidden) * gate
    per_step += hidden * sum(others)
    return lambda y, x, c: 60 + y * p["steps"] / call.rows * x * per_step


def _unlisted(call: Call) -> Cost:
    elements = call.rows * call.box[1] * call.box[2]
    return box_cost(60, 50, 30, (30 * call.rows * call.row_size + 2 * call.macs) / elements)


KERNELS: Mapping[str, Kernel] = defaultdict(
    lambda: Kernel(_unlisted, _COLD),
    {
        "dlq_add_q16": Kernel(_plain(60, 80, 55, 13), _HOT),
        "dlq_add_wide_q16": Kernel(_plain(60, 80, 55, 130), _HOT),
        "dlq_affine_q16": Kernel(_affine(13), _HOT),
        "dlq_average_pool_q16": Kernel(_by_pixel(50, 110, _average_pool), Code(700)),
        "dlq_concat_q16": Kernel(_concat, _HOT),
        "dlq_conv_q16": Kernel(_unlisted, Code(1600)),
        "dlq_depthwise_q16": Kernel(_unlisted, Code(600)),
        "dlq_dequantize": Kernel(_plain(90, 50, 70, 5.3), _HOT),
        "dlq_dequantize_columns": Kernel(_plain(50, 40, 50, 22), _HOT),
        "dlq_gather_q16": Kernel(_gather, _HOT),
        "dlq_interpolate_q16": Kernel(_by_pixel(40, 70, lambda p: 50 + 28 * p["channels"]), _HOT),
        "dlq_lookup_q16": Kernel(_plain(40, 45, 32, 0), _HOT),
        "dlq_max_pool_q16": Kernel(_by_pixel(50, 110, _max_pool), Code(1100)),
        "dlq_multiply_q16": Kernel(_plain(60, 80, 55, 16), _HOT),
        "dlq_multiply_wide_q16": Kernel(_plain(60, 80, 55, 130), _HOT),
        "dlq_quantize": Kernel(_plain(60, 90, 120, 13.3), Code(700, 150)),
        "dlq_quantize_columns": Kernel(_plain(50, 40, 50, 28), _HOT),
        "dlq_read_image": Kernel(_read_image, Code(2600)),
        "dlq_reduce_q16": Kernel(_reduce, _HOT),
        "dlq_softmax_q16": Kernel(_by_pixel(40, 50, lambda p: 80 + 85 * p["channels"]), _COLD),
        "dlq_affine_real": Kernel(_affine(16), _COLD),
        "dlq_average_pool_real": Kernel(_by_pixel(50, 110, _real_pool), _COLD),
        "dlq_binary_real": Kernel(_binary_real, _COLD),
        "dlq_concat_real": Kernel(
            _by_pixel(40, 30, lambda p: 75 * p["input_count"] + 2.5 * p["channels"]), _COLD
        ),
        "dlq_conv_real": Kernel(_conv_real, Code(1000)),
        "dlq_gather_real": Kernel(_plain(60, 50, 50, 16), _COLD),
        "dlq_gru_real": Kernel(_recurrent, _COLD),
        "dlq_interpolate_real": Kernel(_by_pixel(40, 70, lambda p: 50 + 28 * p["channels"]), _COLD),
        "dlq_lstm_real": Kernel(_recurrent, _COLD),
        "dlq_matmul_real": Kernel(
            lambda call: box_cost(40, 60, 20, 55 + 3.6 * call.params["depth"]), _COLD
        ),
        "dlq_max_pool_real": Kernel(_by_pixel(50, 110, _real_pool), _COLD),
        "dlq_read_real": Kernel(_plain(90, 50, 60, 30), _COLD),
        "dlq_write_real": Kernel(_plain(90, 50, 60, 22), _COLD),
        "dlq_reduce_real": Kernel(_reduce, _COLD),
        "dlq_scatter_real": Kernel(_plain(60, 50, 25, 12), _COLD),
        "dlq_softmax_real": Kernel(_by_pixel(40, 50, lambda p: 120 + 275 * p["channels"]), _COLD),
        "dlq_standardize_real": Kernel(
            _by_pixel(40, 50, lambda p: 400 + 24 * p["channels"]), _COLD
        ),
        "dlq_unary_real": Kernel(_by_pixel(40, 45, lambda p: _curve(p["function"])), _COLD),
    },
)

# The inner loops that parameters name.
LOOP_CODE = {
    "DLQ_DOTS_PACKED": Code(400),
    "DLQ_DOTS_NARROW": Code(400),
    "DLQ_DOTS_WIDE": Code(1100),
    "DLQ_DOTS_LONG": Code(200),
    "DLQ_TAPS_NARROW": Code(450),
    "DLQ_TAPS_WIDE": Code(500),
}
