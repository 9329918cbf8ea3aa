"""Each family against numpy, under the sanitizers, with every allocation failing in turn."""

import re
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dlq.matrix3d import Quantized
from dlq.matrix3d.matrices import items_of
from tests.matrix3d import reference
from tests.matrix3d.checking import CHANNELS, Draw, names, q
from tests.matrix3d.reference import MXNET, SAME, SAME_KEEP, VALID, exact, stored
from tests.support.matrix3d_driver import FUNCTIONS

KEEPS = r"ff_conv_3x3$|[fu]f_.*conv_common|uq_conv_common|mobilenet|shufflenet"


def sliding(draw, function, window, channels):
    """An input that the window fits, with its strides and padding."""
    wanted = names(function)
    padding = draw.number(0, 3) if {"padding", "config"} & set(wanted) else VALID
    has_strides = {"stride_x", "config"} & set(wanted)
    x, y = (draw.pick(1, 1, 2, 3, 5) if has_strides else 1 for _ in "xy")
    sizes = [draw.number(taps if padding == VALID else 1, taps + 4) for taps in window]
    image = draw.matrix("in", *sizes, channels)
    return {
        "in": image,
        "stride_x": x,
        "stride_y": y,
        "padding": padding,
        "mode": draw.pick(0, 1, 1),
    }


def strides(a):
    return a["stride_y"], a["stride_x"]


def frees(function, a):
    return a["padding"] in (SAME, MXNET) and not re.search(KEEPS, function)


def layer(draw, check, function):
    wanted, is_depthwise = names(function), "depthwise" in function
    is_dense = bool(re.search("_fc|dot_product", function))
    size = 3 if "3x3" in function else 1 if "1x1" in function or is_dense else None
    window = [size or draw.number(1, 5) for _ in "yx"]
    inputs, outputs = draw.pick(*CHANNELS), draw.pick(*CHANNELS)
    a = sliding(draw, function, window, inputs)
    image, shape = a["in"], items_of(a["in"]).shape
    if "global" in function:
        window = shape[1:3]
    if is_dense:
        inputs = int(np.prod(shape))
        image = reshaped(image, 1, 1, 1, inputs)
    filters = draw.matrix("filter", 1 if is_depthwise else outputs, *window, inputs, exponent=-13)
    a["filter"] = reshaped(filters, 1, outputs, inputs, 1) if is_dense else filters
    sums = reference.convolve(image, filters, strides(a), a["padding"], is_depthwise)
    a |= {"exponent": draw.exponent(-6), "relu": draw.pick(0, 1, 7)}
    if "alpha" in wanted:
        a["alpha"] = draw.matrix("alpha", sums.shape[3], exponent=-15)
    if "bias" in wanted and ("with_bias" in function or draw.pick(0, 1)):
        a["bias"] = draw.matrix("bias", sums.shape[3])
    relu = a["relu"] if "relu" in wanted else function.endswith("_relu")
    odd = draw.pick(0, draw.number(0, 255))
    if "out" not in wanted:
        result = reference.finish(sums, a["exponent"], a.get("bias"), a.get("alpha"), relu)
        return check(function, a, result, frees(function, a), odd)
    out = a["out"] = draw.matrix("out", *sums.shape, exponent=-6)
    if re.search("_op$|ff_fc$|ff_dot", function):
        sums = sums + out
    result = reference.finish(sums, exponent_of(out), a.get("bias"), a.get("alpha"), relu)
    return check(function, a, odd=odd, out=result)


def exponent_of(matrix):
    return getattr(matrix, "exponent", None)


def like(matrix, items):
    return Quantized(items, matrix.exponent) if isinstance(matrix, Quantized) else items


def reshaped(matrix, *shape):
    return like(matrix, items_of(matrix).reshape(shape))


def add_stage(draw, a, name, inputs, outputs):
    """Draws the constants called `name`. Numbered filters share the outputs unevenly."""
    parts = [key for key in draw.types if key.rstrip("1234") == name]
    for number, key in enumerate(parts):
        share = outputs - len(parts) + 1 if number == 0 else 1
        shape = (1, 3, 3) if "depthwise" in name else (share, 1, 1)
        a[key] = draw.matrix(key, *shape, inputs, exponent=-14)
    for key in (f"{name}_{part}" for part in ("bias", "alpha", "scale", "offset")):
        if key in draw.types:
            a[key] = draw.matrix(key, outputs, exponent=-15 if "alpha" in key else -8)
    a[f"{name}_exponent"] = draw.exponent()


def block(draw, check, function):
    inputs, middle, outputs = (draw.pick(4, 5, 8) for _ in range(3))
    a = sliding(draw, function, (3, 3), inputs)
    if "shortcut" in draw.types:
        a["shortcut"] = a["padding"] != VALID and draw.pick(0, 1, 2)
    if a.get("shortcut"):
        outputs, a["stride_x"], a["stride_y"] = inputs, 1, 1
    add_stage(draw, a, "expand", inputs, middle)
    add_stage(draw, a, "depthwise", middle, middle)
    add_stage(draw, a, "project", middle, outputs)
    renamed = {"dilate_exponent": a["expand_exponent"], "compress_exponent": a["project_exponent"]}
    a["config"] = a | renamed
    x = reference.stage(a, "expand", a["in"], a["expand_exponent"], relu=True)
    x = reference.stage(a, "depthwise", x, a["depthwise_exponent"], strides(a), a["padding"], True)
    x = reference.stage(a, "project", x, a["project_exponent"])
    if a.get("shortcut"):
        x = stored(exact(x) + exact(a["in"]), a["project_exponent"])
    consumes = "mobileface" in function and a["padding"] != SAME_KEEP
    check(function, a, x, consumes, draw.pick(0, draw.number(0, 2**15)))


def shufflenet_unit(draw, check, function):
    half, middle = draw.pick(*CHANNELS), draw.pick(*CHANNELS)
    a = sliding(draw, function, (3, 3), 2 * half)
    is_strided, image = function.endswith("s2"), a["in"]
    add_stage(draw, a, "expand", half * (1 + is_strided), middle)
    add_stage(draw, a, "depthwise", middle, middle)
    add_stage(draw, a, "project", middle, half)
    slide, exponent = (
        ((2, 2), a["padding"]) if is_strided else ((1, 1), SAME),
        a["project_exponent"],
    )
    if is_strided:
        add_stage(draw, a, "side_depthwise", 2 * half, 2 * half)
        add_stage(draw, a, "side_project", 2 * half, half)
        a["side_exponent"] = draw.exponent()
        side = reference.stage(a, "side_depthwise", image, a["side_exponent"], *slide)
        side = reference.stage(a, "side_project", side, exponent, relu=True)
    else:
        side, image = (like(image, part) for part in np.split(items_of(image), 2, 3))
    x = reference.stage(a, "expand", image, a["expand_exponent"], relu=True)
    x = reference.stage(a, "depthwise", x, a["depthwise_exponent"], *slide)
    x = reference.stage(a, "project", x, exponent, relu=True)
    check(function, a, stored(reference.interleaved(exact(side), exact(x)), exponent))


def shuffle(draw, check, function):
    h, w, c = draw.number(1, 3), draw.number(1, 4), draw.pick(*CHANNELS)
    if "groups" in draw.types:
        groups = draw.number(1, 4)
        image = draw.matrix("in", h, w, groups * c)
        items = items_of(image).reshape(h, w, groups, c).swapaxes(2, 3).reshape(1, h, w, -1)
        return check(function, {"in": image, "groups": groups}, like(image, items))
    a = {key: draw.matrix(key, h, w, c) for key in "ab" if key in draw.types}
    values = reference.interleaved(*map(exact, a.values())) if a else None
    if not a:
        a["in"] = draw.matrix("in", h, w, 2 * c)
        values = exact(a["in"])
    cut = draw.number(1, 2 * c - 1)
    parts = {"out": values, "out1": values[..., :cut], "out2": values[..., cut:]}
    outs = {key: draw.matrix(key, *parts[key].shape) for key in parts if key in draw.types}
    written = {key: stored(parts[key], exponent_of(out)) for key, out in outs.items()}
    return check(function, a | outs, odd=draw.number(0, 15), **written)


def pooling(draw, check, function):
    window = draw.number(1, 4), draw.number(1, 4)
    a = sliding(draw, function, window, draw.pick(*CHANNELS, 35))
    image = a["in"]
    if "global" in function:
        values = exact(image)
        mean = values.sum((1, 2), keepdims=True) / values[0, ..., 0].size
        return check(function, a, stored(mean, exponent_of(image)))
    a |= {"window_h": window[0], "window_w": window[1], "pooling": draw.pick(0, 1)}
    taps = reference.windows(
        items_of(image).astype(float), window, strides(a), a["padding"], np.nan
    )
    result = (np.nanmean if a["pooling"] else np.nanmax)(taps, (4, 5))
    result = like(image, np.floor(result + 0.5) if draw.is_fixed else result)
    return check(function, a, result, frees(function, a), draw.number(0, 1))


def padding(draw, check, function):
    size = draw.number(1, 5)
    a = sliding(draw, function, (size, size), draw.pick(*CHANNELS)) | {"window": size}
    arguments = items_of(a["in"]), (size, size), strides(a), a["padding"]
    reply = check(function, a, like(a["in"], reference.padded(*arguments)), frees(function, a))
    assert (reply.integer, reply.sizes) == (0, reference.windows(*arguments).shape[1:3])


def copy(draw, check, function):
    h, w, c = draw.number(1, 5), draw.number(1, 5), draw.pick(*CHANNELS)
    if "concat" in function:
        a = {key: draw.matrix(key, h, w, draw.pick(*CHANNELS)) for key in draw.types}
        first = next(iter(a.values()))
        a = {key: like(first, items_of(part)) for key, part in a.items()}
        return check(function, a, reference.joined(list(a.values())))
    a = {"in": draw.matrix("in", h, w, c), "out": draw.matrix("out", h, w, c)}
    a |= {"x": draw.number(0, w - 1), "y": draw.number(0, h - 1)}
    a |= {"w": draw.number(1, w - a["x"]), "h": draw.number(1, h - a["y"])}
    source, items = items_of(a["in"])[0], items_of(a["out"]).copy()
    part = source[a["y"] :, a["x"] :][: a["h"], : a["w"]]
    part = source.transpose(2, 0, 1) if "nchw" in function else part
    items.flat[: part.size] = part.ravel()
    return check(function, a, odd=draw.number(0, 3), out=like(a["out"], items))


def elementwise(draw, check, function):
    shape = draw.number(1, 2), draw.number(1, 3), draw.number(1, 4), draw.pick(*CHANNELS)
    a = {key: draw.matrix(key, *shape) for key in ("m", "a", "b", "in", "out") if key in draw.types}
    per_channel = {"bias": -8, "offset": -8, "scale": -14, "alpha": -15}
    a |= {
        k: draw.matrix(k, shape[3], exponent=e) for k, e in per_channel.items() if k in draw.types
    }
    v = {key: exact(matrix) for key, matrix in a.items()}
    for key in {"slope", "clip"} & set(draw.types):
        a[key] = float(np.float32(draw.random.normal() * draw.pick(0, 0.01, 1, 1, 50, 1e6)))
    number = Fraction if draw.is_fixed else float
    slope, clip, m = number(a.get("slope", 0)), number(a.get("clip", 0)), v.get("m")
    a["exponent"] = draw.exponent()
    values = {
        "add": lambda: v["a"] + v["b"],
        "multiply": lambda: v["a"] * v["b"],
        "init_bias": lambda: np.broadcast_to(v["bias"], shape),
        "shift_exponent": lambda: v["in"],
        "batch_normalize": lambda: m * v["scale"] + v["offset"],
        "relu": lambda: np.maximum(m, 0),
        "relu_clip": lambda: np.clip(m, 0, max(clip, 0)),
        "leaky_relu": lambda: np.where(m < 0, m * slope, np.minimum(m, clip) if clip > 0 else m),
        "p_relu": lambda: np.where(m < 0, m * v["alpha"], m),
        "softmax": lambda: np.exp(m) / np.exp(m).sum(3, keepdims=True),
    }[function.split("_", 2)[2]]()
    if "m" in a:
        low = -32767 if "normalize" in function else -32768
        return check(function, a, m=stored(values, exponent_of(a["m"]), low))
    result = stored(values, a["exponent"])
    return check(function, a, out=result) if "out" in a else check(function, a, result)


def conversion(draw, check, function):
    shape = [draw.number(1, 3) for _ in range(4)]
    if function.endswith("matrixq"):
        draw.is_fixed = True
        m = draw.matrix("m", *shape)
        assert np.array_equal(check(function, {"m": m}).result, m.real())
        return
    scale = draw.number(-140, 100)
    halves = draw.random.integers(-70000, 70000, shape) * draw.pick(0, 1, 1, 1)
    m = np.ldexp(halves, scale - 1).astype(np.float32)
    exponent = scale
    if "exponent" not in draw.types:
        peak = float(np.abs(m).max())
        exponent = next(e for e in range(-200, 200) if peak <= 32767 * 2.0**e) if peak else 0
    items = np.clip(np.rint(np.ldexp(m.astype(float), -exponent)), -32768, 32767)
    check(function, {"m": m, "exponent": exponent}, Quantized(items, exponent))


FAMILIES = {
    layer: r"_conv|_fc|dot_product",
    block: r"mobile",
    shufflenet_unit: r"shufflenet",
    shuffle: r"shuffle$|_c$",
    pooling: r"_pool",
    padding: r"_padding",
    copy: r"concat|slice",
    elementwise: r"3dq?_(add|multiply|init_bias|shift_exponent|batch_n|softmax|(p_|leaky_)?relu)",
    conversion: r"_from_",
}


def test_every_function_has_a_family():
    patterns = [*FAMILIES.values(), r"alloc$|_free$|_checking$"]  # those: test_errors.py
    assert all(sum(bool(re.search(p, name)) for p in patterns) == 1 for name in FUNCTIONS)


def run_family(family, check, examples):
    @settings(max_examples=examples)
    @given(st.data())
    def run(function, data):
        family(Draw(function, data), check, function)

    for function in FUNCTIONS:
        if re.search(FAMILIES[family], function):
            run(function)


@pytest.mark.parametrize("family", FAMILIES)
def test_on_the_host(family, check):
    run_family(family, check, 25)


@pytest.mark.parametrize("family", FAMILIES)
def test_on_the_emulator(family, check, emulator):
    run_family(family, check, 12)
    check.replay()


@pytest.mark.parametrize("kind", ["uq", "qq"])
@pytest.mark.parametrize("channels", [(7, 141), (33, 30)])
def test_filters_that_take_several_blocks(check, emulator, kind, channels):
    """Each block reads the input again. Its sums are short in one shape, and long in the other."""
    function = f"dl_matrix3d{kind}_conv_3x3_with_bias_prelu"
    random, (inputs, outputs) = np.random.default_rng(0), channels

    def values(exponent, *shape):
        return q(random.integers(-32768, 32768, shape), exponent)

    image = values(-8, 1, 9, 5, inputs)
    a = {"in": image.items.astype(np.uint8) if kind == "uq" else image, "exponent": -3}
    a |= {"filter": values(-15, outputs, 3, 3, inputs), "stride_x": 1, "stride_y": 2}
    a |= {"bias": values(-6, outputs), "alpha": values(-15, outputs), "padding": SAME_KEEP}
    sums = reference.convolve(a["in"], a["filter"], strides(a), SAME)
    check(function, a, reference.finish(sums, -3, a["bias"], a["alpha"]))
    check.replay()


@pytest.mark.parametrize("seed", range(24))
def test_prelu_rounds_once_over_many_tiles(check, emulator, seed):
    """Exponents go past those of the fast loops, and sums far past int16."""
    random = np.random.default_rng(seed)

    def values(exponent, *shape):
        return q(random.integers(-32768, 32768, shape), exponent)

    is_depthwise = seed % 2
    height, width, outputs = [(3, 70, 19), (9, 7, 135), (40, 3, 8)][seed % 3]
    inputs = outputs if is_depthwise else int(random.choice([3, 8, 33]))
    exponent = int(random.integers(-14, 3))
    a = {"in": values(-8, 1, height, width, inputs), "exponent": exponent, "padding": SAME_KEEP}
    a |= {"filter": values(-15, 1 if is_depthwise else outputs, 3, 3, inputs)}
    a |= {"stride_x": 1 + seed % 5 // 4, "stride_y": 1, "bias": values(-4 - seed, outputs)}
    a |= {"alpha": values(int(random.choice([0, -1, -12, -15, -16, -17, -30, -31])), outputs)}
    sums = reference.convolve(a["in"], a["filter"], strides(a), SAME, is_depthwise)
    function = f"dl_matrix3dqq_{'depthwise_' * is_depthwise}conv_3x3_with_bias_prelu"
    check(function, a, reference.finish(sums, exponent, a["bias"], a["alpha"]))
    check.replay()
