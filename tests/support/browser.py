"""Debian's Chromium, at a phone's size and a desk's."""

import shutil
from contextlib import contextmanager

import pytest

from tests.support import require

PHONE, DESK = (390, 740), (1280, 720)


@contextmanager
def browser():
    """Yields a function that opens a page. A script's error fails the test."""
    require("chromium")
    with pytest.importorskip("playwright.sync_api").sync_playwright() as driver:
        chromium, errors = driver.chromium.launch(executable_path=shutil.which("chromium")), []

        def new_page(size=DESK, **options):
            page = chromium.new_page(viewport={"width": size[0], "height": size[1]}, **options)
            page.on("pageerror", lambda error: errors.append(error))
            return page

        yield new_page
        assert errors == []


def fits_its_width(page):
    return page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]


def is_in_sight(page, selector):
    box = page.locator(selector).bounding_box()
    return fits_its_width(page) and box["y"] + box["height"] <= page.viewport_size["height"]
