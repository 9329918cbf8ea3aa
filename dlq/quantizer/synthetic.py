"""Stand-in inputs for a model without calibration data."""

from collections.abc import Sequence

import numpy as np

from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph, Port
from dlq.core.samples import Samples
from dlq.ops.boundary import Read

Span = Interval | tuple[Array, Array]  # for all of an input, or for each of its values
STATE_RANGE = (-1.0, 1.0)
_MOST_SHAPES, _LONG = 150, 256
_CENTRED_RANGE = (-0.5, 0.5)


def _smooth_field(random: np.random.Generator, shape: tuple[int, ...]) -> Array:
    """Noise whose spectrum falls off as in photos and signals, with mean 0 and variance 1."""
    white = random.standard_normal(shape)
    axes = [axis for axis, length in enumerate(shape) if length > 4]
    if not axes:
        return white
    short = tuple(axis for axis in range(len(shape)) if axis not in axes)
    white = 0.4 * white + white.sum(short, keepdims=True)  # colours go together
    grids = np.meshgrid(
        *(np.fft.fftfreq(n) * (i in axes) for i, n in enumerate(shape)), indexing="ij", sparse=True
    )
    frequency = np.sqrt(sum(grid**2 for grid in grids)) + 1 / max(shape)
    slope = random.uniform(0.5, 1.0) * len(axes)
    field = np.fft.ifftn(np.fft.fftn(white, axes=axes) / frequency**slope, axes=axes).real
    return (field - field.mean()) / field.std()


def _scene(random: np.random.Generator, shape: tuple[int, int, int]) -> Array:
    """Pixels of textured shapes that cover each other, with sizes spread as in photos."""
    (height, width, channels), side = shape, max(shape[:2])
    y, x = np.ogrid[:height, :width]
    picture, texture = np.full(shape, random.random()), _smooth_field(random, shape)
    colour, contrast = random.uniform(0, 0.25), random.uniform(0.1, 0.4)
    for radius in side * 0.5 / np.sqrt(np.arange(1, random.integers(8, _MOST_SHAPES))):
        middle, angle = random.random(2) * (height, width), random.uniform(0, np.pi)
        rows, columns = (
            slice(max(int(m - 2 * radius), 0), int(m + 2 * radius) + 1) for m in middle
        )
        turned = (x[:, columns] - middle[1] + 1j * (y[rows] - middle[0])) * np.exp(1j * angle)
        power, thin = random.choice([2, 8]), np.exp(random.uniform(0, 2))
        inside = (turned.real / radius) ** power + (turned.imag * thin / radius) ** power < 1
        shade = 0.45 + contrast * random.normal() + colour * random.normal(size=channels)
        picture[rows, columns][inside] = (
            shade + random.normal(0, 0.08) * texture[rows, columns][inside]
        )
    picture += random.uniform(0, 0.1) * texture[::-1] + random.normal(
        0, 0.03 * random.random(), shape
    )
    return np.rint(255 * picture.clip(0, 1)).astype(np.uint8)


def _sample(port: Port, limits: Span, seed: tuple[int, ...]) -> Array:
    random = np.random.default_rng(seed)
    level, contrast = random.uniform(0.3, 0.6), np.exp(random.uniform(np.log(0.1), np.log(0.6)))
    unit = np.clip(level + contrast * _smooth_field(random, port.sample_shape), 0, 1)
    values = limits[0] + (limits[1] - limits[0]) * unit
    is_signal = np.ndim(limits[0]) == 0 and limits[0] < 0 < limits[1]
    if is_signal and len(port.shape) < 4 and seed[-1] % 3 == 1:
        # Signals are often quiet, and that is where rounding hurts.
        if values.size > 1:
            values = (values - values.mean()) * 10 ** random.uniform(-2.5, -0.5)
    elif is_signal and len(port.shape) < 4 and seed[-1] % 3 == 2 and port.shape[-1] >= _LONG:
        # Or they are tones, whose faint overtones lie far below the loud ones.
        orders = np.arange(1, 21)[:, None]
        phases = random.uniform(0.03, 0.15) * orders * np.arange(port.shape[-1])
        tones = np.sin(phases + random.uniform(0, 7, orders.shape)) * random.random(orders.shape)
        wave = (tones / orders).sum(0) + 0.01 * random.normal(size=port.sample_shape)
        values = wave / np.abs(wave).max() * limits[1] * 10 ** random.uniform(-2, 0)
    return (np.rint(values) if port.is_integer else values).astype(np.float32)


def _samples(graph: Graph, number: int, limits: Span, seeds: list[tuple[int, ...]]) -> Array:
    port = graph.inputs[number]
    read = graph.readers[port.tensor][0].op
    if isinstance(read, Read) and (image := read.image):  # whole pixels, as a camera gives them
        shape = image.height, image.width, image.channels
        frames = (_scene(np.random.default_rng(seed), shape) for seed in seeds)
        return np.stack(list(map(image.convert, frames))).reshape(-1, *port.sample_shape)
    if not isinstance(read, Read) or not read.centring:
        return np.stack([_sample(port, limits, seed) for seed in seeds])
    held = np.stack([_sample(port, _CENTRED_RANGE, seed).ravel() for seed in seeds])
    return read.raw(held).reshape(-1, *port.sample_shape)


def synthetic_samples(graph: Graph, ranges: Sequence[Span], count: int, seed: int = 0) -> Samples:
    """Seeded samples within one range for each input."""

    def read(indices: Sequence[int]) -> list[Array]:
        return [
            _samples(graph, number, limits, [(seed, number, index) for index in indices])
            for number, limits in enumerate(ranges)
        ]

    return Samples(read, range(count))
