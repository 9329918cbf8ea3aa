"""Exports whose numbers could mean two things are read rightly, or refused with the key to give."""

import numpy as np
import onnx
import pytest

import dlq
from tests.support.reported import reported


def only_box(path, pictures, detect="yolo"):
    ((box,),) = dlq.quantize(path, detect=detect).detect(pictures)
    return box


def test_corners(shared, tmp_path):
    path, pictures = reported("yolo_corners", tmp_path)
    np.testing.assert_allclose(only_box(path, pictures).box, [8, 12, 16, 16], atol=0.05)

    model = onnx.load(path)
    del model.metadata_props[:]
    onnx.save(model, path)
    with pytest.raises(dlq.DlqError, match="needs boxes=, which must be centres or corners"):
        only_box(path, pictures)
    box = only_box(path, pictures, "yolo,boxes=corners").box
    np.testing.assert_allclose(box, [8, 12, 16, 16], atol=0.05)


def test_keypoints_in_pixels_beside_boxes_in_fractions(shared, tmp_path):
    box = only_box(*reported("keypoints_in_pixels", tmp_path))
    np.testing.assert_allclose([*box.box, *box.landmarks[0]], [8, 8, 16, 16, 10, 20], atol=0.05)


def test_keypoints_without_metadata(shared, tmp_path):
    case = reported("keypoints_taken_for_classes", tmp_path)
    with pytest.raises(dlq.DlqError, match="needs keypoints="):
        only_box(*case)
    box = only_box(*case, "yolo,keypoints=17")
    assert (box.number, round(box.score, 2)) == (0, 0.8)
    np.testing.assert_allclose(box.landmarks, [[12.8, 19.2]] * 17, atol=0.05)


@pytest.mark.parametrize(
    ("file", "text"),
    [
        ("classes.txt", "car\nperson\n"),
        ("labels/classes.txt", "Car\r\nPerson\r\ndog\r\n"),
        ("data.yaml", "nc: 2\nnames: ['car', 'person']\n"),
        ("data.yaml", "names:\n  0: car\n  1: person\n  2: no\n"),
    ],
)
def test_the_datas_classes_are_matched_by_name(shared, tmp_path, file, text):
    path, data = reported("class_file_in_another_order", tmp_path)
    (data / "classes.txt").unlink()
    (data / file).write_text(text)
    assert dlq.quantize(path, detect="yolo").evaluate(data).map50 == 1
