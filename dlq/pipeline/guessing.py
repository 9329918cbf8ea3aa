"""What a model's shape and first weights suggest about an input that nothing else describes."""

import math

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph, Port
from dlq.core.scaling import BYTES
from dlq.ops.affine import Affine
from dlq.ops.boundary import Read
from dlq.ops.conv import Conv
from dlq.quantizer.synthetic import Span

# Training leaves a first layer's results within a few units. Only a plain departure counts.
_USUAL_GAINS, _LARGE_BIAS, _UNEVEN_GAINS = (0.04, 25.0), 10.0, 30.0
_DEVIATIONS = 2.5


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


def _of_filters(conv: Conv) -> tuple[Array, Array]:
    """Each input channel's mean and spread, from the weights that would standardise it."""
    gain = float(np.median(conv.gain))
    spreads = np.full(
        conv.window.channels, 1 if _USUAL_GAINS[0] < gain < _USUAL_GAINS[1] else 1 / (gain or 1)
    )
    if conv.groups > 1:
        return 0 * spreads, spreads
    gains = np.sqrt(np.square(conv.weights, dtype=np.float64).sum((1, 2)).mean(0) * len(spreads))
    is_used = gains > 1e-9 * gains.max()
    if np.abs(conv.bias).max() < _LARGE_BIAS:
        return 0 * spreads, spreads
    if gains.max() > _UNEVEN_GAINS * gains[is_used].min(initial=np.inf):
        spreads = np.where(is_used, 1 / np.maximum(gains, 1e-300), spreads)
    return np.linalg.lstsq(conv.weights.sum((1, 2)) * spreads, -conv.bias)[0] * spreads, spreads


def likely_range(graph: Graph, port: Port) -> Span:
    """The exponents follow the input, so a wrong guess mostly costs time."""
    node = graph.readers[port.tensor][0]
    read, first = node.op, next(iter(graph.readers[node.output]))
    while first.op.keeps_exponent and graph.readers[first.output]:
        first = graph.readers[first.output][0]
    means, spreads = np.zeros(1), np.ones(1)
    if isinstance(line := first.op, Affine) and line.is_linear and line.scale.all():
        means, spreads = -line.bias / line.scale, 1 / np.abs(line.scale)
    elif isinstance(first.op, Conv):
        means, spreads = _of_filters(first.op)
    if port.is_integer or (port.usual_scalings and spreads.min() > 1 / _USUAL_GAINS[0]):
        return BYTES.limits
    ends = means - _DEVIATIONS * spreads, means + _DEVIATIONS * spreads
    is_even = np.ptp(means) == 0 and np.ptp(spreads) == 0
    is_direct = first.inputs[0] == node.output and graph.tensors[node.output].size == port.size
    if is_even or not is_direct or not isinstance(read, Read):
        return float(ends[0].min()), float(ends[1].max())
    low, high = (
        read.raw(np.resize(end, (1, port.size))).reshape(port.sample_shape) for end in ends
    )
    return low, high
