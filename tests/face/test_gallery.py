"""The gallery, its storage and the app's commands, with an embedder that is quick and poor."""

import json
import subprocess
import zlib

import numpy as np
import pytest
from PIL import Image

import dlq
from dlq.core.errors import DlqError
from dlq.face import Gallery, Recogniser, open_photo
from dlq.face.detector import camera_frame
from tests.face.support import KEY, credentials, feed, host_app, pixels_of
from tests.face.test_live_page import ASTRONAUT, running
from tests.support import Net, cli_json, run_on_host
from tests.support.browser import DESK, PHONE, browser, is_in_sight
from tests.support.faces import CROWDED, YUNET
from tests.support.public_models import DATA, MODELS

CAT = DATA / "photos" / "noface" / "chelsea.png"
AWKWARD = '<img src=x onerror=alert(1)> "é\\ %s%n'


@pytest.fixture(scope="module")
def small(shared, tmp_path_factory):
    work, net = tmp_path_factory.mktemp("small"), Net()
    means = net.AveragePool(net.input(1, 3, 112, 112), kernel_shape=[28, 28], strides=[28, 28])
    options = ("--embedder", net.save(work, net.Flatten(means)), "--mean", 128, "--std", 128)
    facts = cli_json("face", "setup", "--model", YUNET, "--out", work / "face", *options)
    assert facts["embedder"]["cycles"] > 0
    return dlq.load(work / "face")


@pytest.fixture(scope="module")
def recogniser(small):
    return Recogniser(small.folder)


def test_a_model_that_is_no_embedder_is_refused(shared, tmp_path):
    options = ("--embedder", MODELS / "resnet8.onnx", "--std", 1, "--out", tmp_path / "face")
    assert "112x112" in cli_json("face", "setup", "--model", YUNET, *options, status=1)["error"]
    assert not (tmp_path / "face").exists()


def test_a_gallery_refuses_what_it_cannot_hold(recogniser):
    gallery, vectors = Gallery(recogniser), np.random.default_rng(0).normal(size=(300, 48))
    for name in ("", "x" * 64, "é" * 32, "a\tb", "a\0b", "a\x7fb", "a\x85b", "\udcff"):
        with pytest.raises(DlqError, match="1 to 63 bytes"):
            gallery.enrol(name, vectors[0])
    for value in (0, np.nan, np.inf):
        with pytest.raises(DlqError, match="not finite"):
            gallery.enrol("x", np.full(48, value))
    for number in range(251):
        gallery.enrol(f"😀 {number}".ljust(60, "."), vectors[number])
    with pytest.raises(DlqError, match="is full"):
        gallery.enrol("one more", vectors[0])
    names = list(gallery.people)
    with pytest.raises(DlqError, match="has that name"):
        gallery.rename(names[0], names[1])
    gallery.forget(names[3])
    assert [gallery.match(vectors[i], 0.9)[0] for i in (2, 3, 250)] == [names[2], None, names[250]]
    assert gallery.match(np.zeros(48), -1) == (None, -1)


def altered(content, word, value):
    """With another number in its header, and the checksum that goes with that."""
    words = np.frombuffer(content, "<u4").copy()
    words[word] = value
    words[1] = zlib.crc32(words[2:].tobytes())
    return words.tobytes()


@pytest.fixture
def stored(recogniser, tmp_path):
    gallery = Gallery(recogniser)
    gallery.enrol("someone", np.ones(48))
    gallery.save(tmp_path / "saved")
    return (tmp_path / "saved").read_bytes()


def test_a_file_is_checked_before_it_is_used(recogniser, stored, tmp_path):
    cases = [
        (altered(stored, 3, 2), "newer version"),
        (altered(stored, 5, 1), r"another embedder \('net'\)"),
        (altered(stored, 7, 9999), "damaged"),
        (altered(stored, 16, 0xFF), "damaged"),
        (stored[:-1], "damaged"),
        (stored[:-1] + b"?", "damaged"),
    ]
    for content, cause in cases:
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(DlqError, match=cause):
            Gallery(recogniser, tmp_path / "file")


POWER_CUTS = """
#include <stdio.h>
#include <string.h>
#include "face_store.h"
static unsigned char flash[2][FACE_GALLERY_BYTES], before[2][FACE_GALLERY_BYTES];
static long power; /* the bytes that can still be erased or written */
static int read_slot(void *user, int slot, void *bytes, size_t count)
{
    return (void)user, memcpy(bytes, flash[slot], count) != NULL;
}
static int replace(void *user, int slot, const void *bytes, size_t count)
{
    (void)user;
    for (size_t i = 1024; i-- > 0 && power > 0; power--) flash[slot][i] = 0xff;
    for (size_t i = 0; i < count && power > 0; i++, power--)
        flash[slot][i] &= ((const unsigned char *)bytes)[i];
    return power > 0;
}
int main(void)
{
    static face_gallery gallery;
    face_store store = {read_slot, replace, NULL, 0, FACE_OK};
    const face_embedding face = {{1}};
    memset(flash, 0xff, sizeof flash);
    for (unsigned count = 0; count < 3; count++) {
        int old = 0, fresh = 0, is_saved = 0;
        memcpy(before, flash, sizeof flash);
        for (long cut = 0; !is_saved; cut += 7) {
            memcpy(flash, before, sizeof flash);
            for (int tries = 0; tries < 2 && !is_saved; tries++) { /* it may be cut twice */
                if (face_store_load(&store, &gallery)) return 1;
                if (face_enrol(&gallery, &"abc"[count], &face)) return 2;
                power = tries ? cut * 5 % 2000 : cut;
                is_saved = face_store_save(&store, &gallery) == FACE_OK;
            }
            if (face_store_load(&store, &gallery)) return 3;
            if (gallery.header.count == count + 1) fresh++;
            else if (gallery.header.count == count && !is_saved) old++;
            else return 4;
        }
        printf("%d ", old > 50 && fresh > 50);
    }
    flash[0][70] ^= 1;
    printf("%d ", face_store_load(&store, &gallery) == FACE_OK && gallery.header.count == 3);
    flash[1][70] ^= 1, power = 9999;
    printf("%d ", face_store_load(&store, &gallery) == FACE_ERROR_DAMAGED);
    printf("%d", face_store_save(&store, &gallery) == FACE_ERROR_DAMAGED && power == 9999);
    return 0;
}
"""


def test_a_power_cut_at_any_moment_leaves_the_old_gallery_or_the_new(small, tmp_path):
    assert run_on_host(POWER_CUTS, small.folder, tmp_path) == "1 1 1 1 1 1"


def typed(program, work, text):
    """The app's replies and its frames' reports. It ends when the input does."""
    done = subprocess.run([program], cwd=work, input=text, capture_output=True, timeout=120)
    assert done.returncode == 0, done.stderr
    lines = list(map(json.loads, done.stdout.splitlines()))
    return [line for line in lines if "command" in line], [x for x in lines if "command" not in x]


def close_up():
    return camera_frame(open_photo(ASTRONAUT).crop((100, 0, 360, 260)))[0].pixels


def names_in(reply):
    return [person["name"] for person in reply["people"]]


def test_the_serial_commands(small, tmp_path):
    program = host_app(small, tmp_path)
    feed(tmp_path, close_up(), pixels_of(CROWDED), close_up())
    (tmp_path / "repeat").touch()
    replies, frames = typed(program, tmp_path, f" enrol  Adé\bam \r\nname 1 {AWKWARD}\n".encode())
    assert list(map(names_in, replies)) == [[], ["Adam"], [AWKWARD]]
    assert len(frames) == 3  # the crowd was not enrolled

    (tmp_path / "frame1").unlink()
    wrong = [
        b"enrol \xff",
        b"enrol",
        b"name 2 x",
        b"name 1",
        b"forget x",
        b"erase",
        b"forget " + b"x" * 300,
    ]
    script = b"\n".join([*wrong, b"list", f"forget {AWKWARD}\n".encode()])
    (started, *refusals, listed, forgotten), (frame,) = typed(program, tmp_path, script)
    assert names_in(started) == names_in(listed) == [AWKWARD] == [frame["faces"][0]["name"]]
    assert ["error" in reply for reply in refusals] == [True] * len(wrong)
    assert names_in(forgotten) == []
    assert b"onerror" not in (tmp_path / "gallery").read_bytes()


@pytest.mark.parametrize(
    ("last", "cause"),
    [(CAT, "no face is in view"), (CROWDED, "several faces"), (None, "the camera sent no frame")],
)
def test_enrolling_gives_up_with_the_true_cause(small, tmp_path, last, cause):
    feed(tmp_path, pixels_of(CAT), *[b""] * 49, pixels_of(last) if last else b"", b"")
    replies, _ = typed(host_app(small, tmp_path), tmp_path, b"enrol nobody\n")
    assert cause in replies[1]["error"]


def on_a_white_wall(side, left=40):
    """A frame in which the face is about a third of `side` wide."""
    wall = Image.new("RGB", (160, 120), "white")
    wall.paste(open_photo(ASTRONAUT).crop((100, 0, 360, 260)).resize((side, side)), (left, 20))
    return camera_frame(wall)[0]


def test_a_face_is_near_enough_if_it_prints_as_20_wide(small, recogniser, stored, tmp_path):
    frames = [on_a_white_wall(side, left) for side in range(50, 64) for left in (40, 43)]
    found = [faces[0] for faces in map(recogniser.embed_frame, frames)]
    assert any(19.5 <= each.face.box[2] < 20 for each in found)
    feed(tmp_path, *(frame.pixels for frame in frames))
    (tmp_path / "gallery").write_bytes(stored)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([host_app(small, tmp_path)], cwd=tmp_path, **pipes) as app:
        faces = [json.loads(line)["faces"][0] for line in app.stdout.readlines()[1:]]
    assert {19, 20} <= {face["box"][2] for face in faces}
    for face, on_host in zip(faces, found, strict=True):
        is_near = face["box"][2] >= 20
        assert ("name" in face, "too_far" in face) == (is_near, not is_near)
        assert (on_host.embedding is not None) == is_near


def test_another_embedder_s_gallery_is_refused_and_kept(small, stored, tmp_path):
    program, foreign = host_app(small, tmp_path), altered(stored, 5, 1)
    feed(tmp_path, close_up(), close_up())
    (tmp_path / "gallery").write_bytes(foreign)
    replies, _ = typed(program, tmp_path, b"enrol me\nlist\n")
    assert ["another embedder" in reply["error"] for reply in replies] == [True] * 3
    assert (tmp_path / "gallery").read_bytes() == foreign
    replies, _ = typed(program, tmp_path, b"erase all\nenrol me\n")
    assert list(map(names_in, replies[1:])) == [[], ["me"]]


def test_the_page_says_too_far_and_shows_a_name_whole_and_as_text(small, tmp_path):
    record = """window.drawn = [];
        const pen = CanvasRenderingContext2D.prototype, write = pen.fillText;
        pen.fillText = function (text, x, y, most) {
            const behind = [...this.getImageData(x + 1, y, 1, 1).data], {canvas} = this;
            const right = x + Math.min(this.measureText(text).width, most);
            const zoom = canvas.clientWidth / canvas.width;
            const size = parseFloat(this.font.match(/[\\d.]+px/)) * zoom;
            drawn.push({text, isWhole: x >= 0 && right <= canvas.width, size, behind,
                        ink: this.fillStyle});
            write.call(this, text, x, y, most);
        };"""
    with (
        running(host_app(small, tmp_path, credentials()), tmp_path) as board,
        browser() as new_page,
    ):
        pages = [new_page(PHONE), new_page(DESK)]
        for page in pages:
            page.add_init_script(record)
            page.goto(f"http://127.0.0.1:{board.port}/{KEY}")

        def check(status, caption, picture):
            for page in pages:
                page.get_by_text(status).wait_for()
                last = page.evaluate("drawn.at(-1)")
                page.screenshot(path=tmp_path / f"{picture}-{page.viewport_size['width']}.png")
                assert (last["text"], last["isWhole"], round(last["size"])) == (caption, True, 15)
                assert (last["ink"], last["behind"]) == ("#ffffff", [0, 0, 0, 255])
                assert page.locator("img").count() == 0 and is_in_sight(page, "#status")

        (tmp_path / "slow").touch()  # or the enrolment would give up before it is seen
        feed(tmp_path, on_a_white_wall(48).pixels)
        board.process.stdin.write(f"enrol {AWKWARD}\n".encode()), board.process.stdin.flush()
        check("Waiting to enrol: the face is too far", "too far", "far")
        feed(tmp_path, on_a_white_wall(90, left=92).pixels)
        (tmp_path / "slow").unlink()
        check(f"ms: {AWKWARD}", AWKWARD, "edge")
