"""What fails on the way loses no more than it must, and gets one line that names the cause."""

import csv
import signal
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import dlq
from dlq.core.status import Status
from dlq.data import tables
from dlq.demo import MODEL
from dlq.engines.engine import PythonEngine
from dlq.engines.host import HostEngine
from tests.support import Net, cli, cli_json, detectors
from tests.support.public_models import ROOT
from tests.support.sounds import write_wav


@pytest.fixture(scope="module")
def scores(tmp_path_factory):
    net = Net()
    path = net.save(tmp_path_factory.mktemp("scores"), net.Softmax(net.input(1, 3)))
    return dlq.quantize(path, input_range=(-1, 1), labels=["a", "b", "c"])


@pytest.mark.parametrize("engine", ["python", "host"])
def test_run_goes_on_after_an_error_status(scores, tmp_path, engine):
    np.save(data := tmp_path / "x.npy", np.float32([[1, 0, 0], [1e30, 0, 0], [0, 0, 1]]))
    command = ("run", scores.folder, data, "--on", engine)
    facts = cli_json(*command, "--csv", tmp_path / "out.csv", status=1)
    assert [best[0]["label"] if best else None for best in facts["top"]] == ["a", None, "c"]
    assert next(iter(facts["outputs"].values()))[1] == [None] * 3
    (failure,) = facts["failures"]
    assert (failure["sample"], failure["status"]) == (1, "DLQ_ERROR_INPUT_RANGE")
    with (tmp_path / "out.csv").open() as file:
        assert [row["predicted"] for row in csv.DictReader(file)] == ["a", "", "c"]
    assert "error: DLQ_ERROR_INPUT_RANGE for sample 1 of" in cli(*command).stderr
    with pytest.raises(dlq.DlqError, match="sample 1 of"):
        scores.run(data)


@pytest.fixture
def fails_on_zeros(monkeypatch):
    """The host engine saturates on an input that is all zero."""
    attempt = HostEngine.attempt

    def failing(self, inputs):
        result = attempt(self, inputs)
        result.statuses[~inputs[0].reshape(len(inputs[0]), -1).any(1)] = Status.ERROR_SATURATED
        return result

    monkeypatch.setattr(HostEngine, "attempt", failing)


def test_the_other_pictures_of_a_folder_keep_their_boxes(tmp_path, fails_on_zeros):
    model = dlq.quantize(detectors.fomo(tmp_path), detect="fomo", std=255)
    for name, colour in (("a", "red"), ("b", "black"), ("c", "lime")):
        Image.new("RGB", (64, 48), colour).save(tmp_path / f"{name}.png")
    facts = cli_json("run", model.folder, tmp_path, status=1)
    assert [[box["class"] for box in boxes] for boxes in facts["detections"]] == [[0], [], [1]]
    assert "b.png" in facts["failures"][0]["message"]


def test_the_other_sounds_of_a_folder_keep_their_results(tmp_path, fails_on_zeros):
    net = Net()
    model = dlq.quantize(net.save(tmp_path, net.Mul(net.input(1, 160), 2.0)), audio="pcm")
    for name, level in (("a", 0), ("b", 9)):
        write_wav(tmp_path / f"{name}.wav", np.full(320, level, np.int16))
    facts = cli_json("run", model.folder, tmp_path, status=1)
    assert facts["files"] == [str(tmp_path / "b.wav")]
    assert "a.wav" in facts["error"]


def test_a_full_disk(scores, tmp_path, monkeypatch):
    (log := tmp_path / "log.csv").write_text("a,b,c\n" + "0.1,0.2,0.3\n" * 1000)
    read = tables.Table.__init__
    full = type(log)("/dev/full")
    monkeypatch.setattr(tables.Table, "__init__", lambda self, sheet, _: read(self, sheet, full))
    assert cli("run", scores.folder, log).stderr.startswith("error: a disk is full")


def test_json_to_a_full_device():
    with open("/dev/full", "w") as full:  # noqa: PTH123
        command = [sys.executable, "-m", "dlq", "info", MODEL, "--json"]
        done = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, cwd=ROOT)
    assert done.returncode == 1
    assert len(done.stderr.splitlines()) == 1
    assert "disk is full" in done.stderr


def test_an_interrupt_while_dlq_is_imported():
    program = f"""
import os, sys, dlq_launcher
sys.addaudithook(lambda event, a: event == "import" and a[0] == "numpy" and os.kill(os.getpid(), {signal.SIGINT}))
dlq_launcher.main()
"""  # noqa: E501
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT)
    assert (done.returncode, done.stderr.strip()) == (1, "Aborted!")


def test_too_many_columns(scores, tmp_path):
    (log := tmp_path / "log.csv").write_text(("0.5," * 69_999 + "1\n") * 2)
    with pytest.raises(dlq.DlqError, match="has 70,000 columns; the limit"):
        scores.run(log)


def test_a_stated_range_widens_the_calibrated_one(tmp_path):
    net, x = Net(), np.random.default_rng(0).uniform(-1, 1, (40, 3))
    path, far = net.save(tmp_path, net.Mul(net.input(1, 3), 2.0)), np.float32([[900, -900, 0]])
    for stated in (None, (-1000, 1000)):
        model = dlq.quantize(path, calibrate=x, input_range=stated)
        assert PythonEngine(model.bundle).infer([far]).is_usual.all() == bool(stated)


@pytest.mark.parametrize("is_sorted", [True, False])
def test_folders_name_the_classes_if_the_model_agrees(tmp_path, is_sorted):
    """Each class is a grey level."""
    net, names, levels = Net(), [*"0123456789N"], np.arange(11) / 11
    mean = net.ReduceMean(net.input(1, 1, 8, 8), [2, 3], keepdims=0)
    path = net.save(tmp_path, net.Softmax(net.Gemm(mean, 200 * levels[None], -100 * levels**2)))
    for name, level in zip(names, np.roll(levels, not is_sorted), strict=True):
        (folder := tmp_path / "data" / name).mkdir(parents=True)
        for number in range(4):
            Image.new("L", (8, 8), int(255 * level) + number).save(folder / f"{number}.png")
    model = dlq.quantize(path, calibrate=tmp_path / "data", std=255)
    assert model.labels == (tuple(names) if is_sorted else ())
    assert any("--labels" in note for note in model.bundle.notes)
    assert model.evaluate(tmp_path / "data").top1 == is_sorted
