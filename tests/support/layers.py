"""Hypothesis strategies that add one random ONNX layer to a Net.

Each takes (draw, net, x, shape) for an NCHW tensor, and returns the new tensor and its shape.
`net.weights(*shape)` supplies constants.
"""

import numpy as np
from hypothesis import strategies as st

CHANNELS = st.sampled_from([1, 2, 3, 4, 5, 8, 12, 16, 17])


def pick(draw, *options):
    return draw(st.sampled_from(options))


def window(draw, shape, most_dilation=2, kernel=None):
    """Attributes of a window that fits, and the output's height and width."""
    axes = []
    for size in shape[2:]:
        taps = kernel or pick(draw, 1, 2, 3, 3, 5)
        dilation = draw(st.integers(1, most_dilation)) if size > 2 else 1
        before, after = draw(st.integers(0, taps - 1)), draw(st.integers(0, taps - 1))
        span = (taps - 1) * dilation + 1
        if size + before + after < span:
            before = after = taps - 1
        stride = pick(draw, 1, 1, 2, 3)
        outputs = (size + before + after - span) // stride + 1
        axes.append((taps, stride, dilation, before, after, outputs))
    taps, strides, dilations, before, after, outputs = map(list, zip(*axes, strict=True))
    attributes = {"kernel_shape": taps, "strides": strides, "dilations": dilations}
    return attributes | {"pads": before + after}, outputs


def _conv(net, x, shape, outputs, groups, attributes, size):
    weights = net.weights(outputs, shape[1] // groups, *attributes["kernel_shape"])
    y = net.Conv(x, weights, net.weights(outputs), group=groups, **attributes)
    return y, (1, outputs, *size)


def conv(draw, net, x, shape):
    groups = pick(draw, 1, *(g for g in range(1, shape[1] + 1) if shape[1] % g == 0))
    outputs = draw(CHANNELS) if groups == 1 else groups * pick(draw, 1, 2, 3)
    return _conv(net, x, shape, outputs, groups, *window(draw, shape))


def pointwise(draw, net, x, shape):
    return _conv(net, x, shape, draw(CHANNELS), 1, {"kernel_shape": [1, 1]}, shape[2:])


def depthwise(draw, net, x, shape):
    return _conv(
        net, x, shape, shape[1], shape[1], *window(draw, shape, kernel=pick(draw, 3, 3, None))
    )


def transposed_conv(draw, net, x, shape):
    groups, outputs = pick(draw, 1, shape[1]), pick(draw, 1, 2)
    kernel, strides = [pick(draw, 2, 3, 4) for _ in range(2)], [pick(draw, 1, 2) for _ in range(2)]
    crop, extra = pick(draw, 0, 1), [draw(st.integers(0, stride - 1)) for stride in strides]
    y = net.ConvTranspose(
        x,
        net.weights(shape[1], outputs, *kernel),
        net.weights(groups * outputs),
        group=groups,
        strides=strides,
        pads=[crop, 0, 0, crop],
        output_padding=extra,
    )
    size = (np.array(shape[2:]) - 1) * strides + kernel + extra - crop
    return y, (1, groups * outputs, *size.tolist())


def dense(draw, net, x, shape):
    outputs, inputs = draw(CHANNELS), int(np.prod(shape))
    y = net.Gemm(net.Flatten(x), net.weights(outputs, inputs), net.weights(outputs), transB=1)
    return net.Reshape(y, [1, outputs, 1, 1]), (1, outputs, 1, 1)


def pool(draw, net, x, shape):
    attributes, size = window(draw, shape, most_dilation=1, kernel=pick(draw, None, 2))
    del attributes["dilations"]
    if draw(st.booleans()):
        return net.MaxPool(x, **attributes), (*shape[:2], *size)
    y = net.AveragePool(x, count_include_pad=pick(draw, 0, 1), **attributes)
    return y, (*shape[:2], *size)


def reduce(draw, net, x, shape):
    axes = pick(draw, [2, 3], [1], [3], [2], [1, 3])
    y = getattr(net, pick(draw, "ReduceMean", "ReduceSum", "ReduceMax"))(x, axes)
    return y, tuple(1 if axis in axes else size for axis, size in enumerate(shape))


def affine(draw, net, x, shape):
    each = net.weights(shape[1], 1, 1)
    layers = [
        lambda: net.Relu(x),
        lambda: net.Clip(x, -0.25, 0.75),
        lambda: net.LeakyRelu(x, alpha=0.1),
        lambda: net.PRelu(x, each),
        lambda: net.Sub(each, x),
        lambda: net.Mul(x, each),
        lambda: net.BatchNormalization(
            x, *(net.weights(shape[1]) for _ in range(3)), 1 + abs(each.ravel())
        ),
    ]
    return pick(draw, *layers)(), shape


def curve(draw, net, x, shape):
    name = pick(
        draw,
        "Sigmoid",
        "Tanh",
        "HardSigmoid",
        "HardSwish",
        "Elu",
        "Softplus",
        "Abs",
        "Erf",
        "Gelu",
        "",
    )
    return (getattr(net, name)(x) if name else net.Mul(x, net.Sigmoid(x))), shape


def softmax(draw, net, x, shape):
    return net.Softmax(x, axis=pick(draw, 1, 1, 2, 3)), shape


def binary(draw, net, x, shape):
    """With a branch of x, which may be broadcast, or with a constant."""
    branches = [
        lambda: net.Conv(x, net.weights(shape[1], shape[1], 3, 3), pads=[1] * 4),
        lambda: net.MaxPool(x, kernel_shape=[3, 3], pads=[1] * 4),
        lambda: net.Sigmoid(net.GlobalAveragePool(x)),
        lambda: net.ReduceMax(x, [1]),
        lambda: net.weights(*shape[pick(draw, 1, 2, 3) :]),
        lambda: x,
    ]
    operands = [x, pick(draw, *branches)()][:: pick(draw, 1, -1)]
    return getattr(net, pick(draw, "Add", "Add", "Sub", "Mul"))(*operands), shape


def residual(draw, net, x, shape):
    """A convolution with its input added, and perhaps more channels than that has."""
    more, kernel = pick(draw, 0, 0, 3, 8), pick(draw, 1, 3)
    weights = net.weights(shape[1] + more, shape[1], kernel, kernel)
    y = net.Conv(x, weights, net.weights(len(weights)), pads=[kernel // 2] * 4)
    y = net.Add(y, net.Pad(x, [0, more], 0.0, [1]) if more else x)
    return y, (1, len(weights), *shape[2:])


def sloped(draw, net, x, shape):
    y, shape = pointwise(draw, net, x, shape)
    return net.LeakyRelu(y, alpha=0.2), shape


def concat(draw, net, x, shape):
    axis, count = pick(draw, 1, 1, 2, 3), pick(draw, 1, 1, 2, 5)
    branches = [
        net.Conv(x, net.weights(shape[1], 1, 3, 1), group=shape[1], pads=[1, 0, 1, 0])
        for _ in range(count)
    ]
    joined = tuple(size * (count + 1) if i == axis else size for i, size in enumerate(shape))
    return net.Concat(x, *branches, axis=axis), joined


def resize(draw, net, x, shape):
    size = [draw(st.integers(2, 12)) for _ in range(2)]
    mode = pick(draw, "linear", "nearest")
    # Where a nearest pixel is a tie, runtimes differ in their last bit.
    transform = (
        pick(draw, "half_pixel", "align_corners", "asymmetric")
        if mode == "linear"
        else "half_pixel"
    )
    size = size if mode == "linear" else [2 * shape[2], pick(draw, 1, 3) * shape[3]]
    y = net.Resize(
        x, "", "", [*shape[:2], *size], mode=mode, coordinate_transformation_mode=transform
    )
    return y, (*shape[:2], *size)


def movement(draw, net, x, shape):
    _, channels, height, width = shape
    kind = pick(draw, "transpose", "reshape", "shuffle", "slice", "gather", "pad")
    if kind == "transpose":
        order = [0, *draw(st.permutations([1, 2, 3]))]
        return net.Transpose(x, perm=order), tuple(shape[axis] for axis in order)
    if kind == "reshape":
        return net.Reshape(x, [1, width, channels, height]), (1, width, channels, height)
    if kind == "shuffle" and channels % 2 == 0:
        split = net.Reshape(x, [1, 2, channels // 2, height, width])
        return net.Reshape(net.Transpose(split, perm=[0, 2, 1, 3, 4]), list(shape)), shape
    axis, new = pick(draw, 1, 2, 3), list(shape)
    if kind == "slice":
        start, step = draw(st.integers(0, shape[axis] - 1)), pick(draw, 1, 2, -1)
        new[axis] = len(range(shape[axis])[start::step])
        return net.Slice(x, [start], [10_000 * step], [axis], [step]), tuple(new)
    if kind == "gather":
        indices = draw(st.lists(st.integers(0, shape[axis] - 1), min_size=1, max_size=5))
        new[axis] = len(indices)
        return net.Gather(x, indices, axis=axis), tuple(new)
    mode = pick(draw, "constant", "constant", "edge", "reflect")
    pads = [
        draw(st.integers(0, min(2, shape[axis] - 1) if mode == "reflect" else 2)) for _ in range(2)
    ]
    new[axis] += sum(pads)
    return net.Pad(x, pads, pick(draw, 0.0, 0.5), [axis], mode=mode), tuple(new)


def float_only(draw, net, x, shape):
    def positive():
        return net.Add(net.Sigmoid(x), 0.5)

    layers = [
        lambda: net.Div(x, positive()),
        lambda: net.Pow(positive(), net.Tanh(x)),
        lambda: net.Pow(positive(), pick(draw, 2.0, 1.5)),
        lambda: net.Log(positive()),
        lambda: net.Sqrt(net.Exp(net.Tanh(x))),
        lambda: net.Gelu(x, approximate="tanh"),
        lambda: net.PRelu(x, net.weights(*shape[1:])),
        lambda: net.Sin(net.Cos(net.Softsign(x))),
        lambda: net.LogSoftmax(x, axis=1),
        lambda: net.LayerNormalization(x, net.weights(*shape[1:]), axis=1, epsilon=0.1),
        lambda: net.MatMul(x, net.Tanh(net.MatMul(net.Transpose(x, perm=[0, 1, 3, 2]), x))),
    ]
    return pick(draw, *layers)(), shape


def recurrent(draw, net, x, shape):
    _, steps, sequences, features = shape
    name, gates = pick(draw, ("LSTM", 4), ("GRU", 3))
    direction, hidden = pick(draw, "forward", "reverse", "bidirectional"), pick(draw, 1, 3, 6)
    count = 2 if direction == "bidirectional" else 1
    attributes = {"linear_before_reset": pick(draw, 0, 1)} if name == "GRU" else {}
    gate = pick(draw, "Sigmoid", "HardSigmoid")
    if gate == "HardSigmoid":
        attributes |= {"activation_alpha": [0.2] * count, "activation_beta": [0.5] * count}
    sizes = [(gates * hidden, features), (gates * hidden, hidden), (2 * gates * hidden,)]
    y = getattr(net, name)(
        net.Squeeze(x, [0]),
        *(net.weights(count, *size) for size in sizes),
        hidden_size=hidden,
        direction=direction,
        activations=[gate, *["Tanh"] * (gates - 2)] * count,
        **attributes,
    )
    return net.Reshape(y, [1, steps, count * sequences, hidden]), (
        1,
        steps,
        count * sequences,
        hidden,
    )


INT16_LAYERS = [
    conv,
    pointwise,
    depthwise,
    transposed_conv,
    dense,
    pool,
    reduce,
    affine,
    curve,
    softmax,
    binary,
    residual,
    sloped,
    concat,
    resize,
    movement,
]
