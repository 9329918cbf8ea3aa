"""Works out how a model wants its pixels, from options, from data, or from its own weights."""

import math

import numpy as np

from dlq.core.fixed import NO_LIMITS, Array
from dlq.core.graph import Graph, Port
from dlq.core.scaling import BYTES, SIGNED, STANDARDISED, UNIT, Scaling
from dlq.ops.affine import Affine
from dlq.ops.conv import Conv

# Filters that were trained on 0..255 have norms far below this, and others above it.
_GAIN_FOR_BYTES = 0.04
_GAIN_FOR_SIGNED = 0.7


def picture_shape(port: Port) -> tuple[int, int, int] | None:
    """Height, width and channels, if the input could be a picture."""
    dims = port.sample_shape
    if port.channels_first and len(port.shape) == 4:
        dims = (*dims[1:], dims[0])
    elif len(dims) == 1 and math.isqrt(dims[0]) ** 2 == dims[0]:
        dims = (math.isqrt(dims[0]), math.isqrt(dims[0]), 1)
    elif len(dims) == 2 and not port.channels_first:
        dims = (*dims, 1)
    if len(dims) != 3 or dims[2] not in (1, 3) or port.is_state:
        return None
    return dims[0], dims[1], dims[2]


def is_likely_picture(port: Port) -> bool:
    """Without a hint: long strips are spectrograms, and short vectors are features."""
    shape = picture_shape(port)
    smallest = 28 if len(port.sample_shape) < 3 else 8
    return shape is not None and smallest <= min(shape[:2]) and max(shape[:2]) <= 4 * min(shape[:2])


def _first_filters(graph: Graph, port: Port) -> tuple[Array, Array] | None:
    """The first layer's weights and biases, through any normalisation before it."""
    node, gain, offset = graph.readers[port.tensor][0], 1.0, 0.0
    while readers := graph.readers[node.output]:
        node = readers[0]
        if isinstance(op := node.op, Conv):
            weights = op.weights.reshape(len(op.weights), -1)
            return weights * gain, op.bias + weights.sum(1) * offset
        if isinstance(op, Affine) and op.is_linear and op.limits == NO_LIMITS:
            gain, offset = gain * op.scale.mean(), offset * op.scale.mean() + op.bias.mean()
        elif not op.keeps_exponent and not isinstance(op, Affine):
            break
    return None


def guess_scaling(graph: Graph, port: Port, is_picture: bool) -> Scaling:
    """Training leaves a first layer's outputs near mean 0 and variance 1.

    So the weights' size shows the input's spread, and the biases cancel the input's mean.
    """
    weights, bias = _first_filters(graph, port) or (np.ones((1, 1)), np.zeros(1))
    gain, sums = float(np.median(np.linalg.norm(weights, axis=1))), weights.sum(1)
    if gain < _GAIN_FOR_BYTES or port.is_integer:
        return BYTES
    if len(bias) >= 4 and bias.std() and sums.std() and np.corrcoef(sums, bias)[0, 1] < -0.5:
        mean = -(sums @ bias) / (sums @ sums)
        if mean > 0.25:
            return BYTES if mean > 16 else UNIT
    shape = picture_shape(port)
    if is_picture and shape and shape[2] == 1:
        return UNIT
    return SIGNED if is_picture and gain > _GAIN_FOR_SIGNED else STANDARDISED
