"""Legal inputs that calibration data rarely holds, and whose values must still fit."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.core.samples import Samples
from dlq.ops.boundary import Read
from dlq.quantizer.calibration import Seen
from dlq.quantizer.states import long_run_samples

_PICTURES = 4
_WILD_FACTOR, _FRAMES_FOR_A_WILD_ONE = 8.0, 6


def _frames(image: ImageInput, pictures: Array) -> list[Array]:
    """Pixels as [frame][height][width][channel], made from such pictures. Noise comes apart."""
    shape, random = pictures.shape[1:], np.random.default_rng(0)
    colours = list(product((0, 255), repeat=image.channels))
    flat = [np.broadcast_to(colour, shape) for colour in colours]
    middle = np.median(pictures, axis=(1, 2), keepdims=True)
    grey = pictures.mean(3, keepdims=True)
    is_light = grey > np.median(grey, axis=(1, 2), keepdims=True)
    harsh = [
        *(255 * (pictures > middle)[::2]),
        *np.broadcast_to(255 * is_light, pictures.shape)[1::2],
        *((pictures - 128) * 4 + 128)[:2],
    ]
    noise = [
        random.integers(0, 256, shape),
        255 * random.integers(0, 2, shape),
        np.broadcast_to(255 * random.integers(0, 2, (*shape[:2], 1)), shape),
    ]
    frames = [*flat, *harsh, *(255 - pictures[-2:]), *(4 * pictures[-2:])]
    return [np.clip(np.rint(each), 0, 255).astype(np.uint8) for each in (frames, noise)]


def _frame_samples(image: ImageInput, samples: Samples) -> list[Samples]:
    """A camera may deliver any frame: flat, harsh, inverted, overexposed or noisy."""
    few = samples.spread(_PICTURES)
    values = few.read(few.indices)
    own = values[image.port]
    planes = own.reshape(len(own), image.channels, -1).swapaxes(1, 2)
    scaled = (planes if image.channels_first else own).reshape(
        len(own), image.height, image.width, image.channels
    )
    kinds = _frames(image, np.nan_to_num(scaled * np.array(image.std) + image.mean))

    def read(frames: Array, at: Sequence[int]) -> list[Array]:
        inputs = [x[[i % len(x) for i in at]] for x in values]
        levels = image.levels()[np.arange(image.channels), frames[list(at)]]
        levels = levels.transpose(0, 3, 1, 2) if image.channels_first else levels
        inputs[image.port] = levels.reshape(len(at), *own.shape[1:])
        return inputs

    return [Samples(partial(read, frames), range(len(frames))) for frames in kinds]


def stress_samples(graph: Graph, samples: Samples) -> list[Samples]:
    """Each kind, from the one that matters most. For a picture model, the last is noise."""
    images = [node.op.image for node in graph.nodes if isinstance(node.op, Read)]
    frames = [kind for image in images if image for kind in _frame_samples(image, samples)]
    return [*filter(None, [long_run_samples(graph, samples)]), *frames]


def tame_samples(usual: Mapping[str, Seen], rare: Samples, seen: Mapping[str, Seen]) -> Samples:
    """Without the few that drive a tensor far beyond calibration, and beyond the others too.

    Some networks diverge on a pure black frame. Their answer to it means nothing, and room for it
    would cost every real frame several bits.
    """
    is_wild = np.zeros(len(rare), bool)
    for name, own in seen.items():
        ordinary = max(usual[name].peaks.max(), np.quantile(own.peaks, 0.75))
        is_wild |= own.peaks > _WILD_FACTOR * ordinary
    if not 0 < is_wild.sum() <= len(rare) / _FRAMES_FOR_A_WILD_ONE:
        return rare
    return replace(rare, indices=np.asarray(rare.indices)[~is_wild].tolist())
