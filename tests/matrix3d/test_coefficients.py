"""`dlq coefficients`: its headers, run through the API, must give the model's own answers."""

import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime
import pytest

from dlq import demo
from dlq.core.resources import PACKAGE
from dlq.core.snr import Snr
from dlq.engines import qemu
from dlq.engines.building import WARNINGS, run_tool
from dlq.matrix3d import Library, Quantized, declarations
from tests.support import Net, cli, cli_json, require
from tests.support.matrix3d_driver import sanitizing_toolchain

EXAMPLE = PACKAGE.parent / "examples" / "matrix3d_digits"
DIGIT_OPTIONS = ("--calibrate", demo.CALIBRATION, "--mean", 0, "--std", 255)


@pytest.fixture
def random():
    return np.random.default_rng(0)


def constants(facts):
    """Checks that the header compiles, and reads its matrices back, by role and in order."""
    require("gcc", "g++")
    path = facts["header"]
    for compiler, language in (("gcc", "c"), ("g++", "c++")):
        options = ["-fsyntax-only", "-pedantic", *WARNINGS, f"-I{declarations.INCLUDE}"]
        run_tool([compiler, *options, "-include", path, "-x", language, "/dev/null"])
    text, found = Path(path).read_text(), {}
    for name, items, fields in re.findall(
        r"(\w+)_items\[\d+\] = {(.*?)};.*?{(.*?), \(", text, re.S
    ):
        w, h, c, n, stride, *exponent = map(int, fields.split(","))
        values = np.array(items.replace("f", "").split(",")[:-1], float).reshape(n, h, w, c)
        assert stride == w * c
        found[name] = Quantized(values.astype(np.int16), *exponent) if exponent else values
    return found


def oracle(path, x):
    session = onnxruntime.InferenceSession(path)
    return session.run(None, {session.get_inputs()[0].name: x.astype(np.float32)})[0]


def example_objects(toolchain, work, main):
    cli_json("coefficients", demo.MODEL, *DIGIT_OPTIONS, "--out", work)
    for path in EXAMPLE.glob("*.[ch]"):
        shutil.copy(path, work)
    if main:
        (work / "main.c").write_text(main)
    sources = [*declarations.sources(), declarations.ALLOCATOR]
    own = toolchain.compile(sorted(work.glob("*.c")), declarations.INCLUDE)
    return own + toolchain.compile(sources, declarations.INCLUDE)


def test_the_example_agrees_with_the_float_model(tmp_path):
    main = """#include <stdio.h>
    #include "digit_network.h"
    int main(void) {
        uint8_t pixels[DIGIT_SIDE * DIGIT_SIDE];
        float scores[DIGIT_CLASSES];
        while (fread(pixels, sizeof pixels, 1, stdin) && classify_digit(pixels, scores) >= 0)
            fwrite(scores, sizeof scores, 1, stdout);
        return 0;
    }
    """
    toolchain, pixels = sanitizing_toolchain(), np.load(demo.TEST_DIGITS)["x"]
    program = toolchain.link(example_objects(toolchain, tmp_path, main), ["-lm"], ".exe")
    done = subprocess.run([program], input=pixels.tobytes(), capture_output=True, check=True)
    scores = np.frombuffer(done.stdout, np.float32).reshape(-1, 10)
    expected = np.concatenate([oracle(demo.MODEL, image[None, None] / 255) for image in pixels])
    assert np.array_equal(scores.argmax(1), expected.argmax(1))
    assert np.abs(scores - expected).max() < 2e-3


def test_the_example_on_the_emulator(tmp_path, emulator):
    objects = example_objects(qemu.xtensa_toolchain(f"-I{qemu.KIT}"), tmp_path, None)
    assert qemu.run_program(qemu.link_program(objects), tmp_path, 120)[0].startswith("digit 7,")


@pytest.fixture
def shuffling_model(tmp_path, random):
    """Conv and PReLU, a depthwise Conv, a join, a channel shuffle, a 1x1 Conv, and a Gemm."""
    net = Net()
    x = net.input(1, 3, 8, 6)
    x = net.Conv(
        x,
        random.normal(size=(4, 3, 3, 2)),
        random.normal(size=4),
        strides=[2, 1],
        pads=[1, 1, 1, 0],
        name="a */ ??/",
    )
    x = net.PRelu(x, random.uniform(size=(4, 1, 1)))
    y = net.Conv(x, 9 * random.normal(size=(4, 1, 3, 3)), group=4, pads=[1] * 4, name="a")
    x = net.Reshape(net.Concat(x, y, axis=1), [1, 2, 4, 4, 6])
    x = net.Reshape(net.Transpose(x, perm=[0, 2, 1, 3, 4]), [1, 8, 4, 6])
    x = net.Relu(net.Conv(x, random.normal(size=(5, 8, 1, 1)), name="mix"))
    x = net.Gemm(net.Flatten(x), random.normal(size=(120, 7)), random.normal(size=7), name="fc")
    return net.save(tmp_path, x)


def test_a_hand_written_int16_network(shuffling_model, tmp_path, random):
    samples = random.normal(size=(40, 3, 8, 6)).astype(np.float32)
    np.save(tmp_path / "x.npy", samples)
    facts = cli_json(
        "coefficients",
        shuffling_model,
        "--calibrate",
        tmp_path / "x.npy",
        "--out",
        tmp_path / "out",
    )
    first, bias, alpha, depthwise, _, mix, mix_bias, dense, dense_bias = constants(facts).values()
    start, e1, _, e2, *_, e3, e4 = (layer["exponent"] for layer in facts["layers"])
    assert "PADDING_SAME_MXNET" in facts["layers"][1]["summary"]

    lib = Library()
    x = lib.dl_matrixq_from_matrix3d_qmf(samples[0].transpose(1, 2, 0), start)
    x = lib.dl_matrix3dqq_conv_common(x, first, bias, 1, 2, lib.PADDING_SAME_MXNET, e1, 1)
    lib.dl_matrix3dq_p_relu(x, alpha)
    y = lib.dl_matrix3dqq_depthwise_conv_3x3(x, depthwise, 1, 1, lib.PADDING_SAME, e2)
    x = lib.dl_matrix3dq_channel_shuffle(lib.dl_matrix3dq_concat(x, y), 2)
    mixed, out = lib.dl_matrix3dq_alloc(1, 6, 4, 5, e3), lib.dl_matrix3dq_alloc(1, 1, 1, 7, e4)
    lib.dl_matrix3dqq_conv_1x1_with_bias_relu(mixed, x, mix, mix_bias, 1)
    lib.dl_matrix3dqq_fc_with_bias(out, mixed, dense, dense_bias, 1)
    expected = oracle(shuffling_model, samples[:1])
    snr = Snr()
    snr.add(expected, out.real())
    assert snr.db > 40 and abs(snr.db - facts["snr_db"]) < 6  # one sample against the report's 32


def test_a_hand_written_float_network(shuffling_model, tmp_path, random):
    facts = cli_json("coefficients", shuffling_model, "--float", "--out", tmp_path / "out")
    first, bias, alpha, depthwise, _, mix, _, dense, dense_bias = constants(facts).values()
    lib, sample, out = Library(), random.normal(size=(1, 3, 8, 6)), np.zeros(7)
    x = lib.dl_matrix3dff_conv_common(sample.transpose(0, 2, 3, 1), first, bias, 1, 2, 3)
    lib.dl_matrix3d_p_relu(x, alpha)
    x = lib.dl_matrix3d_concat(x, lib.dl_matrix3dff_depthwise_conv_3x3(x, depthwise, 1, 1, 1))
    x = lib.dl_matrix3dff_conv_common(lib.dl_matrix3d_channel_shuffle(x, 2), mix, None, 1, 1, 0)
    lib.dl_matrix3dff_fc_with_bias(out, np.maximum(x, 0), dense, dense_bias)
    expected = oracle(shuffling_model, sample)[0]
    np.testing.assert_allclose(out, expected, atol=1e-5 * np.abs(expected).max())


def test_layers_that_the_api_lacks_are_all_named(tmp_path):
    net = Net()
    x = net.Conv(net.input(1, 4, 9, 9), np.ones((4, 2, 1, 1)), group=2, name="grouped")
    x = net.Conv(x, np.ones((4, 4, 3, 3)), dilations=[2, 2], name="wide")
    error = cli_json("coefficients", net.save(tmp_path, x), "--out", tmp_path / "out", status=1)
    assert (
        "'grouped': it has 2 groups" in error["error"] and "'wide': it is dilated" in error["error"]
    )
    assert not (tmp_path / "out").exists()


def test_refusals_change_nothing(tmp_path, digits):
    digits.save(tmp_path)
    before = sorted(tmp_path.rglob("*"))
    for options, cause in [
        (["--float"], "holds a generated model"),
        (["--float", "--mean", 3], "--mean has no effect"),
        ([*DIGIT_OPTIONS, "--min-snr", 150], "below --min-snr"),
    ]:
        assert (
            cause
            in cli_json("coefficients", demo.MODEL, *options, "--out", tmp_path, status=1)["error"]
        )
    assert sorted(tmp_path.rglob("*")) == before


def keras_folder(tmp_path, arrays):
    for name, values in arrays.items():
        path = tmp_path / "weights" / f"{name}.npy"
        path.parent.mkdir(parents=True, exist_ok=True)
        np.save(path, values)
    return tmp_path / "weights"


@pytest.mark.parametrize("is_float", [False, True])
def test_keras_weights(tmp_path, random, is_float):
    shapes = {"conv1/kernel_0": (2, 3, 4, 5), "conv1/bias_0": 5, "conv1_output": (40, 3, 3, 5)}
    shapes |= {"dw_depthwise_kernel": (3, 3, 5, 1), "dw3_kernel": (3, 3, 5, 1), "dw3_bias": 5}
    shapes |= {"fc_kernel": (6, 2), "act_alpha": (1, 1, 5)}
    shapes |= dict.fromkeys(("bn_gamma", "bn_beta", "bn_moving_mean", "bn_moving_variance"), 5)
    a = {name: random.uniform(0.1, 2, shape) for name, shape in shapes.items()}
    folder = keras_folder(tmp_path, a)
    (folder / "._fc_kernel.npy").write_bytes(b"from a Mac")
    facts = cli_json(
        "coefficients", folder, "--name", "k", "--out", tmp_path / "out", *["--float"] * is_float
    )
    made = {name: m if is_float else m.real() for name, m in constants(facts).items()}
    scale = a["bn_gamma"] / np.sqrt(a["bn_moving_variance"] + 1e-3)
    expected = {
        "k_conv1_filter": a["conv1/kernel_0"].transpose(3, 0, 1, 2),
        "k_conv1_bias": a["conv1/bias_0"][None, None, None],
        "k_dw_filter": a["dw_depthwise_kernel"][None, ..., 0],
        "k_dw3_filter": a["dw3_kernel"][None, ..., 0],
        "k_dw3_bias": a["dw3_bias"][None, None, None],
        "k_fc_filter": a["fc_kernel"].T[None, ..., None],
        "k_act_alpha": a["act_alpha"][None],
        "k_bn_scale": scale[None, None, None],
        "k_bn_offset": (a["bn_beta"] - a["bn_moving_mean"] * scale)[None, None, None],
    }
    assert made.keys() == expected.keys()
    for name, values in expected.items():
        np.testing.assert_allclose(
            made[name], values, atol=np.abs(values).max() / 32000, strict=True
        )
    exponents = {layer["name"]: layer["exponent"] for layer in facts["layers"]}
    assert (exponents["conv1"], exponents["fc"]) == (None if is_float else -13, None)


@pytest.mark.parametrize(
    ("arrays", "cause"),
    [
        ({"notes": np.ones(2)}, "LAYER_ROLE.npy"),
        ({"a_kernel": np.full((2, 2), np.nan)}, "finite floats"),
        ({"a_kernel": np.array([{}])}, "not an array of numbers"),
        ({"a_kernel": np.ones((2, 3)), "a_bias": np.ones(2)}, "each output channel"),
        ({"a_alpha": np.ones((4, 4, 2))}, "each output channel"),
        ({"a_depthwise_kernel": np.ones((3, 3, 2, 2))}, "depth multiplier"),
        ({"a_gamma": np.ones(2)}, "moving_mean"),
    ],
)
def test_bad_keras_weights(tmp_path, arrays, cause):
    result = cli("coefficients", keras_folder(tmp_path, arrays), "--out", tmp_path / "out")
    assert result.exit_code == 1 and cause in result.stderr
    assert not (tmp_path / "out").exists()
