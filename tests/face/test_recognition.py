"""MobileFaceNet in int16, and the example that names faces with it."""

import json

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from examples.face_recognition import recognise
from tests.support.faces import measure_embedding, orl, quantize_embedder


@pytest.fixture(scope="module")
def embedder(shared):
    return quantize_embedder()


@pytest.fixture
def example(library, embedder):
    def run(*arguments, status=0):
        options = ("--library", library.folder, "--embedder", embedder.folder)
        words = list(map(str, [*options, *arguments]))
        result = CliRunner().invoke(recognise.main, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        return result.output

    return run


def photos_of(person):
    pictures, people = orl()
    return [Image.fromarray(picture) for picture in pictures[people == person]]


def side_by_side(*photos):
    return Image.fromarray(np.hstack(photos))


def test_pair_auc_is_within_0_002_of_float(embedder):
    floats, fixed = measure_embedding(embedder, *orl())
    assert floats > 0.98
    assert abs(fixed - floats) <= 0.002


@pytest.mark.parametrize("turn", [1, 0.6 + 0.3j, 3 - 2j])
def test_align_brings_landmarks_onto_the_template(turn):
    points = recognise.TEMPLATE @ (1, 1j) * turn + (150 + 300j)
    centres = np.arange(900) + 0.5
    distances = np.abs((centres + 1j * centres[:, None])[..., None] - points).min(axis=2)
    photo = Image.fromarray(distances < 4 * abs(turn)).convert("RGB")
    landmarks = np.c_[points.real, points.imag]
    rows, columns = np.nonzero(recognise.align(photo, landmarks)[..., 0] > 127)
    bright = np.c_[columns, rows] + 0.5
    for target in recognise.TEMPLATE:
        spot = bright[np.linalg.norm(bright - target, axis=1) < 8]
        assert np.linalg.norm(spot.mean(axis=0) - target) < 0.5


def test_it_names_the_enrolled_and_no_stranger(example, tmp_path):
    names = {0: "subject 0", 2: "sujet n° 2 <%s>"}
    for person, name in names.items():
        (tmp_path / "people" / name).mkdir(parents=True)
        for number, photo in enumerate(photos_of(person)[:2]):
            photo.save(tmp_path / "people" / name / f"{number}.PNG")
    (tmp_path / "people" / ".DS_Store").touch()
    group = side_by_side(photos_of(2)[2], photos_of(3)[0], photos_of(0)[2].rotate(5))
    group.save(tmp_path / "group.png")
    Image.new("RGB", (64, 64)).save(tmp_path / "dark.png")

    faces = json.loads(example(tmp_path / "people", tmp_path / "group.png", "--json"))["faces"]
    faces.sort(key=lambda face: face["box"][0])
    assert [face["name"] for face in faces] == [names[2], None, names[0]]
    text = example(tmp_path / "people", tmp_path / "group.png", tmp_path / "dark.png")
    for part in (names[2], "a stranger", "dark.png: no face", "modelled cycles"):
        assert part in text


def test_it_refuses_what_it_cannot_enrol(example, digits, tmp_path):
    two = tmp_path / "two.png"
    assert "holds no photos" in example(tmp_path, two, status=1)
    side_by_side(photos_of(0)[0], photos_of(1)[0]).save(two)
    assert "folder with the person's name" in example(tmp_path, two, status=1)
    (tmp_path / "someone").mkdir()
    two = two.rename(tmp_path / "someone" / "two.png")
    assert "shows 2 faces" in example(tmp_path, two, status=1)
    assert "112x112" in example(tmp_path, two, "--embedder", digits.folder, status=1)
