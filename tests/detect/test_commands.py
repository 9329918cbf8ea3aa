"""`dlq run` and `dlq eval` on a detector."""

import json

import numpy as np
import pytest
from PIL import Image

from dlq.core.head import Box, Head
from dlq.data.annotations import Truth
from dlq.measure.box_tally import Matches
from tests.support import cli, cli_json

# In a picture of 128x96: a red U, a red diagonal and a green square, which `fomo` finds. It misses
# the fourth, and the second picture's objects are not marked.
OBJECTS = [(0, [0, 0, 48, 48]), (0, [96, 64, 32, 32]), (1, [48, 32, 16, 16]), (1, [0, 80, 16, 16])]


def save(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels.repeat(2, 0).repeat(2, 1)).save(path)
    return path


@pytest.fixture
def pictures(squares, tmp_path):
    save(tmp_path / "images" / "val" / "a.png", squares)
    save(tmp_path / "images" / "val" / "b.PNG", squares * np.uint8([0, 1, 0]) // 10 * 9)
    return tmp_path / "images" / "val"


def test_run_lists_draws_and_saves(fomo, pictures, tmp_path):
    files = (
        "--draw",
        tmp_path / "drawn",
        "--csv",
        tmp_path / "a.csv",
        "--save",
        tmp_path / "a.npz",
    )
    first, second = cli_json("run", fomo.folder, pictures, *files)["detections"]
    assert [(each["class"], each["box"]) for each in first] == OBJECTS[:3]
    assert [each["label"] for each in second] == ["green"]
    assert len((tmp_path / "a.csv").read_text().splitlines()) == 5
    assert next(iter(np.load(tmp_path / "a.npz").values())).shape == (2, 6, 8, 3)
    assert len(list((tmp_path / "drawn").iterdir())) == 2

    options = ("--draw", tmp_path / "one.png", "--min-score", "0.95", "--on", "python")
    assert "2 boxes on the python" in cli("run", fomo.folder, pictures / "a.png", *options).stdout
    assert Image.open(tmp_path / "one.png").getpixel((120, 64)) == (0x3D, 0xDC, 0x84)
    for data, place in ((pictures / "a.png", pictures / "a.png"), (pictures, pictures / "drawn")):
        assert cli("run", fomo.folder, data, "--draw", place).exit_code == 1


def check_figures(result):
    assert (result["samples"], result["objects"]) == (2, 4)
    for model in ("", "float_"):
        assert (result[f"{model}precision"], result[f"{model}recall"]) == (0.75, 0.75)
        assert result[f"{model}map50"] == pytest.approx((1 + 51 / 101) / 2)


def test_eval_reads_yolo_s_files(fomo, pictures, tmp_path):
    assert "no annotations" in cli_json("eval", fomo.folder, pictures, status=1)["error"]
    lines = [
        f"{n} {(x + w / 2) / 128} {(y + h / 2) / 96} {w / 128} {h / 96}"
        for n, (x, y, w, h) in OBJECTS
    ]
    lines[0] = "0 0 0 0.375 0 0.375 0.5 0 0.5"  # an outline
    (labels := tmp_path / "labels" / "val" / "a.txt").parent.mkdir(parents=True)
    labels.write_text("\r\n".join([*lines, "", lines[1]]), encoding="utf-8-sig")
    for data in (pictures, tmp_path):
        check_figures(cli_json("eval", fomo.folder, data))
    assert "mAP" in cli("eval", fomo.folder, pictures, "--csv", tmp_path / "each.csv").stdout

    for line, cause in (
        ("2 .5 .5 .1 .1", "0 to 1"),
        ("0 60 40 9 9", "fractions"),
        ("0 .5", "needs"),
        ("0 nan .5 .1 .1", "fractions"),
    ):
        labels.write_text(f"{lines[1]}\n{line}")
        error = cli_json("eval", fomo.folder, pictures, status=1)["error"]
        assert "a.txt, line 2" in error
        assert cause in error


def test_eval_reads_coco_s_file(fomo, pictures, tmp_path):
    coco = {
        "images": [
            {"id": 5, "file_name": "a.png", "width": 256, "height": 192},
            {"id": 6, "file_name": "b.PNG"},
        ],
        "categories": [
            {"id": 1, "name": "Green"},
            {"id": 7, "name": "red"},
            {"id": 9, "name": "blue"},
        ],
        "annotations": [
            {"image_id": 5, "category_id": (7, 1, 9)[n], "bbox": [2 * v for v in box]}
            for n, box in [*OBJECTS, (2, [1, 1, 5, 5])]
        ],
    }
    (path := tmp_path / "annotations" / "instances_val.json").parent.mkdir()
    path.write_text(json.dumps(coco))
    for arguments in ([path], [tmp_path], [pictures, "--annotations", path]):
        check_figures(result := cli_json("eval", fomo.folder, *arguments))
        assert "blue" in result["notes"][0]

    for change, cause in (
        ({"categories": [{"id": n, "name": str(n)} for n in (1, 7, 9)]}, "--labels"),
        ({"images": [{"id": 5, "file_name": "c.png"}]}, "'c.png'"),
        ({"images": [{"id": 5, "file_name": "a.png", "width": 96, "height": 128}]}, "upright"),
        ({"annotations": [{"image_id": 5, "category_id": 1}]}, "'bbox' is missing"),
    ):
        path.write_text(json.dumps(coco | change))
        assert cause in cli_json("eval", fomo.folder, path, status=1)["error"]


def test_matching_follows_coco():
    """Right, a repeat, within a crowd, just short of IoU 0.5, and right."""
    truths = np.array([[0, 0, 10, 10], [20, 0, 10, 10], [50, 0, 50, 50]])
    truth = Truth(None, truths, np.zeros(3, int), np.array([False, False, True]))
    found = [[1, 0, 10, 10], [0, 0, 10, 10], [60, 9, 5, 5], [23.4, 0, 10, 10], [23.3, 0, 10, 10]]
    boxes = [Box(0.9 - i / 10, np.array(box), np.zeros(0)) for i, box in enumerate(found)]
    matches = Matches(Head("yolo", "centres", (), 1, min_score=0.55))
    assert matches.add(boxes, truth) == [1, 2]
    assert matches.average_precision(0, 2) == pytest.approx((51 + 50 * 0.5) / 101)
