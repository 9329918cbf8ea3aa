"""dlq face. Downloads only ever go to a server that the test starts."""

import hashlib
import json
import shlex
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest
from PIL import Image

from dlq.face import download
from dlq.face.library import APP
from tests.support import Net, cli, cli_json, python_with_wheel, require
from tests.support.docs import lines_in
from tests.support.faces import YUNET, iou
from tests.support.offline_pio import pio
from tests.support.public_models import DATA, MODELS, ROOT

ASTRONAUT = DATA / "photos" / "face" / "astronaut.png"
ASTRONAUTS_FACE = (180, 66, 84, 99)


@pytest.fixture
def mirror(shared, monkeypatch):
    """A local server's address. It also takes the place of the pinned URL."""
    model = YUNET.read_bytes()
    bodies = {
        "/yunet.onnx": model,
        "/changed": model[:-1] + b"?",
        "/longer": model + bytes(2 << 20),
        "/login": b"<html>Sign in to use this network</html>",
        "/cut": model[:1000],
    }

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path == "/hang-up":
                return
            if self.path not in bodies:
                self.send_error(404)
                return
            self.send_response(200)
            self.send_header("Content-Length", max(len(model), len(bodies[self.path])))
            self.end_headers()
            self.wfile.write(bodies[self.path])

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.handle_error = lambda *_: None  # dlq hangs up on a body that is too long
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}"
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr("dlq.cli.face.URL", f"{address}/yunet.onnx")
        yield address
        server.shutdown()


def contents(folder):
    return {p.relative_to(folder): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def refusal(*arguments):
    return cli_json("face", *arguments, status=1)["error"]


def test_the_pin_names_the_file_that_is_measured(shared):
    assert hashlib.sha256(YUNET.read_bytes()).hexdigest() == download.SHA256
    assert download.URL.startswith("https://")
    assert download.URL.endswith(f"/{YUNET.name}")


def test_the_defaults_lead_from_nothing_to_a_marked_photo(mirror, library, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "`dlq face setup`" in refusal("detect", ASTRONAUT)
    result = cli("face", "setup")
    assert result.exit_code == 0, result.output
    assert f"downloading {mirror}" in result.stderr
    assert contents(tmp_path / "coefficients" / "face") == contents(library.folder)

    result = cli("face", "detect", ASTRONAUT, "--out", "marked.png")
    assert "The host engine found 1 face, drawn in marked.png." in result.stdout
    before, after = (np.asarray(Image.open(p).convert("RGB")) for p in (ASTRONAUT, "marked.png"))
    changed = (before != after).any(axis=2)
    x, y, width, height = ASTRONAUTS_FACE
    assert changed[y + height // 2, x - 4 : x + 4].any()
    assert changed[y + height - 4 : y + height + 4, x + width // 2].any()
    assert not changed[y + height + 10 :].any()


@pytest.mark.parametrize("page", ["face.md", "recognition.md"])
def test_a_page_s_commands_run(page, mirror, emulator, tmp_path, monkeypatch):
    """With a small embedder in MobileFaceNet's place, and without the upload."""
    monkeypatch.chdir(tmp_path)
    net = Net()
    means = net.AveragePool(net.input(1, 3, 112, 112), kernel_shape=[28, 28], strides=[28, 28])
    net.save(tmp_path, net.Flatten(means), file="mobilefacenet.onnx")
    (tmp_path / "people" / "somebody").mkdir(parents=True)
    for photo in ("photo.jpg", "ada.jpg", "group.jpg", "people/somebody/1.jpg"):
        Image.open(ASTRONAUT).convert("RGB").save(photo)
    for line in lines_in(page, "sh"):
        program, *words = shlex.split(line, comments=True)
        if program == "pio":
            pio(tmp_path, *words[: words.index("-t")], stand_ins=["camera", "network"])
        else:
            assert (result := cli(*words)).exit_code == 0, result.output
    assert list(tmp_path.glob("camera/.pio/build/esp32cam/*.elf"))


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("/changed", "SHA-256"),
        ("/longer", "SHA-256"),
        ("/login", "SHA-256"),
        ("/cut", "SHA-256"),
        ("/missing", "404"),
        ("/hang-up", "closed connection"),
    ],
)
def test_a_bad_download_is_refused_and_writes_nothing(mirror, tmp_path, path, cause):
    message = refusal("setup", "--url", mirror + path, "--out", tmp_path / "face")
    assert cause in message
    assert "--model" in message
    assert not list(tmp_path.iterdir())


def test_a_file_that_is_no_yunet_is_refused(shared, tmp_path):
    (tmp_path / "cut.onnx").write_bytes(YUNET.read_bytes()[:1000])
    for model in (MODELS / "vww.onnx", tmp_path / "cut.onnx", tmp_path / "missing.onnx"):
        assert f"{model} as YuNet" in refusal("setup", "--model", model, "--out", tmp_path / "face")
    assert not (tmp_path / "face").exists()


def test_the_larger_yunet_works_too(shared, tmp_path):
    cli_json("face", "setup", "--model", MODELS / "yunet_n_320_320.onnx", "--out", tmp_path)
    (face,) = cli_json("face", "detect", ASTRONAUT, "--library", tmp_path)["faces"]
    assert iou(face["box"], ASTRONAUTS_FACE) > 0.7


def test_photos_as_people_save_them_give_the_same_face(library, tmp_path):
    photo, sideways = Image.open(ASTRONAUT), Image.Exif()
    sideways[0x0112] = 6
    photo.rotate(90).save(tmp_path / "ROTATED.JPG", exif=sideways, quality=95)
    photo.convert("CMYK").save(tmp_path / "print.jpg", quality=95)
    photo.convert("RGBA").save(tmp_path / "alpha.png")
    photo.quantize().save(tmp_path / "palette.gif")
    Image.fromarray(np.asarray(photo.convert("L"), np.uint16) * 257).save(tmp_path / "deep.png")
    for path in list(tmp_path.iterdir()):
        options = ("--library", library.folder, "--out", tmp_path / "OUT.JPEG")
        (face,) = cli_json("face", "detect", path, *options)["faces"]
        assert iou(face["box"], ASTRONAUTS_FACE) > 0.8, path


def test_min_score_decides_what_counts(library):
    arguments = ("face", "detect", ASTRONAUT, "--library", library.folder, "--min-score")
    assert cli_json(*arguments, 0.99)["faces"] == []
    assert len(cli_json(*arguments, 0.01)["faces"]) > 1
    assert "above 0" in cli_json(*arguments, "nan", status=1)["error"]


def test_detect_refuses_bad_input_and_keeps_the_photo(library, digits, tmp_path):
    photo, options = tmp_path / "photo.png", ("--library", library.folder)
    shutil.copyfile(ASTRONAUT, photo)
    (tmp_path / "text.jpg").write_text("no picture")
    assert "also an input" in refusal("detect", photo, "--out", photo, *options)
    assert ".jpg or .png" in refusal("detect", photo, "--out", tmp_path / "a.txt", *options)
    assert "cannot read the picture" in refusal("detect", tmp_path / "text.jpg", *options)
    assert "no face detector" in refusal("detect", photo, "--library", digits.folder)
    assert photo.read_bytes() == ASTRONAUT.read_bytes()


def test_app_copies_every_source_but_no_credentials(library, tmp_path, monkeypatch):
    source, app = tmp_path / "source", tmp_path / "app"
    shutil.copytree(APP, source, ignore=shutil.ignore_patterns(".pio", "managed_components"))
    (source / "src" / "wifi_credentials.h").write_text("secret")
    monkeypatch.setattr("dlq.face.library.APP", source)
    cli_json("face", "app", app, "--library", library.folder)
    missing = contents(source / "src").keys() - contents(app / "src").keys()
    assert [path.name for path in missing] == ["wifi_credentials.h"]


def test_app_overwrites_neither_edits_nor_a_model(library, tmp_path):
    app, model = tmp_path / "app", shutil.copytree(library.folder, tmp_path / "model")
    cli_json("face", "app", app, "--library", model)
    (app / "src" / "face_app.c").write_text("mine")
    before = contents(tmp_path)
    assert "was edited" in refusal("app", app, "--library", model)
    assert "holds a model" in refusal("app", model, "--library", model)
    assert contents(tmp_path) == before


def test_git_ignores_credentials_and_weights():
    require("git")
    for path in ("firmware/face_detect/src/wifi_credentials.h", "coefficients/face/model.dlq"):
        assert subprocess.run(["git", "check-ignore", "-q", path], cwd=ROOT).returncode == 0


def test_the_commands_work_from_a_wheel(shared, tmp_path):
    python = python_with_wheel(tmp_path)
    python("-m", "dlq", "face", "setup", "--model", YUNET)
    assert len(json.loads(python("-m", "dlq", "face", "detect", ASTRONAUT, "--json"))["faces"]) == 1
    python("-m", "dlq", "face", "app", "camera")
    assert "symlink://../coefficients/face\n" in (tmp_path / "camera/platformio.ini").read_text()
