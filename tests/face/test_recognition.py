"""Recognition with MobileFaceNet: its accuracy, the commands, and the app from frame to name."""

import json
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

from dlq.engines import qemu
from dlq.face import Gallery, Recogniser
from dlq.face.detector import camera_frame
from dlq.face.library import APP
from dlq.face.recogniser import MIN_SIMILARITY
from tests.face.support import feed
from tests.support import cli, cli_json
from tests.support.docs import compile_snippets
from tests.support.faces import (
    embed_photos,
    measure_embedding,
    orl,
    pair_similarities,
    unit,
    write_recogniser,
)
from tests.support.offline_pio import beside, pio_run


@pytest.fixture(scope="module")
def models(shared, tmp_path_factory):
    return write_recogniser(tmp_path_factory.mktemp("root") / "coefficients" / "face")


@pytest.fixture(scope="module")
def recogniser(models):
    return Recogniser(models[0].folder)


def photos_of(person):
    pictures, people = orl()
    return [Image.fromarray(picture) for picture in pictures[people == person]]


def side_by_side(*photos):
    return Image.fromarray(np.hstack(photos))


def test_8_bit_weights_fit_and_keep_the_pair_auc(models):
    assert models[1].profile().flash_bytes <= 1.25 * 2**20
    floats, fixed = measure_embedding(models[1], *(each[:100] for each in orl()))
    assert floats > 0.95
    assert abs(fixed - floats) <= 0.002


def test_camera_frames_accept_a_person_and_nobody_else(recogniser):
    pictures, people = orl()
    vectors = embed_photos(recogniser, map(Image.fromarray, pictures))
    same, different = pair_similarities(vectors, people)
    assert np.mean(same >= MIN_SIMILARITY) >= 0.93
    assert np.mean(different >= MIN_SIMILARITY) <= 1e-4


def test_a_tilt_hardly_changes_an_embedding(recogniser):
    photos = [photos_of(person)[0] for person in (0, 2, 3)]
    upright = unit(embed_photos(recogniser, photos))
    for degrees in (15, -25):
        tilted = embed_photos(recogniser, (photo.rotate(degrees) for photo in photos))
        assert (unit(tilted) * upright).sum(1).min() > 0.8


def test_a_large_photo_gives_the_small_one_s_embedding(recogniser):
    photo = photos_of(0)[0]
    (small,), (large,) = (recogniser.embed(photo.resize((92 * n, 112 * n))) for n in (1, 40))
    assert unit(small.embedding) @ unit(large.embedding) > 0.95
    np.testing.assert_allclose(large.face.landmarks / 40, small.face.landmarks, atol=2)


def test_the_commands_name_the_enrolled_and_no_stranger(models, tmp_path):
    options = ("--library", models[0].folder, "--gallery", tmp_path / "people.gallery")
    names = {0: "subject 0", 2: 'sujet n° 2 <%s> "\\'}
    for person, name in names.items():
        (tmp_path / "people" / name).mkdir(parents=True)
        for number, photo in enumerate(photos_of(person)[:2]):
            photo.save(tmp_path / "people" / name / f"{number}.PNG")
    (tmp_path / "people" / ".DS_Store").touch()
    enrolled = cli_json("face", "enrol", tmp_path / "people", *options)["people"]
    assert {person["name"]: person["photos"] for person in enrolled} == dict.fromkeys(
        names.values(), 2
    )

    group = side_by_side(photos_of(2)[2], photos_of(3)[0], photos_of(0)[2].rotate(15))
    group.save(tmp_path / "group.png")
    Image.new("RGB", (64, 64)).save(tmp_path / "dark.png")
    faces = cli_json("face", "recognise", tmp_path / "group.png", *options)["faces"]
    faces.sort(key=lambda face: face["box"][0])
    assert [face["name"] for face in faces] == [names[2], None, names[0]]

    cli_json("face", "forget", names[0], *options)
    cli_json("face", "rename", names[2], "[b]Zoe\u0308", *options)
    assert "[b]Zoë" in cli("face", "people", *options).stdout
    text = cli("face", "recognise", tmp_path / "group.png", tmp_path / "dark.png", *options).stdout
    assert (text.count("a stranger"), text.count("[b]Zoë"), text.count("no face")) == (2, 1, 1)


def test_the_commands_refuse_what_they_cannot_enrol(models, library, tmp_path):
    gallery, two = tmp_path / "people.gallery", tmp_path / "two.png"

    def refusal(*arguments, folder=models[0].folder):
        return cli_json("face", *arguments, "--library", folder, "--gallery", gallery, status=1)[
            "error"
        ]

    assert "holds no photos" in refusal("enrol", tmp_path)
    side_by_side(photos_of(0)[0], photos_of(1)[0]).save(two)
    assert "Give --name" in refusal("enrol", two)
    assert "shows 2 faces" in refusal("enrol", two, "--name", "both")
    assert "holds no embedder" in refusal("enrol", two, "--name", "both", folder=library.folder)
    assert "there is no gallery" in refusal("recognise", two)
    photos_of(0)[0].save(two)
    assert "1 to 63 bytes" in refusal("enrol", two, "--name", "a\nb")
    gallery.write_text("my notes")
    assert "is no gallery" in refusal("enrol", two, "--name", "someone")
    assert gallery.read_text() == "my notes"


def test_the_app_fits_and_goes_from_frame_to_name_on_the_emulator(
    models, recogniser, emulator, tmp_path
):
    gallery = Gallery(recogniser)
    for person, name in ((0, "first"), (2, 'a "friend"')):
        gallery.enrol(name, embed_photos(recogniser, photos_of(person)[:1])[0])
    gallery.save(tmp_path / "gallery")
    program = pio_run(beside(models[0], APP), "esp32cam", tmp_path, ["camera", "network"])
    rows = [line.split(", ") for line in (APP / "partitions.csv").read_text().splitlines()[1:]]
    ends = {row[0]: int(row[3], 16) + int(row[4], 16) for row in rows}
    assert ends["factory"] + 2 * 65536 == ends["gallery"] == 4 << 20
    assert program.stat().st_size + 1_500_000 < ends["factory"]  # that much for ESP-IDF and Wi-Fi

    frame = camera_frame(photos_of(2)[3].rotate(15).convert("RGB"))[0]
    feed(tmp_path, frame.pixels)
    started, report = map(json.loads, qemu.run_program(program, tmp_path, 900)[0].splitlines())
    assert [person["name"] for person in started["people"]] == list(gallery.people)
    (face,) = report["faces"]
    name, similarity = gallery.match(recogniser.embed_frame(frame)[0].embedding)
    assert face["name"] == name == 'a "friend"'
    assert face["similarity"] == pytest.approx(similarity, abs=0.02)


def test_the_page_s_snippets_compile(models, tmp_path):
    compile_snippets("recognition.md", models[0].folder, tmp_path)


def test_two_enrolments_at_once_are_both_kept(models, tmp_path):
    options = ["--gallery", tmp_path / "people.gallery", "--library", models[0].folder]
    people, running = np.unique(orl()[1])[:2], []
    for name, person in zip("ab", people, strict=True):
        photos_of(person)[0].save(photo := tmp_path / f"{name}.png")
        command = [sys.executable, "-m", "dlq", "face", "enrol", photo, "--name", name, *options]
        running.append(subprocess.Popen(command))
    assert [each.wait() for each in running] == [0, 0]
    assert {each["name"] for each in cli_json("face", "people", *options)["people"]} == {"a", "b"}
