"""NCHW and NHWC, and data movement that must cost nothing."""

import numpy as np

import dlq
from tests.support import Net


def run(tmp_path, net, y, sample):
    sample = np.float32(sample)
    model = dlq.quantize(net.save(tmp_path, y), calibrate=sample)
    assert model.verify(sample, on="host").failures == []
    return model.run(sample, "host")[y][0], [node.op.kind for node in model.bundle.graph.nodes]


def test_flatten_keeps_the_onnx_order(tmp_path):
    net = Net()
    same = net.Conv(net.input(1, 2, 1, 2), np.eye(2).reshape(2, 2, 1, 1))
    y = net.Gemm(net.Flatten(same), [[1.0], [10], [100], [1000]])
    result, kinds = run(tmp_path, net, y, np.reshape([1, 2, 3, 4], (1, 2, 1, 2)))
    assert round(result[0]) == 4321
    assert "Gather" not in kinds


def test_same_upper_padding(tmp_path):
    net = Net()
    y = net.Conv(
        net.input(1, 1, 4, 5), np.ones((1, 1, 3, 3)), strides=[2, 2], auto_pad="SAME_UPPER"
    )
    assert run(tmp_path, net, y, np.ones((1, 1, 4, 5)))[0].round(2).tolist() == [
        [[6, 9, 6], [4, 6, 4]]
    ]


def test_a_kernel_whose_weights_all_differ(tmp_path):
    net, weights = Net(), np.arange(36.0).reshape(3, 2, 2, 3) - 17
    sample = np.random.default_rng(0).normal(size=(1, 2, 2, 3))
    result, _ = run(tmp_path, net, net.Conv(net.input(1, 2, 2, 3), weights), sample)
    np.testing.assert_allclose(result.ravel(), (weights * sample).sum((1, 2, 3)), atol=0.05)


def test_transposes_and_zero_padding_around_a_convolution_vanish(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    planar = net.Transpose(net.input(1, 5, 7, 4), perm=[0, 3, 1, 2])
    padded = net.Pad(planar, [0, 0, 0, 1, 0, 0, 2, 1])
    y = net.Transpose(net.Conv(padded, random.normal(size=(6, 4, 3, 3))), perm=[0, 2, 3, 1])
    assert run(tmp_path, net, y, random.normal(size=(1, 5, 7, 4)))[1] == ["Input", "Conv", "Output"]


def test_a_channel_shuffle_reorders_the_next_weights(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    x = net.Conv(net.input(1, 4, 3, 5), random.normal(size=(6, 4, 1, 1)))
    shuffled = net.Transpose(net.Reshape(x, [1, 2, 3, 3, 5]), perm=[0, 2, 1, 3, 4])
    y = net.Conv(net.Reshape(shuffled, [1, 6, 3, 5]), random.normal(size=(2, 6, 1, 1)))
    assert "Gather" not in run(tmp_path, net, y, random.normal(size=(1, 4, 3, 5)))[1]


def test_fusion_and_no_fuse(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    x = net.Conv(net.input(1, 4, 5, 6), random.normal(size=(3, 4, 3, 3)))
    x = net.BatchNormalization(
        net.Add(x, random.normal(size=(3, 1, 1))), *(1 + random.random((4, 3)))
    )
    path = net.save(tmp_path, net.Relu(x))
    for fuse, kinds in ((True, ["Conv"]), (False, ["Conv", "Affine", "Affine", "Affine"])):
        model = dlq.quantize(path, input_range=(-1, 1), fuse=fuse)
        assert [node.op.kind for node in model.bundle.graph.nodes[1:-1]] == kinds
        assert min(model.verify(on="python").snr_db.values()) > 55
