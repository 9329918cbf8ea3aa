"""Both languages against onnxruntime."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import dlq
from dlq.chips.family import ESP32
from dlq.core.program import lower
from dlq.core.resources import COMPONENT
from dlq.solver.code import listing
from tests.generate.support import generate, numbers, run_program, weights
from tests.support import Net, cli, cli_json
from tests.support.public_models import MODELS, PUBLIC
from tests.test_random_graphs import ALL_LAYERS, networks, random_inputs

CURVES = "Sigmoid Tanh HardSigmoid HardSwish Elu Gelu Erf Softplus Exp Abs Relu LeakyRelu Neg"
CURVES += " Softsign Sin Cos Floor Ceil"


def every_kernel(folder):
    net = Net(opset=20)
    x = net.input(1, 6, 5, 7)
    positive, wide = net.Add(net.Abs(x), 0.5), net.Conv(x, weights(43, 6, 1, 1), weights(43))
    window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 1], "strides": [2, 1]}
    steps, state = net.Squeeze(x, [0]), net.input(2, 5, 3)

    def recurrent(kind, gates, *states, **attributes):
        tables = weights(2, 3 * gates, 7), weights(2, 3 * gates, 3), weights(2, 6 * gates)
        attributes |= {"hidden_size": 3, "direction": "bidirectional", "outputs": 1 + len(states)}
        return getattr(net, kind)(steps, *tables, "", *states, **attributes)

    outputs = [
        *(getattr(net, name)(x) for name in CURVES.split()),
        *(getattr(net, name)(positive) for name in ("Log", "Sqrt", "Reciprocal")),
        *(getattr(net, name)(x, positive) for name in ("Add", "Sub", "Mul", "Div", "PRelu")),
        *(net.Gelu(x, approximate="tanh"), net.Mul(x, net.Sigmoid(x)), net.Clip(x, -0.25, 0.5)),
        *(net.Pow(x, 2.0), net.Pow(x, 3.0), net.Pow(positive, 1.5), net.Pow(positive, x)),
        *(net.PRelu(x, weights(6, 1, 1)), net.Sub(weights(5, 7), x)),
        net.Conv(x, weights(9, 2, 3, 2), weights(9), group=3, dilations=[1, 2], **window),
        net.Conv(x, weights(12, 3, 1, 1), group=2),
        net.Conv(wide, weights(43, 1, 3, 2), weights(43), group=43, **window),
        net.ConvTranspose(x, weights(6, 2, 3, 3), strides=[2, 2]),
        net.Gemm(net.Flatten(x), weights(210, 70), weights(70)),
        net.MatMul(x, net.Transpose(positive, perm=[0, 1, 3, 2])),
        *(net.MaxPool(net.Neg(positive), **window), net.AveragePool(x, **window)),
        *(net.ReduceMean(wide), net.ReduceMax(x, [2]), net.ArgMax(x, axis=1)),
        net.ArgMax(net.Relu(x), axis=3, select_last_index=1),
        *(net.Softmax(x, axis=1), net.LogSoftmax(net.Neg(x), axis=3)),
        net.LayerNormalization(wide, weights(43, 5, 7), axis=1),
        net.Resize(x, "", [1.0, 1.0, 1.6, 2.0], mode="linear"),
        net.Pad(x, [0, 1, 2, 0, 0, 0, 1, 3], -1.5),
        net.Relu(net.Concat(x, wide, weights(1, 2, 5, 7), axis=1)),
        *recurrent("LSTM", 4, state, net.Neg(state)),
        *recurrent("GRU", 3, state),
        *recurrent("RNN", 1, state),
        net.Where(net.Greater(x, 0.25), net.Sqrt(x), net.Cast(net.Cast(x, to=7), to=1)),
        net.Gather(weights(9, 3), net.ArgMax(x, axis=2)),
        *recurrent("GRU", 3, state, linear_before_reset=1),
    ]
    return net.save(folder, *outputs)


def mixed_signs(model):
    random = np.random.default_rng(0)
    return {port.name: random.normal(size=(3, *port.sample_shape)) for port in model.graph.inputs}


def test_the_network_holds_every_kernel_and_curve(tmp_path):
    header = (COMPONENT / "include/dlq_real.h").read_text()
    declared = re.findall(
        r"\w+", " ".join(re.findall(r"^dlq_(?:kernel|curve) ([^;]+)", header, re.M))
    )
    calls = lower(dlq.generate(every_kernel(tmp_path)).graph, ESP32)
    used = {call.kernel for call in calls}
    used |= {call.params["function"]["curve"].name for call in calls if "function" in call.params}
    only_in_quantized_models = {"dlq_curve_compand", "dlq_curve_expand"}
    only_in_quantized_models |= {"dlq_read_real", "dlq_write_real", "dlq_conv_two_words"}
    only_in_quantized_models |= {"dlq_run_real_filters"}  # matrix3d's
    # The last is only ever a recurrent layer's function.
    assert set(declared) - used == only_in_quantized_models | {"dlq_curve_leaky_relu"}


@pytest.mark.parametrize("precision", ["single", "double"])
def test_every_kernel_equals_onnxruntime(tmp_path, monkeypatch, precision):
    if precision == "double":  # gfortran 12 miscompiles these GRUs if their arrays are restricted
        monkeypatch.setenv("FFLAGS", "-O3")
    model = generate(every_kernel(tmp_path), precision=precision, weight_file=precision == "double")
    result = model.verify(mixed_signs(model))
    assert result.failures == []
    references = 2 if precision == "double" else 1
    assert len(result.checks) == 2 * references * len(model.graph.outputs)


def test_every_kernel_stays_within_its_arrays(tmp_path):
    model = generate(every_kernel(tmp_path), lang="c")
    work = ", work" * bool(model.settings.work_size)
    source = f"""#include <stdio.h>
        #include "net.h"
        float x[NET_X_SIZE], y[NET_Y_SIZE], work[NET_WORK_SIZE + !NET_WORK_SIZE];
        int main(void) {{
            for (int i = 0; i < NET_X_SIZE; i++) x[i] = i % 7 - 3;
            net_infer(x, y{work});
            for (int i = 0; i < NET_Y_SIZE; i++) printf("%.9g ", y[i]);
        }}"""
    x = np.arange(240.0) % 7 - 3
    expected = model.run({"x": x[:210].reshape(6, 5, 7), "x1": x[210:].reshape(2, 5, 3)}, "python")
    y = np.concatenate([values.ravel() for values in expected.values()])
    np.testing.assert_allclose(numbers(run_program(model, "c", source)), y, 1e-4, 1e-4)


@settings(max_examples=25)
@given(networks(ALL_LAYERS, st.integers(1, 8)), st.booleans())
def test_random_networks_equal_onnxruntime(network, fuse):
    net, outputs = network
    with tempfile.TemporaryDirectory() as work:
        model = generate(net.save(Path(work), *outputs), fuse=fuse)
        assert model.verify(random_inputs(net, 2)).failures == []


@pytest.mark.parametrize("name", ["mnist", "resnet8", "silero_vad", "keras_lstm", "tcn"])
def test_public_models_with_the_recipes_flags(shared, tmp_path, monkeypatch, name):
    monkeypatch.delenv("CFLAGS"), monkeypatch.delenv("FFLAGS")
    public = PUBLIC[name]
    options = {"shape": public.options.get("shape"), "weight_file": name == "silero_vad"}
    dlq.generate(MODELS / public.file, lang="both", **options).save(tmp_path)
    result = cli_json("verify", tmp_path, "--cases", 32)
    assert {check["language"] for check in result["checks"]} == {"c", "fortran"}
    assert result["samples"] == 32
    assert max(check["error"] for check in result["checks"]) <= 1e-4


@pytest.mark.parametrize("lang", ["c", "fortran"])
def test_single_precision_tanh_is_close_everywhere(tmp_path, lang):
    x = np.r_[np.linspace(-12, 12, 20001), np.logspace(-30, 30, 999), np.inf, -np.inf, np.nan]
    x, net = x.astype(np.float32), Net()
    model = generate(net.save(tmp_path, net.Tanh(net.input(1, len(x)))))
    (y,) = model.host(lang).run([x[None]])
    np.testing.assert_allclose(y[0], np.tanh(x.astype(float)), 4e-7)
    assert np.nanmax(np.abs(y)) == 1


def test_a_whole_field_sums_without_drift(tmp_path):
    net = Net()
    model = generate(net.save(tmp_path, net.ReduceMean(net.input(1, 1000, 1001), name="y")))
    for lang in ("c", "fortran"):
        mean = model.run(np.full((1000, 1001), 0.1), lang=lang)["y"].item()
        assert mean == pytest.approx(0.1, 3e-5)


def test_a_kernel_without_a_writer_is_refused_by_name(tmp_path, monkeypatch):
    monkeypatch.delitem(listing._KERNELS, "dlq_softmax_real")
    net = Net()
    path = net.save(tmp_path, net.Softmax(net.input(1, 4), name="last"))
    result = cli("generate", path, "--out", tmp_path / "out")
    assert result.exit_code == 1
    assert "'last' is a Softmax" in result.stderr
    assert not (tmp_path / "out").exists()
