"""Small equivalents of what Keras 3, PyTorch and ONNX quantizers write."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization

import dlq
from dlq.frontend.onnx.importing import ImporterFaultError, RefusedModelError
from dlq.ops.registry import IMPORTERS, Importer
from tests.support import Net
from tests.support.reported import reported

RANDOM = np.random.default_rng(0)


def weights(*shape):
    return RANDOM.normal(0, 0.5, shape)


def kinds(model):
    return [node.op.kind for node in model.graph.nodes]


def checked(path, data, on="python"):
    model = dlq.quantize(path, calibrate=data)
    assert model.verify(data, on=on).failures == []
    return model


@pytest.mark.parametrize(
    "case",
    [
        *("linear_classifier", "standard_scaler", "embedding", "threshold", "constant_mask"),
        *("instance_norm", "stft", "recurrent_loop", "plain_rnn", "dynamic_quantization"),
        *(
            "half_precision",
            "quantized_operators",
            "coarse_qdq",
            "keras_gelu",
            "dequantized_pixels",
        ),
    ],
)
def test_a_reported_case_runs(shared, tmp_path, case):
    path, x = reported(case, tmp_path)
    model = checked(path, x)
    in_float = {"embedding", "threshold"}
    assert bool(model.graph.float_nodes) == (case in in_float)
    assert not model.bundle.accuracy.kept_in_float
    assert case != "recurrent_loop" or kinds(model).count("RNN") == 1
    if case in ("half_precision", "embedding"):
        assert dlq.generate(path).verify(x.astype(np.float32)).failures == []


def keras_loop(net, x, kind):
    """Keras passes the weights through the loop, and counts its steps twice."""
    body, units = Net(opset=net.opset), 4
    types = [TensorProto.INT64, TensorProto.BOOL, TensorProto.INT32] + [TensorProto.FLOAT] * 3
    names = ["step", "go", "count", "h", "w", "r"]
    shapes = [[], [], [], [1, units], [5, 3 * units], [units, 3 * units]]
    for name, dtype, shape in zip(names, types, shapes, strict=True):
        body.input(*shape, name=name, dtype=dtype)
    # Net numbers its names, and a body's must differ from those outside it.
    body.nodes, body.constants = [None] * 100, [None] * 100
    given = body.Add(body.MatMul(body.Gather(x, "count"), "w"), weights(3 * units))
    kept = body.Add(body.MatMul("h", "r"), weights(3 * units))
    (xz, xr, xn), (hz, hr, hn) = (body.Split(v, axis=1, outputs=3) for v in (given, kept))
    z, r = body.Sigmoid(body.Add(xz, hz)), body.Sigmoid(body.Add(xr, hr))
    recalled = (
        body.Mul(r, hn) if kind != "reset first" else body.MatMul(body.Mul(r, "h"), weights(4, 4))
    )
    new = body.Tanh(body.Add(xn, recalled))
    new = body.Mul(new, new) if kind == "no known cell" else new
    h = body.Add(body.Mul(z, "h"), body.Mul(body.Sub(1.0, z), new))
    count = body.Add("count", np.int32(1))
    results = [body.Less(count, np.int32(6)), count, *map(body.Identity, (h, "w", "r")), h]
    outputs = list(map(helper.make_tensor_value_info, results, [*types[1:], types[-1]], [None] * 6))
    graph = helper.make_graph(body.nodes[100:], "body", body.inputs, outputs, body.constants[100:])
    first = np.int32(0), np.zeros((1, units)), weights(*shapes[4]), weights(*shapes[5])
    return net.Loop(np.int64(6), np.bool_(True), *first, body=graph, outputs=5)


@pytest.mark.parametrize("kind", ["reset after", "reset first", "no known cell"])
def test_a_loop_becomes_the_recurrent_layer_only_if_it_is_one(tmp_path, kind):
    net = Net(opset=15)
    _, last, _, _, rows = keras_loop(net, net.Transpose(net.input(1, 6, 5), perm=[1, 0, 2]), kind)
    model = checked(net.save(tmp_path, last, rows), RANDOM.normal(size=(16, 6, 5)))
    assert kinds(model).count("GRU") == (kind != "no known cell")


def test_keras_embedding_refuses_tokens_that_it_lacks(tmp_path):
    net = Net()
    tokens = net.Cast(net.input(1, 10), to=TensorProto.INT32)
    is_negative = net.Cast(net.Less(net.Cast(tokens, to=1), 0.0), to=TensorProto.INT32)
    rows = net.Gather(weights(40_000, 4), net.Add(tokens, net.Mul(is_negative, np.int32(40_000))))
    data = RANDOM.integers(0, 40_000, (16, 10)).astype(np.float32)
    model = checked(net.save(tmp_path, rows), data, "host")
    assert kinds(model) == ["Input", "Embedding", "Output"]
    for on in ("python", "host"):
        with pytest.raises(dlq.DlqError, match="holds at most 4e"):
            model.run(np.full(10, 40_000.0), on=on)


def test_augmentation_layers_are_left_out(tmp_path):
    net, scope = Net(), "sequential/random_brightness_1"
    x = net.input(1, 4)
    noise = net.StatelessRandomUniformV2(net.Shape(x, name=f"{scope}/Shape"), name=f"{scope}/draw")
    y = net.Min(net.Add(x, noise, name=f"{scope}/add"), 0.5, name=f"{scope}/clip")
    model = dlq.quantize(net.save(tmp_path, net.Mul(y, 2.0)), input_range=(-1, 1))
    assert next(iter(model.run(np.ones(4)).values())) == pytest.approx(2, abs=1e-3)


def test_a_stray_mean_is_named_with_its_cure(tmp_path):
    net = Net()
    y = net.Sub(net.input(1, 4), net.input(1, 4, name="sequential/normalization/Sub/y:0"))
    with pytest.raises(dlq.DlqError, match=r"Keras Normalization layer.*Rescaling"):
        dlq.quantize(net.save(tmp_path, y))


@pytest.mark.parametrize("low", [-np.inf, np.finfo(np.float32).min])
@pytest.mark.parametrize("form", ["Add", "Where"])
def test_a_masked_score_gets_no_share(tmp_path, form, low):
    net, keep = Net(), np.tri(6, dtype=bool)
    x = net.input(1, 6, 6)
    y = (
        net.Add(x, np.where(keep, 0.0, low))
        if form == "Add"
        else net.Where(keep, x, np.float32(low))
    )
    data = RANDOM.normal(size=(16, 6, 6)) * 0.1
    model = checked(net.save(tmp_path, net.Softmax(y)), data)
    assert not model.graph.float_nodes
    assert not next(iter(model.run(data).values()))[:, ~keep].any()


def convolutional(tmp_path):
    net = Net()
    y = net.Relu(net.Conv(net.input(1, 2, 8, 8), weights(4, 2, 3, 3), weights(4)))
    y = net.MaxPool(
        net.Add(y, net.Conv(y, weights(4, 4, 1, 1))), kernel_shape=[2, 2], strides=[2, 2]
    )
    y = net.Concat(net.Sigmoid(y), net.LeakyRelu(y), axis=1)
    y = net.Gemm(net.Flatten(net.GlobalAveragePool(y)), weights(8, 6), weights(6))
    model = net.model(net.MatMul(y, weights(6, 3)))
    model.graph.output[0].type.CopyFrom(helper.make_tensor_type_proto(TensorProto.FLOAT, [1, 3]))
    onnx.save(model, tmp_path / "float.onnx")
    return tmp_path / "float.onnx"


@pytest.mark.parametrize("form", ["QDQ", "QOperator", "dynamic"])
def test_what_onnxruntime_quantizes(tmp_path, form):
    source, path = convolutional(tmp_path), tmp_path / "quantized.onnx"
    data = RANDOM.uniform(-1, 1, (32, 2, 8, 8)).astype(np.float32)

    class Reader(quantization.CalibrationDataReader):
        feeds = iter([{"x": sample[None]} for sample in data])

        def get_next(self):
            return next(self.feeds, None)

    if form == "dynamic":
        quantization.quantize_dynamic(source, path, weight_type=quantization.QuantType.QUInt8)
    else:
        quantization.quantize_static(
            source, path, Reader(), quantization.QuantFormat[form], per_channel=True
        )
    model = dlq.quantize(path, input_range=(-1, 1) if form == "dynamic" else None)
    result = model.verify(data, on="python")
    assert result.failures == []
    assert min(result.as_it_is.snr_db.values()) > 30
    assert form == "dynamic" or model.bundle.accuracy.basis == "file"
    assert "Clamp" not in kinds(model)
    assert not model.graph.float_nodes


def test_integers_at_both_ends_and_moves_between_the_pairs(tmp_path):
    """As tf2onnx writes an int8 model. Its ports keep the integers' units."""
    net, zero = Net(), np.int8(-128)
    planes = net.Transpose(net.input(1, 8, 8, 3, dtype=TensorProto.INT8), perm=[0, 3, 1, 2])
    y = net.Conv(net.DequantizeLinear(planes, 1 / 255, zero), weights(2, 3, 3, 3))
    y = net.MaxPool(net.QuantizeLinear(y, 0.02, zero), kernel_shape=[2, 2])
    y = net.DequantizeLinear(net.Transpose(y, perm=[0, 2, 3, 1]), 0.02, zero)
    model = dlq.quantize(net.save(tmp_path, net.QuantizeLinear(y, 0.03, np.uint8(3))))
    assert (model.image.mean[0], model.image.std[0]) == (128, 1)
    result = model.verify(RANDOM.integers(-128, 128, (8, 8, 8, 3)), on="python")
    assert result.failures == []
    assert min(result.as_it_is.snr_db.values()) > 35


def test_no_cut_is_suggested_that_loses_what_was_learned(tmp_path):
    net = Net()
    y = net.LRN(net.Conv(net.input(1, 3, 8, 8), weights(4, 3, 3, 3)), size=3)
    with pytest.raises(RefusedModelError) as refusal:
        dlq.quantize(net.save(tmp_path, net.Conv(y, weights(4, 4, 3, 3))))
    assert "--outputs" not in str(refusal.value)


def test_an_importers_fault_is_not_passed_off_as_a_refusal(tmp_path, monkeypatch):
    net = Net()
    with pytest.raises(RefusedModelError, match="not a valid node"):
        dlq.quantize(net.save(tmp_path, net.ArgMax(net.input(1, 4), axis=5)))
    monkeypatch.setitem(IMPORTERS, "Relu", Importer(lambda *_: [][0], "", "", False))
    with pytest.raises(ImporterFaultError, match="dlq has a bug"):
        dlq.quantize(net.save(tmp_path, net.Relu("x")))
