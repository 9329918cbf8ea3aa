"""Untrained networks of the benchmark shapes, so that any clone can measure speed."""

import re

import numpy as np

import dlq
from tests.support import Net


class Network(Net):
    """Keeps each tensor's channels, and draws weights that keep values near 1."""

    def __init__(self):
        super().__init__(opset=20)
        self.random, self.channels = np.random.default_rng(0), {}

    def picture(self, channels, height, width):
        return self.having(self.input(1, channels, height, width), channels)

    def having(self, tensor, channels):
        self.channels[tensor] = channels
        return tensor

    def weights(self, *shape):
        return self.random.normal(0, np.sqrt(1.5 / np.prod(shape[1:])), shape)

    def conv(self, x, outputs=None, kernel=1, stride=1, then="Relu"):
        """Depthwise, without `outputs`."""
        inputs = self.channels[x]
        groups, outputs = (1, outputs) if outputs else (inputs, inputs)
        weights = self.weights(outputs, inputs // groups, *np.broadcast_to(kernel, 2))
        bias, strides = self.random.normal(0, 0.1, outputs), [stride] * 2
        y = self.Conv(x, weights, bias, group=groups, strides=strides, auto_pad="SAME_UPPER")
        return self.having(self.activated(y, then), outputs)

    def activated(self, x, name):
        if name == "SpelledHardSwish":
            return self.Div(self.Mul(x, self.Clip(self.Add(x, 3.0), 0.0, 6.0)), 6.0)
        return self.Clip(x, 0.0, 6.0) if name == "Relu6" else getattr(self, name)(x) if name else x

    def dense(self, x, outputs, then="Relu"):
        y = self.MatMul(x, self.weights(outputs, self.channels[x]).T)
        return self.having(
            self.activated(self.Add(y, self.random.normal(0, 0.1, outputs)), then), outputs
        )

    def like(self, x, y):
        return self.having(y, self.channels[x])

    def classify(self, x, classes):
        mean = self.like(x, self.Flatten(self.GlobalAveragePool(x)))
        return [self.Softmax(self.dense(mean, classes, then=""))]


def quantized(net, outputs, work, **options):
    """The model, and the noise that calibrated it."""
    shape = [d.dim_value for d in net.inputs[0].type.tensor_type.shape.dim[1:]]
    x = net.random.normal(size=(16, *shape)).astype(np.float32)
    return dlq.quantize(net.save(work, *outputs), calibrate=x, **options), x


def _separable(net, x, plan, kernels=(3,)):
    for number, (outputs, stride) in enumerate(plan):
        x = net.conv(net.conv(x, kernel=kernels[number % len(kernels)], stride=stride), outputs)
    return x


def vww(net):
    plan = [
        (16, 1),
        (32, 2),
        (32, 1),
        (64, 2),
        (64, 1),
        (128, 2),
        *[(128, 1)] * 5,
        (256, 2),
        (256, 1),
    ]
    return net.classify(_separable(net, net.conv(net.picture(3, 96, 96), 8, 3, 2), plan), 2)


def kws(net):
    return net.classify(
        _separable(net, net.conv(net.picture(1, 49, 10), 64, (10, 4), 2), [(64, 1)] * 4), 12
    )


def resnet8(net):
    x = net.conv(net.picture(3, 32, 32), 16, 3)
    for outputs, stride in ((16, 1), (32, 2), (64, 2)):
        y = net.conv(net.conv(x, outputs, 3, stride), outputs, 3, then="")
        x = net.like(
            y, net.Relu(net.Add(x if stride == 1 else net.conv(x, outputs, 1, 2, then=""), y))
        )
    return net.classify(x, 10)


def yunet_s(net):
    def unit(x, outputs, then="Relu"):
        return net.conv(net.conv(x, outputs, then=""), kernel=3, then=then)

    def halved(x):
        return net.like(x, net.MaxPool(x, kernel_shape=[2, 2], strides=[2, 2]))

    x = halved(unit(net.conv(net.picture(3, 128, 160), 16, 3, 2), 16))
    for outputs in (16, 32, 32, 64):
        x = unit(x, outputs)
    levels = [x := unit(unit(halved(x), 64), 64) for _ in range(3)]
    necks = [unit(levels[2], 64)]
    for level in levels[1::-1]:
        necks.append(
            unit(net.like(level, net.Add(level, net.Resize(necks[-1], "", [1.0, 1, 2, 2]))), 64)
        )
    heads = [(1, "Sigmoid"), (1, "Sigmoid"), (4, ""), (10, "")]
    return [net.Transpose(unit(x, *head), perm=[0, 2, 3, 1]) for head in heads for x in necks]


def _perceptron(net, inputs, *widths):
    x = net.having(net.input(1, inputs), inputs)
    for width in widths[:-1]:
        x = net.dense(x, width)
    return [net.dense(x, widths[-1], then="")]


def autoencoder(net):
    return _perceptron(net, 640, *[128] * 4, 8, *[128] * 4, 640)


def tiny(net):
    return _perceptron(net, 3, 16, 16, 1)


def odd_mobilenet(net):
    plan = [(22, 1), (45, 2), (45, 1), (90, 2), (90, 1), (179, 2), (179, 1), (179, 1), (357, 2)]
    return net.classify(
        _separable(net, net.conv(net.picture(3, 96, 96), 11, 3, 2), plan, (3, 5)), 10
    )


def _inverted_residuals(net, x, plan):
    for kernel, wide, outputs, squeezes, then, stride in plan:
        y = x if wide == net.channels[x] else net.conv(x, wide, then=then)
        y = net.conv(y, None, kernel, stride, then)
        if squeezes:
            squeezed = net.conv(net.like(y, net.GlobalAveragePool(y)), wide // 4)
            y = net.like(y, net.Mul(y, net.conv(squeezed, wide, then="HardSigmoid")))
        y = net.conv(y, outputs, then="")
        x = net.like(y, net.Add(x, y)) if stride == 1 and outputs == net.channels[x] else y
    return x


def mobilenet_v3(net):
    """The small one, at 96x96."""
    swish = "SpelledHardSwish"
    plan = [
        (3, 16, 16, True, "Relu", 2),
        (3, 72, 24, False, "Relu", 2),
        (3, 88, 24, False, "Relu", 1),
    ]
    later = [
        (96, 40, 2),
        *[(240, 40, 1)] * 2,
        (120, 48, 1),
        (144, 48, 1),
        (288, 96, 2),
        *[(576, 96, 1)] * 2,
    ]
    plan += [(5, wide, outputs, True, swish, stride) for wide, outputs, stride in later]
    x = _inverted_residuals(net, net.conv(net.picture(3, 96, 96), 16, 3, 2, swish), plan)
    return net.classify(net.conv(x, 576, then=swish), 10)


def mobilenet_v2(net):
    """Of half the width."""
    x, plan, inputs = net.conv(net.picture(3, 224, 224), 16, 3, 2, "Relu6"), [], 16
    stages = [(8, 1, 1), (16, 2, 2), (16, 3, 2), (32, 4, 2), (48, 3, 1), (80, 3, 2), (160, 1, 1)]
    for outputs, count, stride in stages:
        for number in range(count):
            plan.append(
                (3, inputs * (6 if plan else 1), outputs, False, "Relu6", 1 if number else stride)
            )
            inputs = outputs
    return net.classify(net.conv(_inverted_residuals(net, x, plan), 1280, then="Relu6"), 10)


def transformer(net, tokens=32, width=32, heads=4):
    """One encoder layer."""
    x = net.having(net.input(1, tokens, width), width)

    def by_head(order):
        split = net.Reshape(net.dense(x, width, then=""), [1, tokens, heads, -1])
        return net.Transpose(split, perm=order)

    def normalised(a, b):
        scale, bias = 1 + net.random.normal(0, 0.1, width), net.random.normal(0, 0.1, width)
        return net.having(net.LayerNormalization(net.Add(a, b), scale, bias), width)

    scores = net.Div(
        net.MatMul(by_head([0, 2, 1, 3]), by_head([0, 2, 3, 1])), np.sqrt(width / heads)
    )
    mixed = net.Transpose(net.MatMul(net.Softmax(scores), by_head([0, 2, 1, 3])), perm=[0, 2, 1, 3])
    x = normalised(
        x, net.dense(net.having(net.Reshape(mixed, [1, tokens, width]), width), width, then="")
    )
    return [normalised(x, net.dense(net.dense(x, 2 * width), width, then=""))]


def single_layer(net, name):
    """Such as conv3_96x96x3_8_s2: height x width x inputs, then outputs, and s2 for stride 2."""
    kind, sizes = name.split("_", 1)
    numbers = [int(n) for n in re.findall(r"\d+", sizes.removesuffix("_s2"))]
    height, width, inputs, *outputs = [1, 1, *numbers] if kind == "fc" else numbers
    kernel, stride = int(kind[-1]) if kind[-1].isdigit() else 1, 1 + name.endswith("_s2")
    return [net.conv(net.picture(inputs, height, width), next(iter(outputs), None), kernel, stride)]


NETWORKS = {
    build.__name__: build
    for build in (
        vww,
        kws,
        resnet8,
        yunet_s,
        autoencoder,
        tiny,
        odd_mobilenet,
        mobilenet_v3,
        mobilenet_v2,
        transformer,
    )
}
PICTURES = {"vww", "resnet8", "yunet_s", "odd_mobilenet", "mobilenet_v3", "mobilenet_v2"}


def save_network(name, folder):
    net = Network()
    outputs = NETWORKS[name](net) if name in NETWORKS else single_layer(net, name)
    return net.save(folder, *outputs)
