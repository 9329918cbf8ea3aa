"""Data as people save it gives the clean file's result, or a message that names the cause."""

import csv
import warnings
from dataclasses import replace

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from PIL import Image

import dlq
from dlq.data.pictures import read_picture
from dlq.demo import MODEL, TEST_DIGITS
from tests.support import Net, cli, cli_json

PIXELS, CLASSES = (np.load(TEST_DIGITS)[key][:30] for key in "xy")
WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


@pytest.fixture(scope="module")
def clean(digits):
    return digits.run(np.float32(PIXELS[:, None] / 255))["scores"]


def _rotated(pixels, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(pixels)).save(path, exif=exif)


SAVERS = {
    "grey.png": lambda pixels, path: Image.fromarray(pixels).save(path),
    "UPPER.BMP": lambda pixels, path: Image.fromarray(pixels).convert("RGB").save(path),
    "palette.gif": lambda pixels, path: Image.fromarray(pixels).convert("P").save(path),
    "alpha.png": lambda pixels, path: Image.fromarray(pixels).convert("RGBA").save(path),
    "deep.png": lambda pixels, path: Image.fromarray(pixels.astype(np.uint16) * 257).save(path),
    "large.tiff": lambda pixels, path: Image.fromarray(pixels.repeat(3, 0).repeat(2, 1)).save(path),
    "rotated.png": _rotated,
}


def save_pictures(folder, subfolder=lambda digit: ""):
    paths = []
    for i, (pixels, digit) in enumerate(zip(PIXELS, CLASSES, strict=True)):
        name, save = list(SAVERS.items())[i % len(SAVERS)]
        paths.append(folder / subfolder(digit) / f"{i:02} {name}")
        paths[-1].parent.mkdir(parents=True, exist_ok=True)
        save(pixels, paths[-1])
        for litter in (".DS_Store", "Thumbs.db", f"._{name}"):
            (paths[-1].parent / litter).write_bytes(b"\0")
    return paths


def test_pictures_of_every_kind(digits, clean, tmp_path):
    save_pictures(tmp_path)
    assert np.array_equal(digits.run(tmp_path)["scores"], clean)
    assert dlq.quantize(
        MODEL, calibrate=tmp_path, std=255
    ).bundle.accuracy.calibration_count == len(PIXELS)


@pytest.mark.parametrize(
    "array",
    [
        PIXELS,
        PIXELS[:, None],
        PIXELS[..., None],
        PIXELS.reshape(-1, 784),
        PIXELS[..., None].repeat(3, 3),
        PIXELS.repeat(2, 1),
        PIXELS / 255,
        np.asfortranarray(PIXELS[:, None] / 255).astype(">f8"),
        PIXELS[0],
        PIXELS[0][None] / 255,
    ],
)
def test_arrays_of_every_kind(digits, clean, tmp_path, array):
    np.save(tmp_path / "a.npy", array)
    np.savez_compressed(tmp_path / "a.npz", array)
    for file in ("a.npy", "a.npz"):
        scores = digits.run(tmp_path / file)["scores"]
        assert np.array_equal(scores, clean if array.size > 784 else clean[:1])


def test_a_test_data_set(digits, clean, tmp_path):
    folder = tmp_path / "test_data_set_0"
    folder.mkdir()
    onnx.save_tensor(
        numpy_helper.from_array(np.float32(PIXELS[:1, None] / 255)), folder / "input_0.pb"
    )
    onnx.save_tensor(numpy_helper.from_array(clean[:1]), folder / "output_0.pb")
    assert np.array_equal(digits.run(folder / "input_0.pb")["scores"], clean[:1])
    assert digits.verify(folder, on="python").passed
    assert "unchecked" in dlq.quantize(MODEL, calibrate=folder).bundle.notes[-1]
    onnx.save_tensor(numpy_helper.from_array(1 - clean[:1]), folder / "output_0.pb")
    assert "the stored output" in digits.verify(folder, on="python").failures[0]


def test_bad_data_names_its_cause(digits, tmp_path):
    np.save(tmp_path / "shape.npy", np.zeros((4, 27, 28)))
    np.save(tmp_path / "nan.npy", np.full((2, 28, 28), np.nan))
    np.save(tmp_path / "none.npy", np.zeros((0, 28, 28)))
    np.save(tmp_path / "objects.npy", np.array([{}]))
    np.savez(tmp_path / "keys.npz", a=PIXELS, b=PIXELS)
    (tmp_path / "cut.npy").write_bytes((tmp_path / "shape.npy").read_bytes()[:300])
    for name in ("cut.npz", "cut.png", "cut.pb", "notes.txt"):
        (tmp_path / name).write_bytes(b"PK\xff")
    (tmp_path / "empty").mkdir()
    for name, cause in {
        "shape.npy": "(4, 27, 28)",
        "nan.npy": "NaN",
        "none.npy": "no samples",
        "objects.npy": "not an array of numbers",
        "keys.npz": "['a', 'b']",
        "cut.npy": "truncated",
        "cut.npz": "truncated",
        "cut.png": "cannot read the picture",
        "cut.pb": "not an ONNX tensor",
        "notes.txt": "is not a picture",
        "empty": "no pictures",
        "absent": "no such file",
    }.items():
        result = cli("run", digits.folder, tmp_path / name)
        assert (result.exit_code, name in result.stderr, cause in result.stderr) == (
            1,
            True,
            True,
        ), result.stderr


def test_a_float_array_in_another_layout_is_not_guessed_at(tmp_path):
    net = Net()
    model = dlq.quantize(net.save(tmp_path, net.Conv(net.input(1, 3, 8, 8), np.ones((1, 3, 1, 1)))))
    with pytest.raises(dlq.DlqError, match="Transpose it"):
        model.run(np.zeros((5, 8, 8, 3)))


def test_eval_reads_folders_tables_and_arrays_alike(digits, clean, tmp_path):
    expected = np.zeros((10, 10), int)
    np.add.at(expected, (CLASSES, clean.argmax(1)), 1)
    present = np.flatnonzero(expected.sum(0) + expected.sum(1))
    (tmp_path / "names.txt").write_text("\ufeff" + "\r\n".join(WORDS) + "\r\n\r\n")
    save_pictures(tmp_path / "words", lambda digit: WORDS[digit].title())
    paths = save_pictures(tmp_path / "numbers", lambda digit: f"{digit:02}")
    rows = [(path.relative_to(tmp_path), digit) for path, digit in zip(paths, CLASSES, strict=True)]
    (tmp_path / "plain.csv").write_text("".join(f"{file},{digit}\n" for file, digit in rows))
    body = "".join(f'{digit}.0;"{file}";x\r\n\r\n' for file, digit in rows).replace("/", "\\")
    (tmp_path / "excel.csv").write_text("\ufeffMy digits;;\r\nLabel;File;Note\r\n" + body)
    np.savez(tmp_path / "plain.npz", x=PIXELS, y=CLASSES)
    np.savez(tmp_path / "one_hot.npz", x=PIXELS / 255, y=np.eye(10)[CLASSES])

    for name in ("numbers", "words", "plain.csv", "excel.csv", "plain.npz", "one_hot.npz"):
        facts = cli_json("eval", digits.folder, tmp_path / name, "--labels", tmp_path / "names.txt")
        assert facts["confusion"] == expected[np.ix_(present, present)].tolist()
        assert facts["top1"] == facts["float_top1"] == pytest.approx(1 - facts["error_rate"])
        assert facts["top1"] == expected.trace() / len(PIXELS)
        assert facts["agreement"] == facts["top5"] == 1


def test_eval_refuses_labels_that_it_would_have_to_guess(tmp_path):
    model = dlq.quantize(MODEL)
    with pytest.raises(dlq.DlqError, match="--labels"):
        model.evaluate({"x": PIXELS[:2], "y": np.array(["cat", "dog"])})
    with pytest.raises(dlq.DlqError, match="label 10"):
        model.evaluate({"x": PIXELS[:2], "y": np.array([1, 10])})
    with pytest.raises(dlq.DlqError, match="mix numbers with 'NA'"):
        model.evaluate({"x": PIXELS[:10], "y": np.array([*"012345678", "NA"])})
    with pytest.raises(dlq.DlqError, match="no labels"):
        model.evaluate(PIXELS)


def test_results_per_sample_stay_text(digits, clean, tmp_path):
    names = [f"=SUM({word},1)" for word in WORDS]
    digits.evaluate({"x": PIXELS, "y": CLASSES}, "host", names, tmp_path / "results.csv")
    rows = list(csv.DictReader((tmp_path / "results.csv").read_text().splitlines()))
    assert [row["predicted"] for row in rows] == ["'" + names[best] for best in clean.argmax(1)]


def test_results_never_replace_an_input(digits, tmp_path):
    np.savez(tmp_path / "a.npz", x=PIXELS)
    result = cli("run", digits.folder, tmp_path / "a.npz", "--save", tmp_path / "a.npz")
    assert result.exit_code == 1
    assert np.array_equal(np.load(tmp_path / "a.npz")["x"], PIXELS)


@pytest.fixture(scope="module")
def colour(tmp_path_factory):
    net = Net()
    mean = net.Flatten(net.GlobalAveragePool(net.input(1, 3, 32, 32)))
    model = dlq.quantize(net.save(folder := tmp_path_factory.mktemp("colour"), mean), mean=0, std=1)
    model.save(folder / "out")
    return model


def test_flattened_colour_pictures_are_not_one_wide_picture(colour):
    with pytest.raises(dlq.DlqError, match=r"100 flattened pictures.*\(100, 3, 32, 32\)"):
        colour.run(np.zeros((100, 3072), np.uint8))


def test_unscaled_deep_pictures_are_read_or_refused(digits, clean, tmp_path):
    Image.fromarray(PIXELS[0].astype(np.int32)).save(tmp_path / "wide.tiff")
    assert np.array_equal(digits.run(tmp_path / "wide.tiff")["scores"], clean[:1])
    Image.fromarray(PIXELS[0].astype(np.uint16) * 16).save(tmp_path / "twelve.png")
    with pytest.raises(dlq.DlqError, match="10, 12 or 14 bits"):
        digits.run(tmp_path / "twelve.png")


def test_huge_pictures_are_reduced_or_refused(colour, tmp_path):
    Image.new("1", (13_000, 13_000)).save(tmp_path / "blank.png", compress_level=1)
    with warnings.catch_warnings(action="error"), pytest.raises(dlq.DlqError, match="the limit is"):
        colour.run(tmp_path / "blank.png")
    Image.new("RGB", (8000, 6000), (200, 100, 50)).save(tmp_path / "photo.jpg")
    assert read_picture(tmp_path / "photo.jpg").shape == (3000, 4000, 3)
    np.testing.assert_allclose(
        *colour.run(tmp_path / "photo.jpg").values(), [[200, 100, 50]], atol=1.5
    )


def test_a_labels_table_drops_no_row_and_guesses_no_column(digits, tmp_path):
    paths = save_pictures(tmp_path / "pictures")
    rows = [f"pictures/{path.name},{digit}" for path, digit in zip(paths, CLASSES, strict=True)]
    table = tmp_path / "labels.csv"
    for header in ([], ["file,label"]):
        table.write_text("\n".join([*header, "a.heic,1", "b,2", *rows]))
        with pytest.raises(dlq.DlqError, match=r"'a.heic' in row \d, 'b' in row"):
            digits.evaluate(table)

    table.write_text("\n".join(["file,x,y,digit", *(row.replace(",", ",1,2,") for row in rows)]))
    with pytest.raises(dlq.DlqError, match="--target x or y or digit"):
        digits.evaluate(table)
    assert digits.evaluate(table, target="digit").top1 > 0.9


def test_eval_shows_the_order_of_unnamed_classes_and_a_better_one(digits):
    unnamed = dlq.Model(replace(digits.bundle, ends=replace(digits.bundle.ends, labels=())))
    pixels, classes = (np.load(TEST_DIGITS)[key][:200] for key in "xy")
    used, better = unnamed.evaluate({"x": pixels, "y": np.array(WORDS)[classes]}).notes
    assert ", ".join(sorted(WORDS)) in used
    assert ", ".join(WORDS) in better
    assert unnamed.evaluate({"x": pixels, "y": classes}).notes == []


def test_labels_match_names_in_another_normal_form(digits):
    names = [f"{word} \u00e9" for word in WORDS]
    labels = np.array([f"{word} e\u0301" for word in WORDS])[CLASSES]
    assert digits.evaluate({"x": PIXELS, "y": labels}, labels=names).top1 > 0.9
    unnamed, mixed = (
        dlq.Model(replace(digits.bundle, ends=replace(digits.bundle.ends, labels=()))),
        [*"ABCDEFGHIJ", *"abcdefghij"],
    )
    pixels, classes = (np.load(TEST_DIGITS)[key][:200] for key in "xy")
    labels = np.array(mixed)[classes + 10 * (np.arange(200) % 9 == 8)]
    assert unnamed.evaluate({"x": pixels, "y": labels}).top1 > 0.9


def test_labels_that_nothing_needs_are_not_read(tmp_path):
    np.savez(tmp_path / "a.npz", x=PIXELS / 255, y=np.array([{}] * len(PIXELS)))
    model = dlq.quantize(MODEL, calibrate=tmp_path / "a.npz")
    assert len(model.run(tmp_path / "a.npz")["scores"]) == len(PIXELS)
