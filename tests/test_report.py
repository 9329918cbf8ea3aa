"""The HTML report, in a browser."""

import re

import numpy as np
import pytest

import dlq
from tests.support import Net
from tests.support.browser import DESK, PHONE, browser, fits_its_width
from tests.support.public_models import MODELS


def cells(page, table):
    rows = page.locator(f"{table} tr:has(td)").all()
    return [row.locator("td:visible").all_inner_texts() for row in rows]


def numbers(text):
    return [float(each.replace(",", "")) for each in re.findall(r"\d[\d,.]*", text)]


def test_it_names_the_slow_and_the_noisy_layers_at_any_width(shared, tmp_path):
    model = dlq.quantize(MODELS / "tflite" / "vww_96_int8.tflite")
    model.report(tmp_path / "report.html")
    with browser() as new_page:
        for size in (PHONE, DESK):
            page = new_page(size, color_scheme="dark" if size == PHONE else "light")
            page.goto((tmp_path / "report.html").as_uri())
            page.screenshot(path=tmp_path / f"{size[0]}.png", full_page=True)
            text, layers = page.inner_text("body"), cells(page, "#layers")
            assert fits_its_width(page)
            assert "synthetic samples" in text and "file samples" not in text
            assert "signal-to-noise" in text and "left, of 220,000" in text
            assert model.bundle.program.cache.settings(False) in text
            assert text.index("slowest") < text.index("most error") < text.index("All layers")

            assert len(layers) == len(model.graph.nodes)
            assert {len(row) for row in layers} == {3 if size == PHONE else 11}
            times = [numbers(row[1]) for row in layers]
            total = numbers(page.inner_text("dd b"))[0]
            assert np.sum(times, axis=0) == pytest.approx([total, 100], rel=0.03)
            slowest = cells(page, "#slowest")
            assert [numbers(row[1]) for row in slowest] == sorted(times, reverse=True)[:5]
            assert all(row[2].strip().endswith("%") for row in layers[1:-1])
            assert page.locator("#slowest .bar").first.bounding_box()["width"] > 100
            bars = [bar.bounding_box()["width"] for bar in page.locator("#layers .time").all()]
            assert max(bars) > 60
            sizes = "all => all.map(each => parseFloat(getComputedStyle(each).fontSize))"
            assert min(page.locator("body *").evaluate_all(sizes)) >= 13
            assert page.locator("svg text").count() == 0  # which would shrink with the picture


def test_the_layer_that_loses_accuracy_comes_first(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    weights = random.normal(size=(16, 16))
    x = net.input(1, 16)
    near = net.Sin(net.MatMul(x, weights * 0.2)), net.Sin(net.MatMul(x, weights * 0.202))
    y = net.MatMul(net.Tanh(net.Sub(*near, name="cancels")), random.normal(size=(16, 4)))
    samples = random.normal(size=(64, 16)).astype(np.float32)
    model = dlq.quantize(net.save(tmp_path, y), calibrate=samples, min_snr=10, board="esp32c3")
    model.report(tmp_path / "report.html")
    with browser() as new_page:
        (page := new_page()).goto((tmp_path / "report.html").as_uri())
        (name, error), *_ = cells(page, "#noisiest")
        before, after = numbers(error)
        assert "cancels" in name and after > 10 * before
        assert "160 MHz" in page.inner_text("body")
