"""Outputs are judged as users read them, and columns get their own offsets and scales."""

import dataclasses

import numpy as np
import pytest

import dlq
from dlq.core.graph import Graph
from dlq.measure.oracle import Oracle
from dlq.quantizer import quantizing
from tests.support import Net, cli, cli_json, run_on_host
from tests.support.reported import reported

RANDOM = np.random.default_rng(0)
MEAN, SPREAD = np.float32([101325, 21.5, 0.45]), np.float32([600, 5, 0.15])


def truth(model, x):
    return Oracle(model.onnx, model.graph).run([x])[0]


def worst_share(model, x, on="python"):
    """The largest error of any column, over that column's spread."""
    expected, (actual,) = truth(model, x), model.run(x, on=on).values()
    return (np.abs(actual - expected).max(0) / expected.std(0)).max()


@pytest.mark.parametrize(
    "case", ["outputs_in_different_units", "small_change_on_large_offset", "raw_sensor_readings"]
)
def test_each_column_is_within_a_hundredth_of_its_spread(shared, emulator, tmp_path, case):
    path, x = reported(case, tmp_path)
    model = dlq.quantize(path, calibrate=x[:128], name="net")
    assert not model.graph.float_nodes
    assert worst_share(model, x[128:]) < 0.01
    result = model.verify(x[128:], cases=16)
    assert (result.failures, len(result.engines)) == ([], 2)
    assert model.verify(on="python").failures == []


def test_columns_in_different_units_hold_without_data(shared, tmp_path):
    path, x = reported("outputs_in_different_units", tmp_path)
    assert worst_share(dlq.quantize(path), x) < 0.01


def test_a_hidden_column_is_seen_where_centring_cannot_help(shared, tmp_path, monkeypatch):
    def unchanged(graph: Graph, *_):
        return graph

    monkeypatch.setattr(quantizing, "centre_outputs", unchanged)
    path, x = reported("outputs_in_different_units", tmp_path)
    model = dlq.quantize(path, calibrate=x)
    assert model.bundle.accuracy.mends
    assert worst_share(model, x) < 0.01

    bundle = dlq.quantize(path, calibrate=x, min_snr=-100).bundle
    strict = dataclasses.replace(bundle.accuracy, min_snr_db=40)
    result = dlq.Model(dataclasses.replace(bundle, accuracy=strict)).verify(x, on="python")
    assert result.snr_db["y"] > 60
    assert "in column 1, below 40" in result.failures[0]


@pytest.mark.parametrize("first", ["dense", "conv", "padded conv", "normalised conv", "float"])
def test_windows_of_raw_readings(tmp_path, first):
    net, x = Net(), MEAN + SPREAD * RANDOM.normal(size=(96, 30, 3)).astype(np.float32)
    if first == "dense":
        weights = RANDOM.normal(size=(90, 4)) / np.tile(SPREAD, 30)[:, None]
        y = net.Gemm(net.Flatten(net.input(1, 30, 3)), weights, -np.tile(MEAN, 30) @ weights)
    else:
        x, y, weights = x.swapaxes(1, 2), net.input(1, 3, 30), RANDOM.normal(size=(4, 3, 3))
        if "conv" in first and first != "normalised conv":
            weights = weights / SPREAD[:, None] * [[0.01], [1], [1]]
        else:
            y = net.Div(net.Sub(y, MEAN[:, None]), SPREAD[:, None])
        y = net.Conv(y, weights, pads=[first != "conv"] * 2)
    options = {}
    if first == "float":
        y = net.Add(net.Mul(y, np.float32([[1], [1e3], [1], [1]])), np.float32(0))
        options["min_snr"] = 85
    model = dlq.quantize(net.save(tmp_path, y), calibrate=x, **options)
    assert ("two int16 words" in str(model.bundle.accuracy.mends)) == (first == "float")
    assert model.verify(x, on="host").failures == []
    assert worst_share(model, x, "host") < 0.02


def test_columns_behind_a_relu_keep_their_own_scale(tmp_path):
    net, x = Net(), RANDOM.normal(size=(64, 4)).astype(np.float32)
    y = net.Relu(net.MatMul(net.input(1, 4), RANDOM.normal(size=(4, 2)) * [1e4, 1e-2]))
    model = dlq.quantize(net.save(tmp_path, y), calibrate=x)
    assert not model.graph.float_nodes
    assert worst_share(model, x, "host") < 0.01


SENSOR_PROGRAM = """
#include <math.h>
#include <stdio.h>
#include "net.h"
int main(void)
{
    static uint32_t arena[NET_ARENA_BYTES / 4 + 1];
    const float degrees[] = {21.5f, NAN, INFINITY, 85.0f, -127.0f, 1e9f};
    for (int i = 0; i < 6; i++) {
        float x[] = {101325.0f, degrees[i], 0.45f}, y[3] = {0};
        dlq_context context = dlq_arena(arena, sizeof arena);
        int status = net_run(&context, x, y);
        printf("%d %g %g %g\\n", status, (double)y[0], (double)y[1], (double)y[2]);
    }
    return 0;
}
"""


def test_a_broken_sensor_is_right_or_refused_in_c(shared, tmp_path):
    path, x = reported("raw_sensor_readings", tmp_path)
    model = dlq.quantize(path, calibrate=x, name="net")
    rows = np.loadtxt(run_on_host(SENSOR_PROGRAM, model.folder, tmp_path).splitlines())
    assert rows[[0, 1, 2, 5], 0].tolist() == [0, 3, 3, 3]
    expected = truth(model, np.float32([[101325, t, 0.45] for t in (85, -127)]))
    for row, right in zip(rows[3:5], expected, strict=True):
        assert row == pytest.approx([0, *right], abs=0.02)
    with pytest.raises(
        dlq.DlqError, match=r"value 2 of input 'x' is 4.5e.08, but the model holds only"
    ):
        model.run(np.float32([101325, 21.5, 4.5e8]))


def test_a_constant_output_gets_a_statement_and_no_snr(shared, tmp_path):
    path, x = reported("dead_output", tmp_path)
    np.save(data := tmp_path / "x.npy", x)
    arguments = ["quantize", path, "--out", tmp_path / "out", "--calibrate", data]
    for text in (cli(*arguments).stdout, cli("verify", tmp_path / "out", "--data", data).stdout):
        assert "zero in every sample" in " ".join(text.split())
        assert "200" not in text
    assert cli_json(*arguments)["snr_db"] is None


def test_plain_figures_stand_beside_the_decibels(tmp_path):
    net, x = Net(), RANDOM.normal(size=(64, 4))
    logits = net.MatMul(net.input(1, 4), RANDOM.normal(size=(4, 3)))
    np.save(data := tmp_path / "x.npy", x)
    for y, words in ((logits, "in a spread of"), (net.Softmax(logits), "top class differs in 0")):
        path = net.save(tmp_path, y)
        text = cli("quantize", path, "--out", tmp_path / "out", "--calibrate", data).stdout
        assert words in " ".join(text.split())


def test_a_detectors_logits_are_right_where_they_decide(tmp_path):
    """Most lie so far below 0 that a step of their format would move a score by 0.06."""
    net, x = Net(), RANDOM.normal(size=(32, 2, 16, 16)).astype(np.float32)
    far = net.Relu(net.Conv(net.input(1, 2, 16, 16), np.eye(2).reshape(2, 2, 1, 1)))
    y = net.Conv(far, np.float32([2, -2000]).reshape(1, 2, 1, 1), np.float32([-3]))
    model = dlq.quantize(net.save(tmp_path, y), calibrate=x)
    scores = [np.tanh(v / 2) / 2 for v in (*model.run(x).values(), truth(model, x))]
    assert np.abs(scores[0] - scores[1]).max() < 0.02


def test_verify_also_gives_the_figure_against_the_file_as_it_is(shared, tmp_path):
    path, x = reported("coarse_qdq", tmp_path)
    model = dlq.quantize(path, calibrate=x)
    result = model.verify(x, on="python")
    assert result.passed
    assert result.snr_db["y"] > 45
    assert result.as_it_is.snr_db["y"] == pytest.approx(16, abs=2)
    text = " ".join(cli("verify", model.folder, "--on", "python").stdout.split())
    assert "without its rounding" in text
    assert "against the file as it is" in text
