"""Each int16 operator alone, metered on the emulator."""

import tempfile
from pathlib import Path

import numpy as np

import dlq
from tests.support.networks import Network

SMALL, LARGE = (12, 5, 5), (32, 16, 16)  # channels, height, width


def _by_channel(net, x):
    return net.random.uniform(0.1, 0.9, (net.channels[x], 1, 1))


def _as_rows(net, x):
    return net.Transpose(net.Reshape(x, [1, net.channels[x], -1]), perm=[0, 2, 1])


def _curve(name, **attributes):
    return lambda net, x, y: getattr(net, name)(x, **attributes)


# Each takes two computed tensors of one shape.
ELEMENTWISE = {
    "Relu or Clip, alone": _curve("Relu"),
    "Scale and bias, alone": lambda net, x, y: net.Add(net.Mul(x, _by_channel(net, x)), 0.5),
    "PRelu": lambda net, x, y: net.PRelu(x, _by_channel(net, x)),
    "PRelu, slopes above 1": lambda net, x, y: net.PRelu(x, 1 + _by_channel(net, x)),
    "LeakyRelu": _curve("LeakyRelu", alpha=0.1),
    "Add": lambda net, x, y: net.Add(x, y),
    "Sub": lambda net, x, y: net.Sub(x, y),
    "Mul": lambda net, x, y: net.Mul(x, y),
    "Mul by a gate for each channel": lambda net, x, y: net.Mul(
        x, net.input(1, net.channels[x], 1, 1)
    ),
    **{name: _curve(name) for name in ("Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Gelu")},
    **{name: _curve(name) for name in ("Elu", "Softplus", "Erf", "Abs", "Softsign")},
    "Swish": lambda net, x, y: net.Mul(x, net.Sigmoid(x)),
    "Mish, spelled out": lambda net, x, y: net.Mul(x, net.Tanh(net.Softplus(x))),
}
OTHERS = {
    "Conv 1x1": lambda net, x, y: net.conv(x, net.channels[x]),
    "Conv 3x3": lambda net, x, y: net.conv(x, net.channels[x], 3),
    "Depthwise 3x3": lambda net, x, y: net.conv(x, kernel=3),
    "Depthwise 5x5": lambda net, x, y: net.conv(x, kernel=5),
    "Depthwise 1x3": lambda net, x, y: net.conv(x, kernel=(1, 3)),
    "MaxPool 2x2": _curve("MaxPool", kernel_shape=[2, 2], strides=[2, 2]),
    "MaxPool 3x3": _curve("MaxPool", kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4),
    "AveragePool 2x2": _curve("AveragePool", kernel_shape=[2, 2], strides=[2, 2]),
    "AveragePool 3x3, padded": _curve("AveragePool", kernel_shape=[3, 3], pads=[1] * 4),
    "GlobalAveragePool": _curve("GlobalAveragePool"),
    "GlobalMaxPool": _curve("GlobalMaxPool"),
    "ArgMax over channels": _curve("ArgMax", axis=1),
    "Softmax over channels": _curve("Softmax", axis=1),
    "LayerNormalization": lambda net, x, y: net.LayerNormalization(
        _as_rows(net, x), np.ones(net.channels[x])
    ),
    "MatMul of two tensors": lambda net, x, y: net.MatMul(
        _as_rows(net, x), net.Reshape(y, [1, net.channels[x], -1])
    ),
    "Concat": lambda net, x, y: net.conv(
        net.having(net.Concat(x, y, axis=1), 2 * net.channels[x]), kernel=3
    ),
    "Every other channel": lambda net, x, y: net.conv(
        net.having(net.Slice(x, [1], [999], [1], [2]), net.channels[x] // 2), kernel=3
    ),
    "Resize, linear": lambda net, x, y: net.Resize(x, "", [1.0, 1, 2, 2], mode="linear"),
    "Resize, nearest": lambda net, x, y: net.conv(
        net.like(x, net.Resize(x, "", [1.0, 1, 2, 2])), kernel=3
    ),
}
_READ_BY_A_CONVOLUTION = ("Concat", "Every other channel", "Resize, nearest")  # or else no layers


def cycles_for_a_value(board, shape, operators):
    """For each operator: the cycles of its layers, over the values that it writes."""
    net, outputs, owners = Network(), [], {}
    picture = net.picture(*shape)
    x, y = (net.conv(picture, shape[0], then="") for _ in range(2))
    for name, build in operators.items():
        first = len(net.nodes)
        outputs.append(build(net, x, y))
        owners |= {node.name: name for node in net.nodes[first:]}
    samples = {
        port.name: net.random.uniform(
            -1, 1, (32, *(d.dim_value for d in port.type.tensor_type.shape.dim[1:]))
        )
        for port in net.inputs
    }
    with tempfile.TemporaryDirectory() as work:
        file = net.save(Path(work), x, y, *outputs)
        model = dlq.quantize(file, calibrate=samples, board=board, stream=False, min_snr=-300)
    assert not model.graph.float_nodes

    cycles, values = dict.fromkeys(operators, 0), {}
    for layer in model.profile("emulator").layers:
        name = owners.get(layer.name.split()[0])
        is_reader = name in _READ_BY_A_CONVOLUTION and layer.macs
        if name and layer.kind not in ("Input", "Output") and not is_reader:
            cycles[name] += layer.cycles
            values[name] = np.prod(layer.shape)
    return {name: total / values[name] for name, total in cycles.items()}
