"""The app and the sketch, from their own platformio.ini, with a stand-in camera."""

import json
import re
import shutil
import subprocess

import numpy as np
import pytest
from PIL import Image

import dlq
from dlq.core.errors import DlqError
from dlq.engines import qemu
from dlq.face import open_photo
from dlq.face.detector import camera_frame
from dlq.face.library import APP
from tests.face.support import KEY, check_report, credentials, feed, host_app, pixels_of
from tests.support import cli_json
from tests.support.docs import compile_snippets
from tests.support.faces import CROWDED
from tests.support.offline_pio import beside, pio_run
from tests.support.public_models import DATA, ROOT

CAT = DATA / "photos" / "noface" / "chelsea.png"


def lines_of(program, work):
    done = subprocess.run([program], cwd=work, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout.splitlines()


def test_pio_builds_the_app_and_it_runs_on_the_emulator(library, detector, emulator, tmp_path):
    """The emulator has no network functions, so this also shows that the default needs none."""
    program = pio_run(beside(library, APP), "esp32cam", tmp_path, ["camera", "network"])
    feed(tmp_path, pixels_of(CROWDED))
    output, (reading,) = qemu.run_program(program, tmp_path, 600)
    report = json.loads(output)
    assert len(report["faces"]) >= 5
    check_report(report, detector, CROWDED)
    assert reading.cycles <= 38_000_000


def test_pio_builds_the_sketch_and_it_runs_on_the_host(library, detector, tmp_path):
    sketch = beside(library, ROOT / "examples" / "arduino_face_detect")
    program = pio_run(sketch, "esp32cam", tmp_path, ["camera", "arduino"])
    feed(tmp_path, b"", pixels_of(CROWDED)[:-2], pixels_of(CAT), pixels_of(CROWDED))
    (tmp_path / "ov3660").touch()
    timeout, short, *found = lines_of(program, tmp_path)
    assert "no frame" in timeout
    assert "not raw pixels" in short
    scale = np.tile(camera_frame(photo := open_photo(CROWDED))[1], 2)
    np.testing.assert_allclose(
        np.array([re.findall(r"-?[\d.]+", line) for line in found], float),
        [[face.score, *face.box * scale] for face in detector.detect(photo)],
        atol=0.501,
    )


def test_the_app_outlives_bad_frames_and_starts_no_network(library, detector, tmp_path):
    program = host_app(library, tmp_path)
    (line,) = lines_of(program, tmp_path)
    assert "camera did not start" in json.loads(line)["error"]

    feed(tmp_path, b"", pixels_of(CROWDED)[:-2], pixels_of(CAT), pixels_of(CROWDED))
    timeout, short, empty, crowded = map(json.loads, lines_of(program, tmp_path))
    assert "no frame" in timeout["error"]
    assert "not raw pixels" in short["error"]
    assert empty["faces"] == []
    check_report(crowded, detector, CROWDED)


def test_the_app_decodes_jpeg_with_the_driver_s_decoder(library, detector, tmp_path):
    program = host_app(library, tmp_path, defines=["-DCAMERA_JPEG=1"])
    feed(tmp_path, pixels_of(CROWDED)[:-2], pixels_of(CROWDED))
    damaged, crowded = map(json.loads, lines_of(program, tmp_path))
    assert "damaged JPEG" in damaged["error"]
    check_report(crowded, detector, CROWDED)


def test_the_app_turns_the_picture_upright(library, detector, tmp_path):
    feed(tmp_path, pixels_of(CROWDED))
    (tmp_path / "ov3660").touch()
    check_report(json.loads(*lines_of(host_app(library, tmp_path), tmp_path)), detector, CROWDED)

    (tmp_path / "ov3660").unlink()
    feed(tmp_path, np.frombuffer(pixels_of(CROWDED), np.uint8).reshape(120, -1)[::-1].tobytes())
    turned = host_app(library, tmp_path, defines=["-DCAMERA_UPSIDE_DOWN=1"])
    check_report(json.loads(*lines_of(turned, tmp_path)), detector, CROWDED)


@pytest.mark.parametrize("board", ["xiao_esp32s3", "esp32s3cam"])
def test_the_app_builds_for_the_s3_camera_boards(library, detector, emulator, tmp_path, board):
    cli_json("face", "app", tmp_path / "app", "--library", library.folder, "--board", board)
    assert f"default_envs = {board}" in (tmp_path / "app" / "platformio.ini").read_text()
    program = pio_run(tmp_path / "app", board, tmp_path, ["camera", "network"])
    feed(tmp_path, pixels_of(CROWDED)[:-2])
    assert "not raw pixels" in qemu.run_program(program, tmp_path, 60)[0]


def test_the_app_reports_saturation_and_goes_on(library, tmp_path):
    """No frame makes the real model saturate, so the detector is replaced."""
    folder = shutil.copytree(library.folder, tmp_path / "library")
    source = folder / "src" / "yunet.c"
    call = "return dlq_detect_into"
    fault = f"if (frame) return context->saturated_layer = 5, DLQ_ERROR_SATURATED;\n    {call}"
    source.write_text(source.read_text().replace(call, fault))
    feed(tmp_path, pixels_of(CAT), pixels_of(CAT))
    reports = map(json.loads, lines_of(host_app(dlq.load(folder), tmp_path), tmp_path))
    assert [(r["saturated_layer"], "faces" in r) for r in reports] == [(5, False)] * 2


def test_the_app_command_says_what_would_stop_the_build(library, tmp_path):
    facts = cli_json("face", "app", tmp_path / "my app", "--library", library.folder)
    assert any("no space in its path" in obstacle for obstacle in facts["obstacles"])


def test_the_page_s_snippet_compiles(library, tmp_path):
    compile_snippets("face.md", library.folder, tmp_path)


def test_a_crowd_gives_its_best_sixteen_faces(library, detector, tmp_path):
    head = open_photo(DATA / "photos" / "face" / "astronaut.png").crop((150, 40, 294, 184))
    crowd = Image.fromarray(np.tile(head.resize((26, 30)), (4, 6, 1)))
    faces = detector.detect(crowd)
    assert len(faces) > 16
    feed(tmp_path, camera_frame(crowd)[0].pixels)
    (line,) = lines_of(host_app(library, tmp_path), tmp_path)
    scores = [face["score"] for face in json.loads(line)["faces"]]
    np.testing.assert_allclose(scores, [face.score for face in faces[:16]], atol=0.0051)


def test_credentials_of_full_length_reach_the_driver_as_text(library, tmp_path):
    ssid, password = '%s "é' + "n" * 26, "%n\\" + "p" * 61
    header = credentials(*(json.dumps(text, ensure_ascii=False) for text in (ssid, password)))
    feed(tmp_path, b"")
    lines = lines_of(host_app(library, tmp_path, header), tmp_path)
    assert lines[:3] == [
        f"stand-in network: {ssid}|{password}|3",
        "Wi-Fi is not connected (reason 201); trying again",
        f"Live page: http://127.0.0.1/{KEY}",
    ]


@pytest.mark.parametrize("key", ["", "short", "long enough, with spaces"])
def test_wifi_stays_off_without_a_good_key(library, tmp_path, key):
    feed(tmp_path, pixels_of(CAT))
    notice, report = lines_of(host_app(library, tmp_path, credentials(key=key)), tmp_path)
    assert notice.startswith("Wi-Fi stays off: PAGE_KEY")
    assert json.loads(report)["faces"] == []


def test_credentials_that_cannot_work_stop_the_build(library, tmp_path):
    unfilled = (APP / "src" / "wifi_credentials.example.h").read_text()
    with pytest.raises(DlqError, match="WIFI_SSID takes"):
        host_app(library, tmp_path, unfilled)
    with pytest.raises(DlqError, match="WIFI_PASSWORD takes"):
        host_app(library, tmp_path, credentials(password='""'))
