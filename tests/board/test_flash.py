"""`dlq flash`, with the local platform."""

import json
import re
import shutil

import numpy as np
import pytest

import dlq
from dlq.chips.boards import BOARDS
from dlq.core.resources import FIRMWARE
from dlq.engines import flashing
from tests.board.bench import Board
from tests.support import Net, cli_json, python_with_wheel
from tests.support.offline_pio import pio


def two_sided(folder):
    """Two inputs and outputs, BGR pixels, ring buffers and a float layer."""
    random, net = np.random.default_rng(0), Net()
    picture, offsets = net.input(1, 3, 40, 25, name="picture"), net.input(1, 8, name="offsets")
    features = net.Relu(net.Conv(picture, random.normal(size=(16, 3, 3, 3)) / 5, pads=[1] * 4))
    features = net.Conv(features, random.normal(size=(8, 16, 3, 3)) / 12, strides=[2, 2])
    joined = net.Add(net.Flatten(net.GlobalAveragePool(features)), offsets)
    path = net.save(folder, features, net.LayerNormalization(joined, np.ones(8)), file="sides.onnx")
    model = dlq.quantize(
        path, color="bgr", mean=(90, 120, 130), std=60, ram_limit=24_000, min_snr=20
    )
    assert model.bundle.program.plan.is_streamed and model.bundle.graph.float_nodes
    return model


@pytest.mark.parametrize("framework", flashing.FRAMEWORKS)
def test_one_model_replaces_another(offline, digits, tmp_path, framework):
    """The Arduino build runs on the host, where the FreeRTOS port has a real second thread."""
    offline(*["arduino"] * (framework == "arduino"))
    sides = two_sided(tmp_path)
    sides.save(tmp_path / "a folder")
    with Board(tmp_path) as board:
        for model in (digits, sides):
            flashed = cli_json(
                "flash", model.folder, "--port", board.port, "--framework", framework
            )
            assert flashed["port"] == board.port
            assert model.verify(cases=2, on="board", port=board.port).failures == []

        pixels = np.random.default_rng(1).integers(0, 256, (40, 25, 3), np.uint8)
        data = {"picture": sides.bundle.image.convert(pixels)[None], "offsets": np.zeros((1, 8))}
        assert np.array_equal(sides.bundle.image.exact_pixels(data["picture"].ravel()), pixels)
        for ours, reference in zip(
            sides.run(data, "board", board.port).values(), sides.run(data).values(), strict=True
        ):
            np.testing.assert_allclose(ours, reference, atol=1e-5)


def test_it_works_from_a_wheel(offline, digits, tmp_path):
    python = python_with_wheel(tmp_path)
    with Board(tmp_path) as board:
        command = ("-m", "dlq", "flash", digits.folder, "--port", board.port)
        assert "self-test passed" in python(*command, DLQ_CACHE=str(tmp_path / "cache"))


def test_wrong_weights_on_the_board_are_found(offline, digits, tmp_path):
    folder = shutil.copytree(digits.folder, tmp_path / "edited")
    header = folder / "src" / "digits_coefficients.h"
    header.write_text(re.sub(r"(?<=, )-\d{4,5}(?=,)", "9999", header.read_text(), count=3))
    with Board(tmp_path) as board:
        on_board = ("--on", "board", "--port", board.port)
        assert "self-test fails" in cli_json("flash", folder, *on_board[2:], status=1)["error"]
        assert "self-test fails" in cli_json("profile", folder, *on_board, status=1)["error"]
        (check,) = cli_json("verify", folder, "--cases", 1, *on_board, status=1)["engines"]
        first = next(node for node in digits.bundle.graph.nodes if node.op.kind == "Conv")
        assert (check["first_difference"], check["self_test_passed"]) == (first.name, False)


def test_a_board_with_too_little_ram_says_so(offline, tmp_path):
    net = Net()  # the emulator's heap has 62 MiB
    wide = net.Conv(net.input(1, 1, 512, 512), np.ones((130, 1, 1, 1)))
    path = net.save(tmp_path, net.GlobalMaxPool(wide))
    model = dlq.quantize(path, stream=False, calibrate=np.ones((1, 1, 512, 512), np.float32))
    with Board(tmp_path) as board, pytest.raises(dlq.DlqError, match="too little RAM"):
        model.flash(board.port)


def test_failures_come_early_and_name_the_cause(offline, digits, tmp_path):
    refused = cli_json("flash", digits.folder, "--port", tmp_path / "absent", status=1)
    assert "No such file" in refused["error"]
    assert not (tmp_path / "cache").exists()

    folder = shutil.copytree(digits.folder, tmp_path / "broken")
    (folder / "src" / "digits.c").write_text("#error broken on purpose\n")
    assert "PlatformIO failed" in cli_json("flash", folder, "--build-only", status=1)["error"]


def test_every_board_has_fast_environments_and_room(tmp_path):
    text = pio(tmp_path, "project", "config", "-d", FIRMWARE, "--json-output")
    sections = {name: dict(options) for name, options in json.loads(text)}
    for board in BOARDS.values():
        for framework, ending in (("espidf", ""), ("arduino", "-arduino")):
            options = sections[f"env:{board.name}{ending}"]
            assert options["framework"] == [framework]
            assert re.fullmatch(r"\S+@\d+\.\d+\.\d+", options["platform"])
            assert options["board_build.f_cpu"] == "240000000L"
            assert "-O2" in options["build_flags"]
            table = (FIRMWARE / options["board_build.partitions"]).read_text()
            room = int(table.split(",")[-1], 16)
            assert room >= board.flash + 1_000_000
