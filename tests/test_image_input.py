"""Camera frames in C against the definition in Python."""

import tempfile
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import dlq
from dlq.core.image import COLORS, FITS, PIXEL_FORMATS, Frame, average_areas
from tests.support import Net

BYTES_PER_PIXEL = dict(zip(PIXEL_FORMATS, (2, 2, 3, 3, 2, 1), strict=True))


@cache
def passthrough(color, fit, mean=(0,), std=(255,), size=(9, 37), board="esp32dev"):
    """A model whose output is its input."""
    net = Net()
    y = net.Identity(net.input(1, 1 if color == "gray" else 3, *size), name="y")
    with tempfile.TemporaryDirectory() as work:
        return dlq.quantize(
            net.save(Path(work), y), color=color, fit=fit, mean=mean, std=std, board=board
        )


@cache
def host(color, fit):
    spread = {"mean": (120, 7, 60), "std": (50, 60, 70)} if color != "gray" else {}
    return passthrough(color, fit, **spread).host()


@st.composite
def frames(draw):
    kind = draw(st.sampled_from(PIXEL_FORMATS))
    sizes = st.tuples(st.integers(1, 130), st.integers(1, 40)) | st.sampled_from([(37, 9), (37, 5)])
    width, height = draw(sizes)
    width += width % 2 * (kind == "yuv422")
    crop = (0, 0, 0, 0)
    if draw(st.booleans()):
        x, y = draw(st.integers(0, width - 1)), draw(st.integers(0, height - 1))
        crop = (x, y, min(draw(st.sampled_from([37, 5, 99])), width - x), min(9, height - y))
    random = np.random.default_rng(draw(st.integers(0, 99)))
    pixels = random.choice(
        [0, 255, *random.integers(0, 256, 30)], width * height * BYTES_PER_PIXEL[kind]
    )
    return Frame(pixels.astype(np.uint8).tobytes(), width, height, kind, crop)


def assert_matches_python(engine, frame):
    model = dlq.Model(engine.bundle)
    expected = model.run(engine.bundle.ends.image.convert(frame.decode()))["y"]
    assert np.array_equal(engine.run_frame(frame)[0], expected)


@settings(max_examples=400)
@given(st.sampled_from(COLORS), st.sampled_from(FITS), frames())
def test_c_matches_python_in_every_bit(color, fit, frame):
    assert_matches_python(host(color, fit), frame)


@settings(max_examples=12)
@given(frames())
def test_the_same_on_the_emulator(emulator, frame):
    assert_matches_python(passthrough("bgr", "pad").emulator(two_cores=True), frame)


@pytest.mark.parametrize("kind", PIXEL_FORMATS)
def test_frames_in_whole_words_on_every_engine(emulator, kind):
    """Their rows are summed a word at a time, unless they are too many or too finely cut."""
    size, random = {"gray": 1, "rgb888": 3, "bgr888": 3}.get(kind, 2), np.random.default_rng(0)
    model = passthrough("rgb", "stretch")
    engines = [host("rgb", "stretch"), model.emulator(), model.emulator(chip="esp32c3")]
    cases = [(160, 120, (0,) * 4), (80, 20, (5, 1, 70, 18)), (8, 4, (0,) * 4), (1400, 10, (0,) * 4)]
    for width, height, crop in [*cases, (12, 161, (0,) * 4), (12, 170, (0,) * 4)]:
        pixels = random.choice(np.uint8([0, 1, 100, 254, 255, 255]), width * height * size)
        for engine in engines:
            assert_matches_python(engine, Frame(pixels.tobytes(), width, height, kind, crop))


@pytest.mark.parametrize("board", ["esp32s3", "esp32p4"])
@pytest.mark.parametrize(
    ("color", "fit", "size"),
    [("rgb", "stretch", (9, 61)), ("bgr", "letterbox", (12, 64)), ("gray", "crop", (7, 19))],
)
def test_frames_of_any_size_on_the_vector_unit(emulator, board, color, fit, size):
    """Among them are the input's own size, ties, and an area too large for one factor."""
    spread = {"mean": (120, 7, 60), "std": (50, 60, 70)} if color != "gray" else {}
    model, random = (
        passthrough(color, fit, size=size, board=board, **spread),
        np.random.default_rng(0),
    )
    sizes = [size[::-1], (2 * size[1], 2 * size[0]), (160, 31), (5, 3), (701, 251), (4001, 11)]
    cases = [(*each, (0,) * 4) for each in sizes] + [
        (83, 30, (7, 2, 71, 25)),
        (90, 20, (3, 1, *size[::-1])),
    ]
    for number, kind in enumerate(PIXEL_FORMATS):
        for width, height, crop in cases[number % 2 :: 2] if kind != "rgb888" else cases:
            width += width % 2 * (kind == "yuv422")
            pixels = random.choice(
                np.uint8([0, 1, 100, 254, 255, 255]), width * height * BYTES_PER_PIXEL[kind]
            )
            frame = Frame(pixels.tobytes(), width, height, kind, crop)
            assert_matches_python(model.emulator(two_cores=bool(number % 3)), frame)


def test_the_largest_frame_does_not_overflow():
    white = Frame(b"\xff" * 4096 * 4096, 4096, 4096, "gray")
    assert (passthrough("gray", "stretch").host().run_frame(white)[0] == 1).all()


@pytest.mark.parametrize(
    ("kind", "red"),
    [
        ("rgb565", b"\xf8\0"),
        ("rgb565_le", b"\0\xf8"),
        ("rgb888", b"\xff\0\0"),
        ("bgr888", b"\0\0\xff"),
        ("yuv422", b"\x51\x5a\x52\xf0"),
    ],
)
def test_pure_red_in_every_format(kind, red):
    pixels = (red * 4)[: 4 * BYTES_PER_PIXEL[kind]]
    (result,) = passthrough("rgb", "stretch").host().run_frame(Frame(pixels, 2, 2, kind))
    np.testing.assert_allclose(result[0, :, 0, 0], [1, 0, 0], atol=1 / 254 * (kind == "yuv422"))


def test_bytes_become_the_units_of_the_model():
    engine = passthrough("gray", "stretch", size=(1, 4)).host()
    (result,) = engine.run_frame(Frame(bytes([0, 128, 255, 0]), 4, 1, "gray"))
    np.testing.assert_allclose(result.ravel(), [0, 128 / 255, 1, 0], atol=3e-4)


@pytest.mark.parametrize(
    "frame",
    [
        Frame(bytes(7), 2, 2, "rgb565"),
        Frame(bytes(12), 2, 2, "rgb565"),
        Frame(b"\xff\xd8\xff\xe0\0\x10JFIF\0\1\1\0\0\1", 4, 2, "rgb565"),
        Frame(bytes(6), 3, 1, "yuv422"),
        Frame(bytes(4), 2, 2, "gray", (1, 0, 2, 2)),
        Frame(bytes(4), -2, -2, "gray"),
        Frame(bytes(4097), 4097, 1, "gray"),
    ],
)
def test_what_is_not_a_raw_frame_is_an_error(frame):
    with pytest.raises(dlq.DlqError, match="DLQ_ERROR_FRAME"):
        host("rgb", "stretch").run_frame(frame)


def test_shrinking_averages_like_pillow():
    picture = np.random.default_rng(0).integers(0, 256, (30, 48, 3), np.uint8)
    expected = np.asarray(Image.fromarray(picture).reduce((4, 3)), int)
    assert np.abs(average_areas(picture, 10, 12) - expected).max() <= 1


def test_crop_keeps_the_centre_and_pad_the_top_left():
    picture = np.uint8([[0, 51, 102, 255]] * 2)[..., None]
    crop, pad = (passthrough("gray", fit, size=(2, 2)).bundle.ends.image for fit in ("crop", "pad"))
    np.testing.assert_allclose(crop.convert(picture)[0] * 255, [[51, 102]] * 2, atol=1e-4)
    np.testing.assert_allclose(pad.convert(picture)[0] * 255, [[26, 179], [0, 0]], atol=1e-4)


def test_fractional_statistics_are_caught():
    with pytest.raises(dlq.DlqError, match=r"try --mean 127\.5 --std 63\.75"):
        passthrough("rgb", "stretch", mean=(0.5,), std=(0.25,))
