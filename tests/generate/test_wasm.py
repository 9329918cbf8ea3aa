"""The WebAssembly builds in Node, and the digit page in Chromium."""

import io
import json
import math
import os
import re
import shutil
import subprocess
import sys
import time

import numpy as np
import pytest
from PIL import Image

import dlq
from dlq.demo import CALIBRATION, MODEL, TEST_DIGITS
from tests.generate.support import field, generate, run, weights
from tests.support import Net, cli, cli_json, require
from tests.support.browser import DESK, PHONE, browser, is_in_sight
from tests.support.docs import blocks_in, lines_in
from tests.support.public_models import ROOT


@pytest.fixture(autouse=True)
def tools():
    pytest.importorskip("ziglang")
    require("node")


def in_node(folder, name, script, given=None):
    """Runs `script` on `model` and `given`, and returns its result."""
    (folder / "given.json").write_text(json.dumps(given))
    (folder / "test.mjs").write_text(f"""
        import {{ readFileSync }} from "node:fs";
        import {{ load }} from "./wasm/{name}.mjs";
        const model = await load(), given = JSON.parse(readFileSync("given.json"));
        const failure = (work) => {{ try {{ work(); }} catch (error) {{ return error.message; }} }};
        const plain = (_, value) => (ArrayBuffer.isView(value) ? [...value] : value);
        console.log(JSON.stringify({script}, plain));""")
    return json.loads(run("node", "test.mjs", cwd=folder))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("wasm")
    cli_json("quantize", MODEL, "--out", out, "--calibrate", CALIBRATION, "--std", 255, "--wasm")
    return out


def test_int16_is_bit_equal_on_a_thousand_digits(folder):
    digits = np.load(TEST_DIGITS)["x"]
    shifts = [(0, 0), (1, 0), (0, 1), (-1, 0), (0, -1)]
    digits = np.concatenate([np.roll(digits, shift, (1, 2)) for shift in shifts])
    assert len(np.unique(digits, axis=0)) == 1000
    script = """given.map((pixels) => [
        model.run(pixels.map((level) => level / 255)),
        model.runImage({ width: 28, height: 28, data: pixels.flatMap((p) => [p, p, p, 255]) }),
    ].map((outputs) => outputs.scores))"""
    scores = np.array(in_node(folder, "digits", script, digits.reshape(1000, -1).tolist()))
    expected = dlq.load(folder).run(digits)["scores"]
    np.testing.assert_array_equal(scores, np.stack([expected] * 2, axis=1))


def test_an_image_of_any_size_is_read_as_python_reads_it(folder):
    rgba = np.random.default_rng(0).integers(0, 256, (150, 201, 4), np.uint8)
    script = "model.runImage({ width: 201, height: 150, data: given }).scores"
    expected = dlq.load(folder).run(rgba[..., :3])["scores"][0]
    np.testing.assert_array_equal(
        in_node(folder, "digits", script, rgba.ravel().tolist()), expected
    )


def test_the_loader_refuses_bad_input(folder):
    script = """[
        () => model.run([1, 2]),
        () => model.run({ picture: [] }),
        () => model.run(new Float32Array(784).fill(255)),
        () => model.runImage({ width: 2, height: 2, data: [0] }),
        () => model.runImage({ width: 0, height: 0, data: [] }),
    ].map(failure)"""
    short, unknown, unscaled, ragged, empty = in_node(folder, "digits", script)
    assert "784 values, not 2" in short
    assert "no input picture" in unknown
    assert "range" in unscaled
    assert "RGBA" in ragged
    assert "frame" in empty


def test_float_takes_names_as_text_and_starts_a_state_at_zero(tmp_path):
    net, name = Net(), '</script>"\n`${x}'
    x, state = net.input(2, 1, 3, name=name), net.input(1, 1, 4)
    outputs = net.GRU(
        x,
        weights(1, 12, 3),
        weights(1, 12, 4),
        "",
        "",
        state,
        hidden_size=4,
        outputs=2,
        name=name + "!",
    )
    model = generate(net.save(tmp_path, *outputs), lang="fortran", wasm=True)
    results = in_node(model.folder, "net", "model.run(given)", {name: [1, 2, 3, 0, -1, 1]})
    for key, values in model.run(np.array([[1.0, 2, 3], [0, -1, 1]]), "python").items():
        np.testing.assert_allclose(results[key], values.ravel(), atol=1e-6)


def test_a_large_double_model_carries_its_weight_file(tmp_path):
    out, x = tmp_path / "out", np.random.default_rng(0).normal(size=(2, 40, 36))
    cli_json(
        "generate",
        field(tmp_path),
        "--out",
        out,
        "--precision",
        "double",
        "--weight-file",
        "--wasm",
    )
    y = in_node(out, "net", "model.run(given).y", x.ravel().tolist())
    np.testing.assert_allclose(y, dlq.load(out).run(x, "python")["y"].ravel(), 0, 1e-12)


def test_without_zig_nothing_is_written(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "ziglang", None)
    for command in ("quantize", "generate"):
        result = cli(command, MODEL, "--out", tmp_path / "out", "--wasm")
        assert result.exit_code == 1
        assert "pip install ziglang" in result.stderr
    assert not (tmp_path / "out").exists()


def test_the_page_s_snippet_runs(folder, tmp_path):
    (tmp_path / "coeffs").symlink_to(folder)
    (snippet,) = blocks_in("wasm.md", "js")
    (tmp_path / "main.mjs").write_text(snippet + "console.log(scores.length)")
    assert run("node", "main.mjs", cwd=tmp_path).strip() == "10"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """The digit page's folder and address, from the commands of docs/wasm.md."""
    pytest.importorskip("ziglang")
    work = tmp_path_factory.mktemp("site")
    for part in ("examples/digits_web", "coefficients/digits"):
        shutil.copytree(ROOT / part, work / part)
    build, serve = ([sys.executable, "-u", *line.split()[1:]] for line in lines_in("wasm.md", "sh"))
    subprocess.run(build, cwd=work, env=os.environ | {"PYTHONPATH": str(ROOT)}, check=True)
    with subprocess.Popen([*serve, "0"], cwd=work, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield work / serve[-1], re.search(r"http://127[\d.:]+/", server.stdout.readline())[0]
        finally:
            server.kill()


@pytest.fixture(params=[PHONE, DESK], ids=["phone", "desk"])
def blank(request):
    with browser() as new_page:
        yield new_page(request.param, has_touch=True, is_mobile=request.param == PHONE)


@pytest.fixture
def page(blank, site):
    blank.goto(site[1])
    blank.get_by_text("Draw with mouse or finger").wait_for()
    return blank


def test_the_page_says_that_it_loads_or_why_it_cannot(blank, site):
    held = []
    blank.route("**/*.wasm", lambda route: held.append(route))
    with blank.expect_request("**/*.wasm"):
        blank.goto(site[1], wait_until="commit")
    assert blank.inner_text("#answer") == "Loading"
    held[0].continue_()
    blank.get_by_text("Draw with mouse or finger").wait_for()
    blank.goto((site[0] / "index.html").as_uri())
    blank.get_by_text("serve this over HTTP").wait_for()


def test_a_tap_just_after_a_brisk_stroke_clears(page):
    pad, button = (page.locator(name).bounding_box() for name in ("#pad", "#clear"))
    session, start = page.context.new_cdp_session(page), time.time()

    def touch(kind, seconds, *points):
        """Its own times make the stroke brisk on a busy machine too."""
        event = {"type": kind, "timestamp": start + seconds, "touchPoints": points}
        session.send("Input.dispatchTouchEvent", event)

    for i in range(9):
        point = {"x": pad["x"] + 100, "y": pad["y"] + 30 + 25 * i}
        touch("touchMove" if i else "touchStart", i / 100, point)
    touch("touchEnd", 0.085)
    assert page.inner_text("#answer") == "It reads 1"
    touch("touchStart", 0.29, {"x": button["x"] + 20, "y": button["y"] + 15})
    touch("touchEnd", 0.32)
    page.get_by_text("Draw with mouse or finger").wait_for(timeout=5000)


def test_empty_bars_look_empty_in_the_dark(page, tmp_path):
    page.emulate_media(color_scheme="dark")

    def brightness(number):
        picture = Image.open(io.BytesIO(page.locator("progress").nth(number).screenshot()))
        return np.asarray(picture.convert("L")).mean()

    empty = brightness(1)
    pad = page.locator("#pad").bounding_box()
    page.mouse.move(pad["x"] + 140, pad["y"] + 40), page.mouse.down()
    page.mouse.move(pad["x"] + 140, pad["y"] + 240, steps=4), page.mouse.up()
    page.screenshot(path=tmp_path / "dark.png")
    assert empty < 60 and brightness(1) > 2 * empty
    assert is_in_sight(page, "#scores")


def test_the_page_reads_mouse_and_touch(page, tmp_path):
    box = page.locator("#pad").bounding_box()

    def on_page(points):
        return [{"x": box["x"] + x, "y": box["y"] + y} for x, y in points]

    def scores():
        return page.locator("output").all_inner_texts()

    first, *rest = on_page([(70, 60), (200, 60), (120, 230)])
    page.mouse.move(**first)
    page.mouse.down()
    for point in rest:
        page.mouse.move(**point, steps=4)
    page.mouse.up()
    page.mouse.move(**first)  # with the button up, this draws nothing
    page.screenshot(path=tmp_path / "page.png")
    assert page.inner_text("#answer") == "It reads 7"
    assert float(scores()[7]) > 0.9
    assert sum(map(float, scores())) == pytest.approx(1, abs=0.01)

    page.click("#clear")
    assert scores() == [""] * 10

    touch = page.context.new_cdp_session(page)
    turns = np.linspace(0, 2 * math.pi, 17)
    ring = on_page((60 + 30 * math.sin(t), 70 - 45 * math.cos(t)) for t in turns)  # in a corner
    for number, point in enumerate(ring):
        kind = "touchMove" if number else "touchStart"
        touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    page.get_by_text("It reads 0").wait_for(timeout=10_000)
    assert float(scores()[0]) > 0.9
