"""Drawn pictures that calibrate the face detector, so that it needs no data set."""

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from dlq.core.fixed import Array

_OVERSAMPLING = 2
_SHAPES = 400
# Centre, radii and brightness of each part of a face, in units of its half width.
_FACE_PARTS = (
    (0.0, -0.25, 1.15, 1.3, 0.25),  # hair
    (0.0, 0.1, 1.0, 1.25, 1.0),
    (-0.42, -0.15, 0.22, 0.11, 0.3),  # eyes
    (0.42, -0.15, 0.22, 0.11, 0.3),
    (0.0, 0.35, 0.2, 0.08, 0.7),  # nose
    (0.0, 0.72, 0.36, 0.1, 0.5),  # mouth
)


def _ellipse(centre: Array, radii: Array) -> list[float]:
    return [*(centre - radii), *(centre + radii)]


def _color(levels: Array) -> tuple[int, ...]:
    return tuple(np.clip(levels, 0, 255).astype(int).tolist())


def _scene(random: np.random.Generator, size: Array, is_portrait: bool = False) -> Image.Image:
    """Overlapping shapes of every size have the edges of a photo, which smooth noise lacks."""
    picture = Image.new("RGB", tuple(size.tolist()), "gray")
    pen = ImageDraw.Draw(picture)
    contrast, saturation = random.uniform(40, 110), random.uniform(5, 50)
    for radius in np.sort(size[0] / 80 / random.uniform(0.01, 1, _SHAPES) ** 0.8)[::-1]:
        outline = _ellipse(random.uniform(0, size), radius * random.uniform(0.3, 1.5, 2))
        color = _color(random.normal(120, contrast) + random.normal(0, saturation, 3))
        (pen.ellipse if random.random() < 0.6 else pen.rectangle)(outline, color)
    for _ in range(1 if is_portrait else random.integers(4)):
        centre, unit = random.uniform(0.15, 0.85, 2) * size, size[0] / random.uniform(5, 30)
        if is_portrait:
            centre, unit = (
                random.normal((0.5, 0.52), 0.02) * size,
                size.min() * random.uniform(0.26, 0.4),
            )
        skin = np.array([235, 180, 150]) * random.uniform(0.4, 1.1)
        for part in np.array(_FACE_PARTS):
            pen.ellipse(
                _ellipse(centre + unit * part[:2], unit * part[2:4]), _color(skin * part[4])
            )
    return picture.filter(ImageFilter.GaussianBlur(random.uniform(0, 1.5)))


def drawn_scenes(count: int, width: int, height: int) -> Array:
    """Seeded RGB pictures, some of one close face, and some with a black margin."""
    random = np.random.default_rng(0)
    scenes = np.zeros((count, height, width, 3), np.uint8)
    for number, scene in enumerate(scenes):
        size = np.rint(np.minimum(random.uniform(0.7, 1.3, 2), 1) * [width, height]).astype(int)
        drawn = _scene(random, size * _OVERSAMPLING, number % 5 == 4).reduce(_OVERSAMPLING)
        scene[: size[1], : size[0]] = np.asarray(drawn)
    return scenes
