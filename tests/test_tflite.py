""".tflite files, from the command line to the engines."""

import io
import subprocess
import sys
import zipfile

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import dlq
from dlq.data.pictures import list_pictures
from dlq.pipeline.importing import import_model
from dlq.pipeline.options import ModelOptions
from tests.support import cli, cli_json
from tests.support.public_models import DATA, MODELS, ROOT, TFLITE, quantize_tflite, tflite_data
from tests.support.tflite_files import Lite, options

RANDOM = np.random.default_rng(0)
FOLDER = MODELS / "tflite"
TOO_SLOW = {"coco_ssd_mobilenet_v1_postprocess", "blazeface_front_f16"}  # the benchmark has them


@pytest.mark.parametrize("name", [name for name in TFLITE if name not in TOO_SLOW])
def test_a_public_file_quantizes_directly_and_matches_litert(shared, name):
    file = TFLITE[name]
    model = quantize_tflite(name)
    result = model.verify(tflite_data(name), None if "mww" in name else 48, on="python")
    assert result.failures == []
    assert not model.bundle.accuracy.kept_in_float
    kinds = [node.op.kind for node in model.graph.nodes]
    assert kinds.count("Clamp") <= kinds.count("LSTM")  # which cannot take a clamp on itself
    if file.least_db:
        assert min(result.as_it_is.snr_db.values()) >= file.least_db
    if "float" not in name and name != "trained_lstm":
        assert model.bundle.accuracy.basis == "file"
        assert "Uncalibrated" not in str(model.bundle.notes)


def test_a_streaming_model_agrees_on_the_engines(shared, emulator, tmp_path):
    facts = cli_json("quantize", FOLDER / "mww_vad_v2.tflite", "--out", tmp_path)
    assert facts["calibrated"]
    graph = dlq.load(tmp_path).graph
    assert (len(graph.inputs), len(graph.outputs), len(graph.rings)) == (1, 1, 4)
    text = " ".join(cli("verify", tmp_path, "--cases", 30).stdout.split())
    for part in ("float translation", "in LiteRT", "emulator engine matches", "Passed."):
        assert part in text


def test_an_8_bit_picture_settles_the_scaling_and_labels_come_along(shared):
    model = dlq.quantize(FOLDER / "mobilenet_v1_0.25_128_quant.tflite")
    assert (model.image.mean[0], model.image.std[0]) == (128, 128)
    assert (len(model.labels), model.labels[1]) == (1001, "tench, Tinca tinca")
    assert model.run(list_pictures(DATA / "coco")[:1])


def test_a_detector_ends_before_its_post_processing(shared):
    imported = import_model(FOLDER / "coco_ssd_mobilenet_v1_postprocess.tflite", ModelOptions())
    last = imported.post_processing
    assert [port.name for port in imported.graph.outputs] == [last.boxes, last.scores]
    assert last.anchors.shape == (1917, 4)
    assert (last.options["num_classes"], last.options["y_scale"]) == (90, 10)


def test_verify_says_so_when_litert_is_missing(shared, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert.interpreter", None)
    result = dlq.quantize(FOLDER / "hello_world_int8.tflite").verify(on="python")
    assert result.passed
    assert "pip install ai-edge-litert" in result.as_it_is.skipped


def test_generate_takes_it_too(shared):
    assert dlq.generate(FOLDER / "trained_lstm_int8.tflite").verify().passed


@pytest.mark.parametrize(("dtype", "zero"), [("int8", -128), ("uint8", 0), ("int16", 0)])
def test_a_range_stands_for_a_relu_and_costs_no_layer(tmp_path, dtype, zero):
    lite, is_wide = Lite(), dtype == "int16"
    step, middle = 2.0 ** (-13 if is_wide else -5), 128 * (dtype == "uint8")
    x = lite.input(1, 8, dtype=dtype, scale=step, zero=middle)
    integers = (RANDOM.integers(-100, 100, (4, 8)) + middle).astype("i1" if is_wide else dtype)
    table = lite.constant(integers, scale=0.01, zero=middle)
    steps = {"dtype": dtype, "scale": step, "zero": zero}
    y = lite.FULLY_CONNECTED(
        x, table, None, shape=[1, 4], options=options("FullyConnected"), **steps
    )
    model = dlq.quantize(lite.save(tmp_path, lite.RESHAPE(y, [2, 2], **steps)))
    assert [node.op.kind for node in model.graph.nodes] == ["Input", "Dense", "Output"]
    data = RANDOM.uniform(-3.9, 3.9, (64, 8))
    (values,) = model.run(data).values()
    assert (values.min(), values.max()) == pytest.approx(
        (-4, 4) if is_wide else (0, 7.97), abs=0.01
    )
    assert min(model.verify(data, on="python").as_it_is.snr_db.values()) > 38


def metadata(mean, std):
    """The tables of TFLite's metadata schema, down to one input's normalisation."""
    builder = flatbuffers.Builder()

    def table(slot, child, kind=0):
        builder.StartObject(7)
        builder.PrependUOffsetTRelativeSlot(slot, child, 0)
        builder.PrependUint8Slot(0, kind, 0)
        return builder.EndObject()

    def listed(child):
        builder.StartVector(4, 1, 4)
        builder.PrependUOffsetTRelative(child)
        return builder.EndVector()

    vectors = [builder.CreateNumpyVector(np.float32(values)) for values in (mean, std)]
    builder.StartObject(2)
    for slot, vector in enumerate(vectors):
        builder.PrependUOffsetTRelativeSlot(slot, vector, 0)
    child = table(1, builder.EndObject(), kind=1)
    for slot in (4, 2, 3):
        child = table(slot, listed(child))
    builder.Finish(child, b"M001")
    return bytes(builder.Output())


def test_embedded_normalisation_and_labels_of_a_float_file(tmp_path):
    lite, note, archive = Lite(), schema.MetadataT(), io.BytesIO()
    y = lite.MEAN(lite.input(1, 8, 8, 3), [1, 2], shape=[1, 3], options=options("Reducer"))
    note.name, note.buffer = "TFLITE_METADATA", lite.buffer(metadata([120, 110, 100], [58]))
    lite.model.metadata = [note]
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr("labels.txt", "\ufeffred\r\ngrün\r\nblue\r\n\r\n")
    model = dlq.quantize(lite.save(tmp_path, y, appended=archive.getvalue()))
    assert (model.image.mean, model.image.std) == ((120, 110, 100), (58,) * 3)
    assert model.labels == ("red", "grün", "blue")


def test_the_rest_is_refused_by_its_tflite_name_all_at_once(tmp_path):
    lite = Lite()
    x = lite.input(1, 4, 4, 2)
    rounded, custom = lite.ROUND(x), lite.SignalRfft(lite.LOCAL_RESPONSE_NORMALIZATION(x))
    batched = lite.GATHER(x, [[0]], options=options("Gather", batchDims=1, axis=1))
    result = cli(
        "quantize", lite.save(tmp_path, rounded, custom, batched), "--out", tmp_path / "out"
    )
    assert result.exit_code == 1
    for part in (
        "ROUND at",
        "SignalRfft at",
        "LOCAL_RESPONSE_NORMALIZATION at",
        "batch dimensions",
    ):
        assert part in result.stderr


def test_damaged_files_get_one_clear_message(shared, tmp_path):
    command = [sys.executable, "-m", "tests.support.mutations", tmp_path, "60"]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=300)
    assert (done.returncode, done.stderr) == (0, "")
    refused, accepted = map(int, done.stdout.split())
    assert refused > 100
    assert accepted > 10
