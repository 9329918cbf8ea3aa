"""Arithmetic at its edges."""

import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import dlq
from dlq.core.fixed import fits, round_shift, to_fixed
from dlq.core.graph import Tensor
from dlq.core.weights import quantize_weights
from dlq.ops.curve import Function
from dlq.ops.lookup import Lookup
from tests.support import Net, cli, cli_json, run_on_emulator, run_on_host


def dense_model(tmp_path, weights, bias, data, relu=False, **options):
    net = Net()
    y = net.Add(net.MatMul(net.input(1, len(weights)), np.float64(weights)), np.float64(bias))
    return dlq.quantize(
        net.save(tmp_path, net.Relu(y) if relu else y), calibrate=np.float32(data), **options
    )


def only_output(model, data, on="host"):
    (values,) = model.run(np.float32(data), on).values()
    return values


def output_step(model):
    graph = model.bundle.graph
    return 2.0 ** graph.tensors[graph.nodes[-1].inputs[0]].exponent


@pytest.mark.parametrize("terms", [511, 512, 513, 1024, 70_000])
@pytest.mark.parametrize("value", [0.999, -1.0])
def test_long_sums_do_not_wrap(emulator, tmp_path, terms, value):
    data = np.full((8, terms), value)
    model = dense_model(tmp_path, np.full((terms, 1), value), [0], data, min_snr=70)
    for engine in ("python", "host", "emulator")[: 3 if terms < 2000 else 2]:
        assert only_output(model, data[0], engine) == pytest.approx(terms * value**2, rel=2e-4)


EXACT_SUMS = r"""
#include <stdio.h>
#include "dlq_model.h"
#include "dlq_arch.h"
#include "esp-dl/q16/dlq_fixed.h"
static int16_t even[1100] DLQ_WORD_ALIGNED, odd[1100] DLQ_WORD_ALIGNED;
int main(void)
{
    for (int i = 0; i < 1100; i++) even[i] = odd[i] = -32768;
    for (int n = 508; n <= 1024; n += n < 516 ? 4 : 508)
        printf("%lld %lld\n", (long long)DLQ_DOT(even, odd + 1, n),
               (long long)dlq_dot_c(even, odd, n + 1));
    const int shifts[] = {0, 1, 30, 31, 32};
    for (int s = 0; s < 5; s++)
        for (int v = -3; v <= 3; v += 2)
            printf("%d\n", (int)(s < 3 ? dlq_round_shift(v, shifts[s])
                                       : dlq_round_shift_wide(v, shifts[s])));
    return 0;
}
"""


def test_exact_sums_and_the_rounding_rule_in_c(emulator, digits, tmp_path):
    sums = [n << 30 for length in (508, 512, 516, 1024) for n in (length, length + 1)]
    rounded = [-3, -1, 1, 3, -1, 0, 1, 2, *[0] * 12]
    values = np.array([-3, -1, 1, 3])
    assert [v for shift in (0, 1, 30, 31, 32) for v in round_shift(values, shift)] == rounded
    on_host = run_on_host(EXACT_SUMS, digits.folder, tmp_path)
    assert list(map(int, on_host.split())) == sums + rounded
    assert run_on_emulator(EXACT_SUMS, digits.folder, tmp_path)[0] == on_host


def test_inputs_round_half_up_and_know_their_range():
    values = np.array([-1.5, -0.5, 0.5, 1.5, 32767.4, 32767.5, -32768.5, -32769, np.nan, np.inf])
    assert to_fixed(values[:6], 0).tolist() == [-1, 0, 1, 2, 32767, 32767]
    assert fits(values, 0).tolist() == [True] * 5 + [False, True, False, False, False]


@given(
    st.integers(1, 600),
    st.floats(-30, 30),
    st.floats(-30, 30),
    st.integers(-40, 10),
    st.sampled_from([32, 40]),
)
def test_no_input_can_overflow_a_layer(terms, weight_bits, bias_bits, wanted, bits):
    random = np.random.default_rng(terms)
    weights = random.choice([-1, 1, 0.5], (3, terms)) * 2.0**weight_bits
    bias = np.array([1, -1, 0]) * 2.0**bias_bits
    fixed, exponent = quantize_weights(weights, bias, -15, wanted, bits)
    assert exponent >= wanted
    for values, offset, shift in zip(
        fixed.values.tolist(), fixed.bias.tolist(), fixed.shift.tolist(), strict=True
    ):
        worst = 32768 * sum(map(abs, values)) + abs(offset)
        assert 0 <= shift <= 31
        assert worst < 2 ** (bits - 1)
        assert worst >> shift < 2**31


@pytest.mark.parametrize(("weight", "bias"), [(1000, 1e-6), (1e-6, 1000)])
def test_a_bias_far_from_the_products(tmp_path, weight, bias):
    data = np.arange(-16, 17)[:, None] / 16
    model = dense_model(tmp_path, [[weight]], [bias], data)
    assert np.abs(only_output(model, data) - (data * weight + bias)).max() <= output_step(model)


def test_zero_filters_and_a_silent_relu(tmp_path):
    data = np.random.default_rng(0).random((16, 4))
    model = dense_model(tmp_path, np.zeros((4, 3)), [0, -1, -1e9], data, relu=True)
    assert 1e-30 < output_step(model) < 1
    assert not only_output(model, data).any()


def test_a_product_beyond_the_range_of_its_relu_is_not_clipped(tmp_path):
    data = 1 + np.arange(32)[:, None] / 1024
    model = dense_model(tmp_path, [[1000]], [-1015], data, relu=True)
    expected = np.maximum(data * 1000 - 1015, 0)
    assert np.abs(only_output(model, data) - expected).max() < 0.01


@pytest.mark.parametrize("name", ["sigmoid", "gelu", "exp", "elu"])
@pytest.mark.parametrize("exponent", [-15, -11, -6])
def test_tables_are_within_one_step(name, exponent):
    x = np.arange(-32768, 32769)
    exact = np.clip(Function(name, 1.0)(x * 2.0**exponent) * 2**12, -32768, 32767)
    assert np.abs(Lookup.fitted(exact)(x[:-1]) - exact[:-1]).max() <= 1


def test_boxes_and_scores_keep_their_own_exponents(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    x = net.input(1, 6, 4)
    boxes, scores = (net.MatMul(x, random.normal(size=(4, 2)) * scale) for scale in (500, 1))
    y = net.Transpose(net.Concat(boxes, net.Sigmoid(scores), axis=2), perm=[0, 2, 1])
    data = random.uniform(-1, 1, (32, 6, 4)).astype(np.float32)
    model = dlq.quantize(net.save(tmp_path, y), calibrate=data)
    weights = np.frombuffer(net.constants[1].raw_data, np.float32).reshape(4, 2)
    expected = 1 / (1 + np.exp(-data @ weights))
    assert np.abs(only_output(model, data)[:, 2:] - expected.swapaxes(1, 2)).max() < 3e-4


def test_inputs_out_of_range_are_refused_everywhere(emulator, digits, tmp_path):
    np.save(tmp_path / "raw.npy", np.full((2, 1, 28, 28), 255, np.float32))
    for engine in ("python", "host", "emulator"):
        result = cli("run", digits.folder, tmp_path / "raw.npy", "--on", engine)
        assert result.exit_code == 1
        assert "raw 0..255 pixels" in result.stderr
    facts = cli_json(
        "verify", digits.folder, "--data", tmp_path / "raw.npy", "--on", "host", status=1
    )
    assert facts["inputs_out_of_range"] == 2 * 784
    assert "0..255" in facts["failures"][0]


def test_boxes_scattered_over_scores_keep_their_own_exponent_too(tmp_path):
    net = Net()
    scores = net.Sigmoid(net.input(1, 3, 4))
    boxes = net.Mul(net.Slice(scores, [0], [2], [2]), 640.0)
    y = net.ScatterND(scores, np.array(list(np.ndindex(1, 3, 2))).reshape(1, 3, 2, 3), boxes)
    data = np.random.default_rng(0).uniform(-4, 4, (32, 3, 4)).astype(np.float32)
    result = only_output(dlq.quantize(net.save(tmp_path, y), calibrate=data, min_snr=76), data)
    np.testing.assert_allclose(result / [640, 640, 1, 1], 1 / (1 + np.exp(-data)), atol=1e-4)


def test_a_saturated_softmax_hides_no_fault_from_the_self_test(tmp_path):
    net, weights = Net(), np.stack([np.full(8, 3.0), np.full(8, -5.0)], 1)
    model = dlq.quantize(
        net.save(tmp_path, net.Softmax(net.MatMul(net.input(1, 8), weights))),
        input_range=(1, 2),
        weights=16,
    )
    header, inputs = model.folder / "src" / "net_coefficients.h", np.ones((1, 8))
    right = model.run(inputs, on="host")
    assert model.host().self_test()

    start, rest = header.read_text().split("_weights = ", 1)
    header.write_text(start + "_weights = " + re.sub(r"-\d{4,5},", "-1000,", rest, count=1))
    damaged = model.host(compiled_in=True)
    np.testing.assert_equal(damaged.run([inputs])[0], *right.values())
    assert not damaged.self_test()


@pytest.mark.parametrize(
    ("function", "wanted", "overshoots"),
    [(lambda x: x / (1 + abs(x)), -15, False), (lambda x: np.logaddexp(0, x), -14, True)],
)
def test_a_table_for_vectors_is_even_and_within_one_step(function, wanted, overshoots):
    table, exponent = Lookup.of(function, Tensor((16, 16, 32), -11), wanted, on_vectors=True)
    x = np.arange(-32768, 32768)
    exact = np.minimum(function(x * 2.0**-11) * 2.0**-exponent, 32767)
    assert not np.ptp(table.blocks % 16) and bool(table.overshoot) == overshoots
    assert np.abs(table(x) - exact).max() <= 1
