"""The live page, served by the app's host build on 127.0.0.1."""

import http.client
import json
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

from dlq.core.image import Frame
from tests.face.support import KEY, check_report, credentials, feed, host_app, pixels_of
from tests.support.browser import DESK, PHONE, browser, is_in_sight
from tests.support.faces import CROWDED
from tests.support.public_models import DATA

ASTRONAUT = DATA / "photos" / "face" / "astronaut.png"
GREEN = [0x3D, 0xDC, 0x84]


@dataclass
class Board:
    process: subprocess.Popen
    port: int
    serial: Path

    def get(self, path):
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        connection.request("GET", path)
        with connection.getresponse() as reply:
            return reply.status, reply.read()


def wait_for(condition):
    deadline = time.monotonic() + 60
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@contextmanager
def running(program, tmp_path):
    serial = tmp_path / "serial"
    feed(tmp_path, pixels_of(ASTRONAUT))
    (tmp_path / "repeat").touch()
    with (
        serial.open("w") as output,
        subprocess.Popen([program], cwd=tmp_path, stdin=subprocess.PIPE, stdout=output) as process,
    ):
        try:
            found = wait_for(lambda: re.search(r"stand-in port: (\d+)\n{", serial.read_text()))
            yield Board(process, int(found[1]), serial)
            assert process.poll() is None or process.returncode < 0, "the app failed"
        finally:
            process.kill()


@pytest.fixture
def board(library, tmp_path):
    with running(host_app(library, tmp_path, credentials()), tmp_path) as started:
        yield started


def test_only_the_key_shows_the_camera(board):
    for path in ("/", "/frame", "//frame", f"/{KEY[:-1]}/frame", f"/{KEY}x/frame"):
        assert board.get(path) == (404, b"")
    assert board.get(f"/{KEY}")[1].startswith(b"<!doctype html>")


def test_each_viewer_gets_a_frame_with_its_own_faces(board, detector):
    with ThreadPoolExecutor(3) as viewers:
        for status, body in viewers.map(board.get, [f"/{KEY}/frame"] * 3):
            report, pixels = body.split(b"\n", 1)
            assert (status, pixels) == (200, pixels_of(ASTRONAUT))
            check_report(json.loads(report), detector, ASTRONAUT)


def test_a_viewer_who_leaves_stops_nothing(board):
    connection = http.client.HTTPConnection("127.0.0.1", board.port)
    connection.request("GET", f"/{KEY}/frame")
    connection.close()
    assert board.get(f"/{KEY}/frame")[0] == 200
    lines = board.serial.read_text().count("\n")
    wait_for(lambda: board.serial.read_text().count("\n") > lines + 1)


def test_the_page_follows_the_camera(board, tmp_path):
    with browser() as new_page:
        page = new_page((900, 800))

        def color(x, y):
            script = "([x, y]) => [...document.querySelector('canvas').getContext('2d')"
            return page.evaluate(script + ".getImageData(x, y, 1, 1).data]", [x, y])[:3]

        page.goto(f"http://127.0.0.1:{board.port}/{KEY}")
        page.get_by_text(re.compile(r"^1 face in \d+ ms$")).wait_for()
        (face,) = json.loads(board.get(f"/{KEY}/frame")[1].split(b"\n")[0])["faces"]
        x, y, width, height = (5 * length for length in face["box"])
        assert color(x, y + height // 2) == color(x + width // 2, y + height) == GREEN
        assert all(color(5 * x, 5 * y) == GREEN for x, y in face["landmarks"])
        picture = Frame(pixels_of(ASTRONAUT), 160, 120, "rgb565").decode()
        for x, y in ((20, 70), (40, 85), (75, 15), (150, 60)):
            np.testing.assert_allclose(color(5 * x + 2, 5 * y + 2), picture[y, x], atol=4)
        page.screenshot(path=tmp_path / "one.png")

        feed(tmp_path, b"")
        page.get_by_text("the camera sent no frame").wait_for()
        assert page.locator("canvas.stale").count() == 1
        feed(tmp_path, pixels_of(CROWDED))
        page.get_by_text(re.compile(r"^\d+ faces in")).wait_for()
        assert page.locator("canvas.stale").count() == 0
        page.set_viewport_size({"width": 360, "height": 640})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.screenshot(path=tmp_path / "several.png")

        board.process.kill()
        page.get_by_text("the board does not answer").wait_for()


def test_two_viewers_follow_a_camera_whose_frames_take_5_s(board, tmp_path):
    (tmp_path / "slow").touch()
    watch = """() => { window.shown = []; const status = document.querySelector("#status");
        new MutationObserver(() => shown.push(status.textContent))
            .observe(status, {childList: true}) }"""
    with browser() as new_page:
        pages = [new_page(PHONE), new_page(DESK)]
        for page in pages:
            page.goto(f"http://127.0.0.1:{board.port}/{KEY}")
            page.evaluate(watch)
        for photo, text in ((CROWDED, r"^\d+ faces in"), (ASTRONAUT, "^1 face in")):
            feed(tmp_path, pixels_of(photo))
            for page in pages:
                page.get_by_text(re.compile(text)).wait_for()
        # Each saw every frame, and never an error. Their first may differ.
        phone, desk = (page.evaluate("shown") for page in pages)
        assert phone[-2:] == desk[-2:] and not any("No picture" in each for each in phone + desk)


def test_the_status_and_the_picture_are_in_sight_with_a_trailing_slash(board):
    with browser() as new_page:
        for size in (PHONE, DESK, (1366, 650)):
            (page := new_page(size)).goto(f"http://127.0.0.1:{board.port}/{KEY}/")
            page.get_by_text("1 face in").wait_for()
            assert is_in_sight(page, "#status") and is_in_sight(page, "canvas")
            box = page.locator("canvas").bounding_box()
            assert box["width"] / box["height"] == pytest.approx(4 / 3, abs=0.01)
