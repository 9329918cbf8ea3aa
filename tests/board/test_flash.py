"""`dlq flash`, with the local platform."""

import json
import re
import shutil
import zlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import dlq
from dlq.chips.boards import BOARDS
from dlq.core import partitions
from dlq.core.resources import FIRMWARE
from dlq.emit.model_file import link_model
from dlq.engines import flashing, platformio_project
from tests.board.bench import Board
from tests.support import Net, cli, cli_json, python_with_wheel
from tests.support.offline_pio import pio
from tests.support.public_models import ROOT


def two_sided(folder):
    """Two inputs and outputs, BGR pixels, ring buffers and a float layer."""
    random, net = np.random.default_rng(0), Net()
    picture, offsets = net.input(1, 3, 40, 25, name="picture"), net.input(1, 8, name="offsets")
    features = net.Relu(net.Conv(picture, random.normal(size=(16, 3, 3, 3)) / 5, pads=[1] * 4))
    features = net.Conv(features, random.normal(size=(8, 16, 3, 3)) / 12, strides=[2, 2])
    joined = net.Add(net.Flatten(net.GlobalAveragePool(features)), offsets)
    path = net.save(folder, features, net.Sin(joined), file="sides.onnx")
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
            assert flashed["kernels"] == ("mac16" if framework == "espidf" else "portable")
            assert model.verify(cases=2, on="board", port=board.port).failures == []

        pixels = np.random.default_rng(1).integers(0, 256, (40, 25, 3), np.uint8)
        data = {
            "picture": sides.bundle.ends.image.convert(pixels)[None],
            "offsets": np.zeros((1, 8)),
        }
        assert np.array_equal(sides.bundle.ends.image.exact_pixels(data["picture"].ravel()), pixels)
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
    content = bytearray(digits.file)
    layers = link_model(digits.bundle).linker.sections[0].members
    at = next(member.at for member in layers if member.name.endswith("conv_weights")) + 2
    content[at : at + 6] = np.full(3, 9999, "<i2").tobytes()
    content[4:8] = zlib.crc32(content[8:]).to_bytes(4, "little")
    (folder / "digits.bin").write_bytes(content)
    with Board(tmp_path) as board:
        on_board = ("--on", "board", "--port", board.port)
        assert "self-test fails" in cli_json("flash", folder, *on_board[2:], status=1)["error"]
        assert "self-test fails" in cli_json("profile", folder, *on_board, status=1)["error"]
        np.save(zeros := tmp_path / "zeros.npy", np.zeros((28, 28)))
        assert "self-test fails" in cli_json("run", folder, zeros, *on_board, status=1)["error"]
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


def test_failures_come_early_and_name_the_cause(offline, digits, tmp_path, monkeypatch):
    refused = cli_json("flash", digits.folder, "--port", tmp_path / "absent", status=1)
    assert "No such file" in refused["error"]
    assert not (tmp_path / "cache").exists()

    monkeypatch.setenv("PLATFORMIO_BUILD_FLAGS", "-fbroken-on-purpose")
    assert (
        "PlatformIO failed" in cli_json("flash", digits.folder, "--build-only", status=1)["error"]
    )


def sections_of(project, work):
    text = pio(work, "project", "config", "-d", project, "--json-output")
    return {name: dict(options) for name, options in json.loads(text)}


def test_every_board_has_environments_at_its_own_clock(tmp_path):
    sections = sections_of(FIRMWARE, tmp_path)
    for board in BOARDS.values():
        for framework, ending in (("espidf", ""), ("arduino", "-arduino")):
            options = sections[f"env:{board.name}{ending}"]
            assert options["framework"] == [framework]
            assert re.search(r"[@/]\d+\.\d+\.\d+", options["platform"])
            assert 1 <= int(options["board_build.f_cpu"][:-1]) / board.chip.clock_hz < 1.2
            assert options["board_upload.flash_size"] == "4MB"


@pytest.mark.parametrize(
    "project", [FIRMWARE, FIRMWARE / "face_detect", ROOT / "examples" / "tutorial" / "app"]
)
def test_no_project_makes_the_bootloader_grow(project):
    assert not re.search(r"^build_(un)?flags", (project / "platformio.ini").read_text(), re.M)
    assert "\nCONFIG_BOOTLOADER_LOG_LEVEL_WARN=y" in (project / "sdkconfig.defaults").read_text()


def test_an_image_that_outgrows_its_place_is_not_uploaded(offline, digits, tmp_path, monkeypatch):
    with Board(tmp_path) as board:
        with monkeypatch.context() as patch:
            patch.setenv("PLATFORMIO_BUILD_FLAGS", "-O2")
            with pytest.raises(dlq.DlqError, match=r"bootloader.bin takes 30,720 .* 28,672"):
                digits.flash(board.port)
        monkeypatch.setattr(partitions, "_RUNNER", 10_000)
        with pytest.raises(dlq.DlqError, match=r"firmware.bin takes .* holds 10,000"):
            digits.flash(board.port)
    assert not (tmp_path / "port.elf").exists()


def test_what_esp_idf_cannot_do_is_refused_before_any_download(digits, tmp_path, monkeypatch):
    built = []
    monkeypatch.setattr(flashing, "run_platformio", lambda *given: built.append(given))
    monkeypatch.setenv("DLQ_CACHE", str(tmp_path / "First Last" / "cache"))
    monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(tmp_path / "First Last" / "core"))
    monkeypatch.setattr(platformio_project, "sys", SimpleNamespace(version_info=(3, 14, 0)))
    error = cli_json("flash", digits.folder, "--build-only", status=1)["error"]
    assert all(advice in error for advice in ("DLQ_CACHE", "PLATFORMIO_CORE_DIR", "--python 3.13"))
    assert not built

    monkeypatch.setenv("DLQ_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("PLATFORMIO_CORE_DIR", str(tmp_path / "core"))
    monkeypatch.setattr(platformio_project, "sys", SimpleNamespace(version_info=(3, 13, 9)))
    cli_json("flash", digits.folder, "--build-only")
    assert built


def test_a_chip_answers_on_its_own_usb_port_and_on_uart0(offline, digits, tmp_path):
    with Board(tmp_path) as board:
        summary = cli("flash", digits.folder, "--port", board.port, "--board", "esp32c3").stdout
    assert "on the mac16 kernels" in summary  # the local platform builds for the emulator's core
    (usb := tmp_path / "other socket").mkdir()
    (usb / "usb").touch()
    shutil.copy(tmp_path / "models", usb)
    with Board(usb, tmp_path / "port.elf") as board:
        assert digits.verify(cases=1, on="board", port=board.port).failures == []


def wide_model(folder, outputs):
    net, weights = Net(), np.random.default_rng(0).normal(size=(1024, outputs))
    return net.save(folder, net.MatMul(net.input(1, 1024), weights))


def staged(folder, *options):
    flashed = cli_json("flash", folder, "--build-only", *options)
    project = Path(flashed["project"])
    settings = sections_of(project, project.parents[1])[f"env:{flashed['environment']}"]
    return settings, (project / "sdkconfig.defaults").read_text().split()


def test_the_folder_remembers_the_board_s_memory(tmp_path, monkeypatch):
    monkeypatch.setattr(flashing, "run_platformio", lambda *_: None)
    monkeypatch.setattr(flashing, "cache_folder", lambda: tmp_path / "cache")
    quantize = ("quantize", wide_model(tmp_path, 4), "--out", tmp_path / "out", "--board")

    cli_json(*quantize, "esp32s3", "--psram", "8M", "--flash", "16M")
    settings, config = staged(tmp_path / "out")
    assert {"CONFIG_SPIRAM=y", "CONFIG_SPIRAM_MODE_OCT=y"} < set(config)
    assert settings["board_build.arduino.memory_type"] == "qio_opi"
    assert settings["board_upload.flash_size"] == "4MB"
    assert "CONFIG_SPIRAM=y" not in staged(tmp_path / "out", "--board", "esp32c3")[1]

    monkeypatch.setattr(dlq.Model, "file", bytes(9_000_000))
    settings, config = staged(tmp_path / "out")
    assert settings["board_upload.flash_size"] == "16MB"
    assert [line for line in config if "SIZE_" in line] == ["CONFIG_ESPTOOLPY_FLASHSIZE_16MB=y"]
    cli_json(*quantize, "esp32s3", "--flash", "4M")
    assert "--flash 16MB" in cli_json("flash", tmp_path / "out", status=1)["error"]

    assert "cannot use PSRAM" in cli_json(*quantize, "esp32c3", "--psram", "2M", status=1)["error"]
    assert "such as 8M" in cli_json(*quantize, "esp32s3", "--psram", "8", status=1)["error"]


def test_a_model_beyond_the_default_partition_brings_a_table(digits, tmp_path):
    assert not (digits.folder / "partitions.csv").exists()
    out = tmp_path / "out"
    summary = cli("quantize", wide_model(tmp_path, 400), "--out", out, "--weights", 16).stdout
    assert "not the default app partition of ESP-IDF (1 MB)\n" in summary
    assert f"board_build.partitions = {out / 'partitions.csv'}" in summary
    assert (out / "partitions.csv").read_text().endswith("app, ota_1, 0x200000, 0x1f0000\n")
    assert partitions.Partitions.for_application(2_000_000, 4 << 20).table.endswith("0x3f0000\n")
    assert partitions.Partitions.for_application(2_000_000, 8 << 20).has_ota
    assert (
        partitions.Partitions.for_runner(0, 4 << 20).table
        == (FIRMWARE / "partitions.csv").read_text()
    )


def test_the_runner_reports_saturation_and_goes_on(offline, tmp_path):
    net, level = Net(), np.linspace(-1, 1, 64)[:, None]
    path = net.save(tmp_path, net.MatMul(net.input(1, 2), np.array([[1.0], [-1.0]])))
    alike = np.hstack([level, level + np.sin(40 * level) / 200])
    model = dlq.quantize(path, calibrate=alike, min_snr=10)
    with Board(tmp_path) as board:
        model.flash(board.port)
        with pytest.raises(dlq.DlqError, match="DLQ_ERROR_SATURATED"):
            model.run(np.array([[3e4, -3e4]]), "board", board.port)
        on_board = model.run(alike[:2], "board", board.port)
    assert np.array_equal(*on_board.values(), *model.run(alike[:2]).values())


def test_a_folder_of_format_1_still_flashes(offline, tmp_path):
    shutil.unpack_archive(ROOT / "tests" / "formats" / "1.tar.xz", tmp_path / "old")
    models = map(dlq.load, sorted(path.parent for path in tmp_path.glob("old/**/library.json")))
    with Board(tmp_path) as board:
        assert next(models).flash(board.port).port == board.port
