"""Each way to keep true boxes gives the same result."""

import json

import pytest

import dlq
from tests.support.reported import reported

BOX = {"label": "Cat", "x": 12, "y": 12, "width": 8, "height": 8}
YOLO = "1 0.5 0.5 0.25 0.25\n"
NAMES = "names: [dog, cat]\n"


def voc(*corners, size=32, more=""):
    ends = zip(("xmin", "ymin", "xmax", "ymax"), corners, strict=False)
    box = "".join(f"<{end}>{value}</{end}>" for end, value in ends)
    return (
        f"<annotation><size><width>{size}</width><height>{size}</height></size>"
        f"<object><name>cat</name><bndbox>{box}</bndbox></object>{more}</annotation>"
    )


@pytest.fixture(scope="module")
def cat(shared, tmp_path_factory):
    """A model that finds a cat at 12, 12 to 20, 20, and a picture."""
    path, data = reported("voc_annotations", tmp_path_factory.mktemp("cat"))
    return dlq.quantize(path, detect="yolo"), (data / "a.png").read_bytes()


def evaluate(cat, folder, files, given):
    model, picture = cat
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(picture if text is None else text.encode())
    return model.evaluate(folder / given)


@pytest.mark.parametrize("case", ["voc_annotations", "edge_impulse_annotations"])
def test_reported_annotations(cat, tmp_path, case):
    assert cat[0].evaluate(reported(case, tmp_path)[1]).map50 == 1


DIFFICULT = (
    voc(0, 0, 5, 5).partition("</size>")[2].replace("</name>", "</name><difficult>1</difficult>")
)
VOC = {"JPEGImages/a.png": None, "Annotations/a.xml": voc(24, 24.0, 40, 40, size=64)}
EDGE_IMPULSE = {
    "testing/a.png": None,
    "testing/info.labels": json.dumps({"files": [{"path": "a.png", "boundingBoxes": [BOX]}]}),
    "info.labels": json.dumps({"files": [{"path": "testing/a.png", "boundingBoxes": [BOX]}]}),
}
SPLIT = {"valid/images/a.png": None, "valid/labels/a.txt": YOLO, "train/images/b.png": None}


@pytest.mark.parametrize(
    ("files", "given"),
    [
        (VOC, "."),
        (VOC, "JPEGImages"),
        (
            {
                "a.png": None,
                "a.xml": voc(12, 12, 20, 20, size=0).replace("</annotation>", DIFFICULT),
            },
            ".",
        ),
        (EDGE_IMPULSE, "."),
        (EDGE_IMPULSE, "testing/info.labels"),
        (SPLIT | {"data.yaml": NAMES + "val: ../valid/images"}, "data.yaml"),
        (SPLIT | {"d.yml": NAMES + "path: C:\\sets\\cats\nval: [valid\\images]"}, "d.yml"),
        (
            SPLIT | {"c/d.yaml": NAMES + "path: ..\nval: v.txt", "v.txt": "./valid/images/a.png"},
            "c/d.yaml",
        ),
    ],
)
def test_layouts(cat, tmp_path, files, given):
    result = evaluate(cat, tmp_path, files, given)
    assert (result.map50, result.recall, result.samples, result.objects) == (1, 1, 1, 1)


@pytest.mark.parametrize(
    ("files", "given", "cause"),
    [
        ({"a.xml": voc(12, 12, 20)}, ".", "a.xml as Pascal VOC: an object has no bndbox/ymax"),
        ({"a.xml": voc(20, 12, 12, 20)}, ".", "ends before it begins"),
        ({"a.xml": voc(12, 12, 20, 20)[:-5]}, ".", "as Pascal VOC"),
        ({"info.labels": '{"files": [{}]}'}, ".", "'path' is missing"),
        ({"data.yaml": NAMES + "train: images"}, "data.yaml", "needs `val`"),
        ({"data.yaml": NAMES + "val: nowhere"}, "data.yaml", "nowhere under `val`"),
    ],
)
def test_faults_are_named(cat, tmp_path, files, given, cause):
    with pytest.raises(dlq.DlqError, match=cause):
        evaluate(cat, tmp_path, {"a.png": None} | files, given)
