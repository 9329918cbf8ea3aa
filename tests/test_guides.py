"""The commands of the guides run as they stand, on small files of the names that they use."""

import shlex
import shutil

import numpy as np
from PIL import Image

from dlq.face.scenes import drawn_scenes
from tests.support import Net, cli, detectors
from tests.support.docs import compile_snippets, lines_in
from tests.support.public_models import DATA, MODELS
from tests.support.sounds import OKAY_NABU, SOUNDS


def run_commands(page):
    """Returns what each of dlq's commands prints."""
    printed = {}
    for program, *words in map(shlex.split, lines_in(page, "sh")):
        if program == "dlq":
            result = cli(*words)
            assert result.exit_code == 0, result.output
            printed[words[0]] = result.stdout
    return printed


def test_detection(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    detectors.yolov8(tmp_path).rename("yolo11n.onnx")
    (photos := tmp_path / "photos").mkdir()
    for number, scene in enumerate(drawn_scenes(8, 96, 64)):
        Image.fromarray(scene).save(photos / f"{number}.jpg")
        (photos / f"{number}.txt").write_text("0 0.5 0.5 0.2 0.2")
    shutil.copy(photos / "3.jpg", "street.jpg")
    (shutil.copytree(photos, tmp_path / "dataset" / "val").parent / "data.yaml").write_text(
        "val: val"
    )
    assert "8 objects in 8 pictures" in run_commands("detection.md")["eval"]
    assert (tmp_path / "boxes.jpg").exists()


def test_sound(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(OKAY_NABU, "okay_nabu.tflite")
    shutil.copy(SOUNDS / "okay_nabu_1.wav", "clip.wav")
    assert " s  detected" in run_commands("sound.md")["run"]


def test_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net, rows = Net(), np.random.default_rng(0).normal(size=(40, 3))
    net.save(tmp_path, net.MatMul(net.input(1, 2), np.ones((2, 1))), file="model.onnx")
    for name in ("log.csv", "test.csv", "new.csv"):
        np.savetxt(name, rows, delimiter=",", header="temp,humidity,pressure")
    run_commands("tables.md")
    predicted = np.loadtxt("predictions.csv", delimiter=",", skiprows=1)[:, 3]
    np.testing.assert_allclose(predicted, rows[:, 0] + rows[:, 2], atol=0.01)


def test_tflite(shared, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODELS / "tflite" / "person_detect.tflite", tmp_path)
    (tmp_path / "photos").mkdir()
    shutil.copy(min((DATA / "faces").glob("*.jpg")), "photos")
    assert run_commands("tflite.md").keys() == {"quantize", "verify"}
    compile_snippets("tflite.md", tmp_path / "person", tmp_path)
