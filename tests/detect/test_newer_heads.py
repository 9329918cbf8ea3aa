"""Heads that choose their own boxes, that come by stride, or that give heat maps."""

import numpy as np
import onnx
import pytest

import dlq
from dlq.measure.oracle import Oracle
from tests.detect.test_conventions import only_box
from tests.detect.test_heads import check_c_against_python
from tests.support import Net, detectors
from tests.support.detectors import as_rows, count_agreeing
from tests.support.reported import reported


@pytest.mark.parametrize(
    ("case", "box"),
    [
        ("top_k_head", [8, 12, 16, 16]),
        ("scores_in_percent", [12, 12, 8, 8]),
        ("boxes_of_a_segmenter", [12, 12, 8, 8]),
    ],
)
def test_reported_heads(shared, tmp_path, case, box):
    path, pictures = reported(case, tmp_path)
    found = only_box(path, pictures)
    np.testing.assert_allclose(found.box, box, atol=0.05)
    assert (found.number, found.score) == (0, pytest.approx(0.9, abs=0.005))


def test_percent_in_the_folders_c(shared, tmp_path):
    model = dlq.quantize(reported("scores_in_percent", tmp_path)[0], detect="yolo")
    check_c_against_python(model, np.zeros((32, 32, 3), np.uint8), tmp_path)


def test_a_model_that_was_cut_drops_no_overlapping_box(shared, tmp_path):
    path, _ = reported("top_k_head", tmp_path)
    assert dlq.quantize(path, detect="yolo").bundle.ends.head.most_overlap == 1
    with pytest.raises(dlq.DlqError, match=r"TopK.*--detect yolo"):
        dlq.quantize(path)


def test_top_k_within_the_network_is_no_place_to_cut(shared, tmp_path):
    model = onnx.load(path := reported("top_k_head", tmp_path)[0])
    model.graph.node.append(onnx.helper.make_node("MatMul", ["y", "w"], ["z"]))
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.eye(5, dtype="f4"), "w"))
    model.graph.output[0].name = "z"
    onnx.save(model, path)
    with pytest.raises(dlq.DlqError, match="TopK"):
        dlq.quantize(path, detect="yolo")


def test_a_segmenters_masks_are_not_computed(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    x, bias = net.input(1, 3, 32, 32), np.float32([16, 16, 8, 8, 0.1, 0.9, *range(-4, 4)])
    cells = net.Reshape(
        net.Conv(x, np.full((14, 3, 8, 8), 1e-6), bias, strides=[8, 8]), [1, 14, 16]
    )
    masks = net.Conv(x, random.normal(size=(8, 3, 4, 4)), strides=[4, 4])
    model = dlq.quantize(net.save(tmp_path, masks, cells), detect="yolo")
    assert [port.name for port in model.graph.outputs] == [cells]
    ((box,),) = model.detect(np.zeros((32, 32, 3), np.uint8))
    assert (model.bundle.ends.head.class_count, box.number) == (2, 1)


@pytest.mark.parametrize("is_joined", [False, True])
def test_a_head_by_stride_gives_the_boxes_of_the_decoded_one(scenes, tmp_path, is_joined):
    points, facts = 0 if is_joined else 2, {"names": ["a", "b", "c"]}
    facts |= {} if is_joined else {"kpt_shape": [2, 3]}
    whole = dlq.quantize(
        detectors.yolov8(tmp_path, points=points, **facts), detect="yolo", calibrate=scenes
    )
    path = detectors.yolov8_by_stride(tmp_path, points, is_joined, **facts)
    split = dlq.quantize(path, detect="yolo", calibrate=scenes)
    (theirs,), (ours,) = whole.detect(scenes[3]), split.detect(scenes[3])
    alike, count = count_agreeing(as_rows(theirs), as_rows(ours), 0.27)
    assert alike == count >= 5
    check_c_against_python(split, scenes[3], tmp_path)
    if points:
        raw = Oracle(split.onnx, split.graph).run([split.image.convert(scenes[3])[None]])
        level = int(np.argmax([y.max() for y in raw[1::3]]))
        _, _, row, column = np.unravel_index((logits := raw[3 * level + 1]).argmax(), logits.shape)
        offsets = raw[3 * level + 2][0, :, row, column].reshape(2, 3)[:, :2]
        expected = (2 * offsets + (column, row)) * detectors.STRIDES[level]
        np.testing.assert_allclose(ours[0].landmarks, expected, atol=0.2)


def test_a_head_by_stride_asks_what_its_shapes_leave_open(tmp_path):
    for points, is_joined, key in ((0, True, "bins"), (2, False, "keypoints")):
        with pytest.raises(dlq.DlqError, match=f"needs {key}="):
            dlq.quantize(detectors.yolov8_by_stride(tmp_path, points, is_joined), detect="yolo")


def heat(net, x, channel):
    """Of 8x8 squares, from one colour."""
    weights = np.eye(3)[channel][:, :, None, None] * np.full((4, 4), 0.5)
    return net.Sigmoid(net.Conv(x, weights, np.full(len(channel), -4.0), strides=[4, 4]))


def squares(*marks):
    picture = np.zeros((8, 8, 3), np.uint8)
    for column, row, channel, level in marks:
        picture[row, column, channel] = level
    return picture.repeat(4, 0).repeat(4, 1)


def test_keypoints_are_the_peaks_of_heat_maps(tmp_path):
    net, picture = Net(), squares((1, 2, 0, 255), (6, 5, 1, 255), (3, 3, 1, 200))
    path = net.save(tmp_path, heat(net, net.input(1, 3, 32, 32), [0, 1, 2]))
    model = dlq.quantize(path, detect="movenet", std=255)
    (body,), nobody = model.detect(np.stack([picture, squares()]))
    np.testing.assert_allclose(body.landmarks[:2], [[6, 10], [26, 22]])
    np.testing.assert_allclose([body.score, *body.box], [0.661, 6, 10, 20, 12], atol=0.005)
    assert nobody == []


def test_movenet_is_cut_and_follows_the_central_body(emulator, tmp_path):
    """Blue marks centres, which expect the keypoints 2 squares to their left and right."""
    net = Net()
    x = net.input(1, 3, 32, 32)

    def best(values):
        return net.ArgMax(net.Reshape(values, [1, -1, 64]), axis=2)

    def places(*pairs):
        weights = np.full((4, 3, 4, 4), 1e-5)
        return net.Reshape(net.Conv(x, weights, np.ravel(pairs), strides=[4, 4]), [1, 4, 64])

    offsets, guesses = places((0.25, 0.5), (0.75, -0.25)), places((0.0, -2), (0, 2))
    centre = best(net.Mul(heat(net, x, [2]), np.ones((8, 8))))
    guess = net.ReduceSum(net.GatherElements(guesses, centre, axis=2))
    path = net.save(
        tmp_path, net.GatherElements(offsets, best(net.Div(heat(net, x, [0, 1]), guess)), axis=2)
    )
    model = dlq.quantize(path, detect="movenet", std=255)
    near, far = [(4, 3, 2, 200), (2, 3, 0, 200), (6, 3, 1, 200)], [(0, 7, c, 255) for c in range(3)]
    picture = squares(*near, *far)
    ((body,),) = model.detect(picture)
    np.testing.assert_allclose(body.landmarks, [[10, 13], [23, 15]], atol=0.02)
    check_c_against_python(model, picture, tmp_path, on_emulator=True)

    outputs = [port.name for port in model.graph.outputs]
    with pytest.raises(dlq.DlqError, match="Google's whole model"):
        dlq.quantize(path, detect="movenet", std=255, outputs=outputs)
