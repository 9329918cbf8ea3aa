"""Data that is unlike the calibration's, and what a model makes of it."""

import numpy as np

from dlq.core.status import Status
from dlq.data.datasets import bind
from dlq.data.sources import open_source
from dlq.measure.oracle import Oracle


def spectra(count, seed):
    """For the autoencoder: five slopes from -12 to -40 dB, with noise."""
    noise = np.random.default_rng(seed).normal(size=(count, 640))
    return np.tile(np.linspace(-12, -40, 128), 5) + 3 * noise


def shifted_signals(x):
    middle, spread = x.mean(0), x.std(0)
    shifted = [x + 6, x + 12, x - 12, x + 3 * spread, x - 10 * spread, x * 2, x * 0.1]
    return np.concatenate(shifted + [middle + (x - middle) * gain for gain in (0.1, 3, 10, 16)])


def odd_frames(model, data, count):
    """Flat, harsh, inverted, overexposed, dim and noisy: eight for each of `count` pictures."""
    image, random = model.image, np.random.default_rng(0)
    x = bind(open_source(data), model.graph.inputs, image).read(range(count))[0]
    planes = np.moveaxis(x, 1, -1) if image.channels_first else x
    pixels = planes.reshape(count, image.height, image.width, -1) * image.std + image.mean
    colours = np.concatenate([255 * np.eye(3), random.integers(0, 256, (count - 3, 3))])
    frames = [
        np.broadcast_to(colours[:, None, None, : image.channels], pixels.shape),
        (pixels - 128) * 3 + 128,
        255 * (pixels > 128),
        255 - pixels,
        pixels * 3,
        pixels + 100,
        pixels * 0.1,
        pixels + random.normal(0, 60, pixels.shape),
    ]
    odd = (np.clip(np.rint(np.concatenate(frames)), 0, 255) - image.mean) / image.std
    return (np.moveaxis(odd, -1, 1) if image.channels_first else odd).reshape(-1, *x.shape[1:])


def outcome(model, x):
    """The share of samples with an error status, and the lowest SNR among the others.

    A score within 0.02 is right, and counts as 30 dB at least.
    """
    attempt = model.host().attempt([x.astype(np.float32)])
    (expected,) = Oracle(model.onnx, model.graph).run([x])
    errors, signal = (
        np.square(v).reshape(len(x), -1).sum(1) for v in (attempt.outputs[0] - expected, expected)
    )
    if model.bundle.graph.nodes[-2].op.is_score:
        is_close = np.abs(attempt.outputs[0] - expected).max(1) <= 0.02
        errors = np.where(is_close, np.minimum(errors, 0.999e-3 * signal), errors)
    is_good = attempt.statuses == Status.OK
    return 1 - is_good.mean(), -10 * np.log10((errors / signal)[is_good].max())
