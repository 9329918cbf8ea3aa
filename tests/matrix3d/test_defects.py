"""The twelve defects of the original library, numbered as in docs/matrix3d.md."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.matrix3d import reference
from tests.matrix3d.checking import Checker, names, q
from tests.matrix3d.reference import MXNET, SAME, SAME_KEEP, VALID

few = settings(max_examples=15)
modes = st.integers(0, 1)
STILL = {"stride_x": 1, "stride_y": 1, "padding": VALID, "mode": 1, "exponent": 0, "relu": 0}


@pytest.fixture(scope="module")
def check(host):
    return Checker(host)


def ramp(function, name, *shape):
    """1, 2, 3 and so on, in the parameter's type."""
    items = np.arange(1, np.prod(shape) + 1).reshape(shape) % 23
    kind = function.split("_")[1].removeprefix("matrix3d")
    if name == "in" and kind.startswith("u"):
        return items.astype(np.uint8)
    return q(items) if "q" in kind else items.astype(np.float32)


def face_block(function, **others):
    """Three stages that each pass a channel on: the depthwise filter is all ones."""
    is_fixed = "qq" in function
    make = q if is_fixed else lambda items: np.array(items, np.float32)
    a = STILL | {"in": ramp(function, "in", 1, 5, 6, 1), "shortcut": 0}
    for name in names(function):
        if name.endswith("exponent"):
            a[name] = 0
        elif name.endswith(("bias", "offset")):
            a[name] = make([0])
        elif name not in a:
            a[name] = make(np.ones((1, 3, 3, 1)) if name == "depthwise" else [1])
    return a | others


@few
@given(st.integers(-12, 3), modes)
def test_1_the_bias_exponent_counts(check, exponent, mode):
    a = {"out": q([0]), "in": q([3]), "filter": q([2]), "bias": q([4096], exponent), "mode": mode}
    check("dl_matrix3dqq_fc_with_bias", a, out=q([min(6 + 2 ** (12 + exponent), 32767)]))


@few
@given(st.integers(2, 32767))
def test_2_overflow_saturates(check, factor):
    big, limits = [20000, -20000], q([32767, -32768])
    a = STILL | {"out": q([0, 0]), "in": q([factor]), "filter": q(big, shape=(2, 1, 1, 1))}
    check("dl_matrix3dqq_conv_1x1", a, out=limits)
    a = {"out": q([0, 0]), "in": q(big, factor % 50 + 1), "exponent": 0}
    check("dl_matrix3dq_shift_exponent", a, out=limits)
    check("dl_matrix3dq_p_relu", {"m": q(big), "alpha": q([factor] * 2)}, m=q([20000, -32768]))
    a = {"m": q(big, -14), "clip": float(factor)}
    check("dl_matrix3dq_relu_clip", a, m=q([20000, 0], -14))


@pytest.mark.parametrize("terms", [3, 511, 512, 513, 1024, 4099])
@pytest.mark.parametrize("mode", [0, 1])
def test_3_long_sums_are_exact(check, terms, mode):
    for pixels in (1, terms // 14 + 2):  # the second is enough to try the fast loops
        a = {"in": q(np.full((pixels, terms), -32768), -15), "mode": mode}
        a |= {
            "filter": q(np.full((3, 1, 1, terms), -32768), -15),
            "out": q(np.zeros((pixels, 3)), -2),
        }
        check("dl_matrix3dqq_conv_1x1", a, out=q(np.full((pixels, 3), 4 * terms), -2))


def test_3_on_the_emulator_in_several_blocks(check, emulator):
    """The first block of filters can be proven to fit 40 bits, and the second cannot."""
    random = np.random.default_rng(0)
    filters = random.integers(-3000, 3000, (20, 3, 3, 64))
    filters[15:] = -32768
    image = q(random.integers(-32768, -32000, (1, 7, 7, 64)), -15)
    a = STILL | {"in": image, "filter": q(filters, -15), "padding": SAME_KEEP, "exponent": -5}
    sums = reference.convolve(image, a["filter"], padding=SAME)
    check.checked.clear()
    check("dl_matrix3dqq_conv_3x3", a, reference.stored(sums, -5))
    check.replay()


@few
@given(st.integers(1, 10), st.integers(-100, -31), modes)
def test_4_any_exponents_work(check, up, far, mode):
    a = {"out": q([0], -up), "in": q([3]), "filter": q([5]), "mode": mode}
    check("dl_matrix3dqq_fc", a, out=q([15 << up], -up))
    for exponent in (up, far):
        real = np.ldexp(np.float32([7, -9]), exponent)
        check(
            "dl_matrixq_from_matrix3d_qmf", {"m": real, "exponent": exponent}, q([7, -9], exponent)
        )
        reply = check("dl_matrix3d_from_matrixq", {"m": q([7, -9], exponent)})
        assert np.array_equal(reply.result.ravel(), real)
    a = {"m": q([9, -8], up), "clip": 5.0 * 2**up, "slope": 0.5, "alpha": q([1, 1], up)}
    check("dl_matrix3dq_relu_clip", a, m=q([5, 0], up))
    check("dl_matrix3dq_leaky_relu", a, m=q([5, -4], up))
    check("dl_matrix3dq_p_relu", a, m=q([9, -8 << up], up))


@few
@given(st.integers(1, 3), st.integers(1, 3), st.integers(1, 3), modes)
def test_5_conv_common_sums_its_whole_window(check, height, width, channels, mode):
    ones = q(np.ones((1, height, width, channels)))
    a = STILL | {"in": ones, "filter": ones, "mode": mode}
    check("dl_matrix3dqq_conv_common", a, q([height * width * channels]))


@few
@given(st.sampled_from([SAME, MXNET]), st.integers(1, 2))
def test_6_padded_float_depthwise_reads_its_own_input(check, padding, stride):
    a = face_block("dl_matrix3d_mobilefaceblock", padding=padding, stride_x=stride)
    sums = reference.convolve(a["in"], a["depthwise"], (1, stride), padding, True)
    check("dl_matrix3dff_depthwise_conv_3x3", a | {"filter": a["depthwise"]}, sums, frees=True)
    check("dl_matrix3d_mobilefaceblock", a, sums, frees=True)


@pytest.mark.parametrize("function", ["dl_matrix3d_pooling", "dl_matrix3dq_pooling"])
def test_7_keeping_the_input_does_not_change_a_mean(check, function):
    a = STILL | {"in": ramp(function, "in", 1, 3, 3, 1), "window_w": 3, "window_h": 3, "pooling": 1}
    freed = check(function, a | {"padding": SAME}, frees=True).result
    check(function, a | {"padding": SAME_KEEP}, freed)
    assert getattr(freed, "items", freed).flat[0] == (1 + 2 + 4 + 5) / 4


@pytest.mark.parametrize(
    "function",
    [
        "qq_conv_common",
        "ff_depthwise_conv_3x3",
        "_mobilefaceblock",
        "qq_mobilefaceblock",
        "ff_conv_common",
    ],
)
def test_7_and_9_the_input_is_kept_and_nothing_leaks(check, function):
    """The driver fails any call that leaves a block behind."""
    function = "dl_matrix3d" + function
    a = face_block(function, padding=SAME_KEEP, filter=ramp(function, "filter", 1, 3, 3, 1))
    assert check(function, a).after[0] is not None


@pytest.mark.parametrize(
    "function",
    [
        "ff_conv_3x3",
        "ff_conv_common",
        "uf_conv_common",
        "qq_conv_common",
        "uq_conv_common",
        "ff_depthwise_conv_common",
        "uq_depthwise_conv_3x3",
        "_pooling",
        "q_pooling",
    ],
)
def test_8_mxnet_puts_the_odd_zero_first(check, function):
    function = "dl_matrix3d" + function
    a = STILL | {"stride_x": 2, "stride_y": 2, "window_w": 3, "window_h": 3, "pooling": 0}
    a |= {"in": ramp(function, "in", 1, 4, 4, 1), "filter": ramp(function, "filter", 1, 3, 3, 1)}
    corner = check.call(function, a | {"padding": MXNET})[1].result
    expected = 6 if "pool" in function else 1 * 5 + 2 * 6 + 5 * 8 + 6 * 9
    assert getattr(corner, "items", corner).flat[0] == expected


@few
@given(st.integers(2, 3))
def test_10_each_stride_counts(check, stride_y):
    function = "dl_matrix3dqq_mobilefaceblock"
    a = face_block(function, stride_y=stride_y)
    sums = reference.convolve(a["in"], a["depthwise"], (stride_y, 1))
    check(function, a, reference.stored(sums, 0), frees=True)


@few
@given(st.integers(1, 99), st.integers(-3, 3))
def test_11_a_slope_keeps_its_precision(check, percent, exponent):
    a = {"m": q([-10000], exponent), "slope": percent / 100, "clip": 0.0}
    check("dl_matrix3dq_leaky_relu", a, m=q([-100 * percent], exponent))


@few
@given(st.integers(-(10**6), 10**6))
def test_12_softmax_takes_large_values(check, offset):
    weights = np.exp([0.0, 1.0, -700.0])
    m = np.float32([0, 1, -700]) + offset
    check("dl_matrix3d_softmax", {"m": m}, m=weights / weights.sum())
