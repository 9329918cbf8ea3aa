"""Each kind of head against a decoding in numpy, in Python and in the folder's C."""

import io
import json
import zipfile

import numpy as np
import pytest
from PIL import Image

import dlq
from dlq.core.image import Frame
from dlq.data.pictures import list_pictures, read_picture
from dlq.engines.decoding import Decoder
from dlq.frontend import ultralytics
from dlq.measure.oracle import Oracle
from dlq.pipeline import detecting
from dlq.pipeline.importing import import_model
from dlq.pipeline.inputs import settle_inputs
from dlq.pipeline.options import QuantizeOptions
from tests.support import Net, detectors
from tests.support.detectors import as_rows, count_agreeing, detect_in_c, suppressed
from tests.support.docs import compile_sketch, compile_snippets
from tests.support.offline_pio import STAND_INS
from tests.support.public_models import DATA, MODELS


def wide(scenes):
    """Twice the input's width, with 20 of the input's rows left to the margins."""
    return np.asarray(Image.fromarray(scenes[3]).resize((192, 88)))


def float_yolo_rows(model, picture, has_object, unit=(1, 1)):
    half = np.asarray(Image.fromarray(picture).reduce(2))
    boxed = np.pad(half, ((10, 10), (0, 0), (0, 0)), constant_values=114)
    (y,) = Oracle(model.onnx, model.graph).run([boxed.transpose(2, 0, 1)[None] / 255])
    cells, classes = y[0] if has_object else y[0].T, model.bundle.ends.head.class_count
    scores = cells[:, 5:] * cells[:, 4:5] if has_object else cells[:, 4 : 4 + classes]
    centres, sizes = 2 * (cells[:, :2] * unit - (0, 10)), 2 * cells[:, 2:4] * unit
    rows = []
    for score, number, box in suppressed(scores, centres, sizes, 0.25, 0.45 if has_object else 0.7):
        first, last = np.clip([box[:2], box[:2] + box[2:]], 0, (192, 88))
        rows += [(score, number, np.r_[first, last - first])] * bool((last - first).min() > 1)
    return rows


def check_c_against_python(model, picture, work, **options):
    """The frame is larger than the picture, and is cropped to it."""
    padded = np.pad(picture, ((7, 1), (30, 2), (0, 0)), constant_values=99)
    crop = (30, 7, *picture.shape[1::-1])
    frame = Frame(padded.tobytes(), *padded.shape[1::-1], "rgb888", crop)
    expected = [
        [b.score, *(b.box + np.array([30, 7, 0, 0])), *(b.landmarks + crop[:2]).ravel(), b.number]
        for b in model.detect(picture)[0][: options.get("capacity")]
    ]
    np.testing.assert_allclose(detect_in_c(model, frame, work, **options), expected, atol=1e-3)


def check_yolo(model, picture, has_object, unit=(1, 1)):
    theirs, (boxes,) = float_yolo_rows(model, picture, has_object, unit), model.detect(picture)
    ours = [row for row in as_rows(boxes) if row[2][2:].min() > 1.1]
    for pair in ((theirs, ours), (ours, theirs)):
        alike, count = count_agreeing(*pair, 0.27)
        assert alike == count >= 5


def test_yolov8_through_a_letterbox_on_every_engine(yolo, scenes, emulator, tmp_path):
    assert yolo.labels == ("cat", 'a "dog" */', "écureuil")
    check_yolo(yolo, wide(scenes), has_object=False)
    check_c_against_python(yolo, wide(scenes), tmp_path)
    check_c_against_python(yolo, wide(scenes), tmp_path, on_emulator=True, capacity=3)
    assert yolo.verify(scenes[:4], on="host").passed


def test_yolov5_streamed_in_little_ram(scenes, tmp_path):
    path = detectors.yolov5(tmp_path, names=["a", "b", "c"])
    model = dlq.quantize(path, detect="yolo", calibrate=scenes, ram_limit="20K")
    assert model.bundle.program.plan.is_streamed
    assert model.labels == ("a", "b", "c")
    check_yolo(model, wide(scenes), has_object=True)
    check_c_against_python(model, wide(scenes), tmp_path)


def test_fractions_and_keypoints_for_the_s3(scenes, emulator, tmp_path):
    path = detectors.yolov8(
        tmp_path, classes=2, points=2, is_fraction=True, kpt_shape=[2, 3], task="pose"
    )
    model = dlq.quantize(path, detect="yolo", calibrate=scenes, board="esp32s3")
    check_yolo(model, wide(scenes), has_object=False, unit=(96, 64))
    check_c_against_python(model, wide(scenes), tmp_path, on_emulator=True)
    (y,), (best, *_) = model.run(scenes[0]).values(), model.detect(scenes[0])[0]
    points = y[0, 6:, y[0, 4:6].max(0).argmax()].reshape(2, 3)[:, :2]
    np.testing.assert_allclose(best.landmarks, points * (96, 64), atol=0.01)


def test_a_float_layer_at_the_end_is_decoded_too(squares, tmp_path):
    model = dlq.quantize(detectors.fomo(tmp_path, divides=True), detect="fomo", std=255)
    assert model.graph.nodes[-1] in model.graph.float_nodes
    assert len(model.detect(squares)[0]) == 3
    check_c_against_python(model, squares, tmp_path)


def test_fomo_joins_squares_that_touch(fomo, squares, tmp_path):
    (boxes,) = fomo.detect(squares.repeat(2, 0))
    assert [(each.label, each.box.tolist()) for each in boxes] == [
        ("red", [0, 0, 24, 48]),
        ("red", [48, 64, 16, 32]),
        ("green", [24, 32, 8, 16]),
    ]
    assert boxes[2].score == pytest.approx(0.905, abs=0.01)
    check_c_against_python(fomo, squares, tmp_path, capacity=2)


def test_fomo_on_a_full_frame_and_on_the_most_objects(fomo):
    full, dots = np.full((48, 64, 3), (255, 0, 0), np.uint8), np.zeros((6, 8, 3), np.uint8)
    dots[::2, ::2, 1] = 255
    one, many = fomo.detect(np.stack([full, dots.repeat(8, 0).repeat(8, 1)]))
    assert [each.box.tolist() for each in one] == [[0, 0, 64, 48]]
    assert len(many) == 12


def float_detector(path, **options):
    """The float model with the head that --detect finds, which spares quantizing it."""
    options = QuantizeOptions(**options)
    imported = import_model(path, options)
    settings = detecting.detection_settings(imported, options)
    inputs = settle_inputs(imported.graph, options, usual=detecting.usual_picture(settings))
    head, image = detecting.settle_head(settings, imported, inputs, ()), inputs.image
    oracle, decoder = Oracle(imported.onnx, inputs.graph), Decoder(head, inputs.graph)

    def detect(picture):
        sample, size = image.convert(picture), picture.shape[1::-1]
        outputs = oracle.run([sample[None]])
        return (
            sample,
            outputs,
            as_rows(decoder.boxes(outputs, image.place(*size), head.min_score), size),
        )

    return detect


@pytest.mark.parametrize(
    ("file", "kind", "decode"),
    [
        ("fastestdet.onnx", "fastestdet", detectors.fastestdet_rows),
        ("tflite/blazeface_front_f16.tflite", "blazeface", detectors.blazeface_rows),
    ],
)
def test_public_heads_match_their_formulas(shared, file, kind, decode):
    detect, count = float_detector(MODELS / file, detect=kind), 0
    for path in list_pictures(DATA / "faces"):
        _, outputs, ours = detect(read_picture(path))
        for (score, number, box), expected in zip(ours, decode(outputs), strict=True):
            np.testing.assert_allclose([score, number, *box], np.hstack(expected), atol=1e-5)
            count += 1
    assert count >= 9


def test_an_ssd_needs_no_option_and_matches_litert(shared):
    path = MODELS / "tflite" / "coco_ssd_mobilenet_v1_postprocess.tflite"
    detect, litert, counts = float_detector(path), detectors.litert_ssd(path), np.zeros(2)
    for picture in list_pictures(DATA / "coco")[:8]:
        sample, _, ours = detect(read_picture(picture))
        counts += count_agreeing(litert(sample), ours, 0.6)
    assert counts[0] >= 0.9 * counts[1] >= 9


def test_an_ssd_in_onnx_takes_anchors_or_corners(tmp_path):
    net, picture = Net(), np.zeros((16, 32, 3), np.uint8)
    level = net.ReduceMean(net.input(1, 3, 16, 32), [2, 3], keepdims=0)
    values = [[[0.0, 0, 5], [3, 0, 0]]], [[[0.1, 0.2, 0.5, 0.6], [0, 0, 1, 1]]]
    outputs = [
        net.Reshape(net.Gemm(level, np.ones((3, np.size(v))), np.ravel(v)), np.shape(v))
        for v in values
    ]
    path, options = net.save(tmp_path, *outputs), {"std": 255}
    ((score, number, box),) = float_detector(
        path, detect="ssd,anchors=none,threshold=0.6", **options
    )(picture)[2]
    np.testing.assert_allclose([score, number, *box], [0.9933, 1, 0.1, 0.2, 0.4, 0.4], atol=1e-4)

    np.save(tmp_path / "anchors.npy", [[0.5, 0.4, 0.2, 0.1]] * 2)
    option = f"ssd,anchors={tmp_path / 'anchors.npy'},threshold=0.6"
    ((_, _, box),) = float_detector(path, detect=option, **options)(picture)[2]
    size = np.exp([0.6 / 5, 0.5 / 5]) * (0.1, 0.2)
    np.testing.assert_allclose(box, [*(np.array([0.402, 0.502]) - size / 2), *size], atol=1e-5)
    with pytest.raises(dlq.DlqError, match="needs anchors="):
        float_detector(path, detect="ssd", **options)


@pytest.mark.parametrize(
    ("make", "option", "cause"),
    [
        (detectors.fomo, "yolo", r"1 x \(4 \+ classes\) x cells.*gives 1x6x8x3"),
        (detectors.fomo, "fastestdet", r"1 x \(5 \+ classes\) x rows"),
        (detectors.yolov5, "fomo", r"rows x columns x \(1 \+ classes\).*gives 1x378x8"),
        (detectors.yolov5, "yunet", "twelve outputs.*96, 24 and 6 cells"),
        (detectors.yolov5, "blazeface", "2 anchors on each square"),
        (detectors.yolov5, "ssd", "boxes of 1 x anchors x 4"),
        (detectors.yolov5, "yolov5", "one of fomo, yolo"),
        (detectors.yolov5, "yolo,iou=45", "iou must be a number from 0 to 1"),
        (lambda folder: detectors.yolov8(folder, task="obb"), "yolo", "not one for 'obb'"),
        (lambda folder: detectors.yolov8(folder, points=2), "yolo", "and then probabilities"),
    ],
)
def test_a_head_that_does_not_fit_is_refused(tmp_path, make, option, cause):
    with pytest.raises(dlq.DlqError, match=cause):
        dlq.quantize(make(tmp_path), detect=option, std=255)


def test_names_come_from_the_end_of_a_tflite_file():
    facts = {"task": "detect", "names": {1: "dog", 0: "cat"}}
    for name, text in (
        ("metadata.json", json.dumps(facts)),
        ("temp_meta.txt", str(facts)),
        ("x", "{"),
    ):
        with zipfile.ZipFile(content := io.BytesIO(b"a model"), "a") as archive:
            archive.writestr(name, text)
        assert ultralytics.of_tflite(content.getvalue()).names == ("cat", "dog") * (name != "x")


def test_the_page_s_snippets_and_the_sketch_compile(yolo, tmp_path):
    includes = [f"-I{STAND_INS / name}" for name in ("camera", "esp_idf")]
    compile_snippets("detection.md", yolo.folder, tmp_path, includes)
    compile_sketch(yolo.folder)
