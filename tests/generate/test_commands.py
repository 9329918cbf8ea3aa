"""The commands and the Python API on generated folders."""

import numpy as np
import pytest

import dlq
from dlq.demo import MODEL, TEST_DIGITS
from tests.generate.support import generate, perceptron, weights
from tests.support import Net, cli, cli_json


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def refusal(*arguments):
    result = cli(*arguments)
    assert result.exit_code == 1, result.output
    return result.stderr


def test_generating_is_repeatable_and_replaces_its_own_files(tmp_path):
    path, first, second = perceptron(tmp_path), tmp_path / "first", tmp_path / "second"
    facts = cli_json("generate", path, "--out", first, "--lang", "both", "--weight-file")
    assert facts["weight_file"] == "net.weights"
    assert "net_infer(x, y);" in cli("generate", path, "--out", first).stdout
    dlq.load(first).save(second)
    assert contents(first) == contents(second)
    assert not {"net.weights", "net_model.f90"} & contents(first).keys()
    assert not any(str(tmp_path).encode() in content for content in contents(first).values())


def test_load_tells_the_kinds_apart(tmp_path, digits):
    assert isinstance(dlq.load(generate(perceptron(tmp_path)).folder), dlq.GeneratedModel)
    assert isinstance(dlq.load(digits.folder), dlq.Model)
    assert "dlq generate" in refusal("gpu-check", digits.folder)
    assert "--lang is for float code" in refusal("verify", digits.folder, "--lang", "c")


@pytest.mark.parametrize("lang", ["c", "fortran"])
def test_run_keeps_every_digit_of_a_double(tmp_path, lang):
    net = Net()
    model = generate(net.save(tmp_path, net.Neg(net.input(1, 2), name="y")), precision="double")
    np.save(tmp_path / "x.npy", x := np.array([[0.1, 1 + 1e-15], [1e300, np.pi]]))
    saved = tmp_path / "y.npz"
    facts = cli_json("run", model.folder, tmp_path / "x.npy", "--lang", lang, "--save", saved)
    assert facts["engine"] == "host"
    np.testing.assert_array_equal(np.load(saved)["y"], -x)


@pytest.mark.parametrize(("lang", "file"), [("c", "net.h"), ("fortran", "net_model.f90")])
def test_verify_compiles_what_is_in_the_folder(tmp_path, lang, file):
    folder = generate(perceptron(tmp_path)).folder
    assert "Passed." in cli("verify", folder).stdout
    (folder / file).write_text((folder / file).read_text().replace("0.1338398", "0.1348398"))
    (failure,) = cli_json("verify", folder, status=1)["failures"]
    assert f"'y' in {lang} differs from onnxruntime" in failure


def test_verify_does_not_pass_on_nan_alone(tmp_path):
    net = Net()
    path = net.save(tmp_path, net.Log(net.Sub(net.Abs(net.input(1, 2)), 1000.0)))
    model = generate(path, lang="c")
    assert "never finite" in model.verify().failures[0]
    assert model.verify(np.array([[999.0, 1002.0]])).passed


def test_profile_times_layers_with_and_without_fusion(tmp_path):
    net = Net()
    x = net.Conv(net.input(1, 8, 20, 20), weights(16, 8, 3, 3))
    path = net.save(tmp_path, net.Relu(net.BatchNormalization(x, *[1 + weights(16) ** 2] * 4)))
    folder = generate(path).folder
    fused = cli_json("profile", folder)
    assert [layer["kind"] for layer in fused["layers"]] == ["Input", "Conv", "Output"]
    unfused = fused["unfused"]["layers"]
    assert [layer["kind"] for layer in unfused] == ["Input", "Conv", "Affine", "Clamp", "Output"]
    assert all(layer["host_milliseconds"] > 0 for layer in fused["layers"] + unfused)
    assert "Without fusion" in cli("profile", folder).stdout


def test_eval_and_run_read_pictures_as_told(tmp_path):
    (tmp_path / "labels.txt").write_text("\n".join("abcdefghij"))
    out = tmp_path / "out"
    cli_json("generate", MODEL, "--out", out, "--std", 255, "--labels", tmp_path / "labels.txt")
    result = cli_json("eval", out, TEST_DIGITS)
    assert (result["engine"], result["agreement"]) == ("host", 1)
    assert result["top1"] > 0.95
    best = cli_json("run", out, TEST_DIGITS)["top"][0][0]
    assert best["label"] == "abcdefghij"[np.load(TEST_DIGITS)["y"][0]]


def test_bad_requests_get_one_error(tmp_path, monkeypatch):
    path = perceptron(tmp_path)
    folder = generate(path, lang="fortran").folder
    assert "--lang both" in refusal("verify", folder, "--lang", "c")
    assert "emulator" in refusal("verify", folder, "--on", "emulator")
    assert "--mean" in refusal("generate", path, "--out", folder, "--color", "bgr")
    with pytest.raises(dlq.DlqError, match="precision must be one of single, double"):
        dlq.generate(path, precision="half")
    monkeypatch.setenv("FC", "no-such-fortran")
    assert "no-such-fortran is not installed" in refusal("verify", folder)
    (folder / "model.dlq").write_bytes(b"junk")
    assert "generate again" in refusal("verify", folder)
