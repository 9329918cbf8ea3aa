"""Stand-in inputs for a model without calibration data."""

from collections.abc import Sequence

import numpy as np

from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph, Port
from dlq.core.samples import Samples
from dlq.ops.boundary import Read

STATE_RANGE = (-1.0, 1.0)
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


def _sample(port: Port, limits: Interval, seed: tuple[int, ...]) -> Array:
    random = np.random.default_rng(seed)
    level, contrast = random.uniform(0.3, 0.6), np.exp(random.uniform(np.log(0.1), np.log(0.6)))
    unit = np.clip(level + contrast * _smooth_field(random, port.sample_shape), 0, 1)
    values = limits[0] + (limits[1] - limits[0]) * unit
    if limits[0] < 0 < limits[1] and len(port.shape) < 4 and seed[-1] % 3 == 1:
        # Signals are often quiet, and that is where rounding hurts.
        values = (
            (values - values.mean()) * 10 ** random.uniform(-2.5, -0.5)
            if values.size > 1
            else values
        )
    return (np.rint(values) if port.is_integer else values).astype(np.float32)


def _samples(graph: Graph, number: int, limits: Interval, seeds: list[tuple[int, ...]]) -> Array:
    port = graph.inputs[number]
    read = graph.readers[port.tensor][0].op
    if isinstance(read, Read) and (image := read.image):  # whole pixels, as a camera gives them
        picture = Port("", (1, image.height, image.width, image.channels), "", is_integer=True)
        frames = (_sample(picture, (0, 255), seed).astype(np.uint8) for seed in seeds)
        return np.stack(list(map(image.convert, frames))).reshape(-1, *port.sample_shape)
    if not isinstance(read, Read) or not read.centring:
        return np.stack([_sample(port, limits, seed) for seed in seeds])
    held = np.stack([_sample(port, _CENTRED_RANGE, seed).ravel() for seed in seeds])
    return read.raw(held).reshape(-1, *port.sample_shape)


def synthetic_samples(
    graph: Graph, ranges: Sequence[Interval], count: int, seed: int = 0
) -> Samples:
    """Seeded samples within one range for each input."""

    def read(indices: Sequence[int]) -> list[Array]:
        return [
            _samples(graph, number, limits, [(seed, number, index) for index in indices])
            for number, limits in enumerate(ranges)
        ]

    return Samples(read, range(count))
