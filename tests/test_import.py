"""Models as exporters write them, and files that are not models."""

import re
import shlex

import numpy as np
import onnx
import pytest
from onnx import helper

import dlq
from dlq.measure.oracle import Oracle
from tests.support import Net, cli, cli_json, run_on_host
from tests.support.programs import GUARDED_RUN

WEIGHTS = np.random.default_rng(0).normal(size=(4, 3, 3, 3))


def small_net(*shape):
    net = Net()
    return net, net.Conv(net.input(*shape or (1, 3, 8, 8)), WEIGHTS, name="features")


def refusal(path, *options):
    out = path.parent / "out"
    result = cli("quantize", path, "--out", out, *options)
    assert result.exit_code == 1
    assert not out.exists()
    return result.stderr


def test_everything_unsupported_is_named_at_once(tmp_path):
    net, y = small_net()
    y = net.Relu(net.Tan(net.LRN(y, size=3, name="first"), name="second"))
    cubic = net.Resize("features", "", [1.0, 1, 2, 2], mode="cubic", name="third")
    path = net.save(tmp_path, y, cubic)
    message = refusal(path)
    assert all(
        f"{op} at node '{node}'" in message
        for op, node in [("LRN", "first"), ("Tan", "second"), ("Resize", "third")]
    )
    assert len(cli_json("info", path, status=1)["unsupported"]) == 3


def test_an_attribute_that_nobody_read_is_a_refusal(tmp_path):
    net = Net()
    y = net.GRU(net.input(2, 1, 3), np.ones((1, 6, 3)), np.ones((1, 6, 2)), hidden_size=2, clip=0.5)
    assert "its attribute clip is 0.5" in refusal(net.save(tmp_path, y))


def test_the_suggested_outputs_work(tmp_path):
    net, y = small_net()
    boxes = net.Reshape(y, [1, 36, 4], name="the boxes")
    scores = net.Reshape(net.Sigmoid(y), [1, 4, 36], name="scores")
    path = net.save(tmp_path, net.Gather(net.NonMaxSuppression(boxes, scores, [5]), [2], axis=1))
    option = shlex.split(re.search("--outputs .*", refusal(path))[0])
    cli_json("quantize", path, "--out", tmp_path / "out", *option)
    facts = cli_json("verify", tmp_path / "out", "--on", "python")
    assert list(facts["snr_db"]) == ["the boxes", "scores"]


def test_external_data(tmp_path, monkeypatch):
    net, y = small_net()
    path = tmp_path / "models" / "model.onnx"
    path.parent.mkdir()
    onnx.save(
        net.model(y), path, save_as_external_data=True, location="model.onnx.data", size_threshold=0
    )
    before = {file: file.read_bytes() for file in path.parent.iterdir()}
    monkeypatch.chdir(tmp_path)
    dlq.quantize("models/model.onnx").save("kept")
    assert {file: file.read_bytes() for file in path.parent.iterdir()} == before

    path.with_suffix(".onnx.data").write_bytes(b"short")
    assert "model.onnx.data" in refusal(path)
    path.with_suffix(".onnx.data").rename(tmp_path / "outside")
    assert "model.onnx.data, which is missing" in refusal(path)
    assert dlq.load("kept").verify(on="python").passed

    model = onnx.load(path, load_external_data=False)
    model.graph.initializer[0].external_data[0].value = "../outside"
    path.write_bytes(model.SerializeToString())
    assert "outside the model's folder" in refusal(path)


def test_open_and_fixed_batches(tmp_path):
    net, y = small_net("N", 3, 8, 8)
    model = dlq.quantize(net.save(tmp_path, net.Reshape(y, [1, -1], name="flat")))
    data = np.random.default_rng(0).random((32, 3, 8, 8))
    assert model.run(data)["flat"].shape == (32, 144)
    assert model.verify(data, on="python").passed


def test_an_open_height_asks_for_a_shape(tmp_path):
    net, y = small_net("N", 3, "height", 8)
    path = net.save(tmp_path, y)
    assert "--shape 1,3,N,8" in refusal(path)
    assert cli_json("info", path, "--shape", "x=1,3,10,8")["outputs"][0]["shape"] == [1, 4, 8, 6]
    assert "has 2 axes" in refusal(path, "--shape", "1,3")
    assert "--shape names 'z'" in refusal(path, "--shape", "z=1,3,8,8")


def test_a_fixed_size_can_change_where_the_model_allows(tmp_path):
    net, y = small_net()
    assert cli_json("info", net.save(tmp_path, y), "--shape", "1,3,5,20")["macs"] == 3 * 18 * 108
    dense = net.MatMul(net.Flatten(y), np.ones((144, 2)), name="head")
    assert "MatMul at node 'head'" in refusal(net.save(tmp_path, dense), "--shape", "1,3,5,20")


def test_names_stay_text(tmp_path):
    net = Net()
    first, second = net.input(1, 4, name="3 /a:0*/"), net.input(1, 4, name="3_a_0")
    names = ["int", "a.b", "a_b", "A-B", '??/\n#error "\\', "/*é", "file"]
    outputs = [net.Add(first, second, name=name) for name in names]
    labels = ['"); }', "??/", "é\\", "*/"]
    model = dlq.quantize(net.save(tmp_path, *outputs), name="net", labels=labels)
    assert run_on_host(GUARDED_RUN, model.folder, tmp_path) == "clean\n"
    program = '#include <stdio.h>\n#include "net.h"\n'
    program += "int main(void) { for (int i = 0; i < 4; i++) puts(net_labels[i]); }\n"
    assert run_on_host(program, model.folder, tmp_path).splitlines() == labels

    np.savez(tmp_path / "in.npz", **{first: np.ones(4), second: np.ones(4)})
    assert (
        cli("run", model.folder, tmp_path / "in.npz", "--save", tmp_path / "out.npz").exit_code == 0
    )
    assert {name: np.load(tmp_path / "out.npz")[name].tolist() for name in names} == {
        n: [[2] * 4] for n in names
    }


@pytest.mark.parametrize(
    ("file", "name"),
    [
        ("My Model-v2.onnx", "my_model_v2"),
        ("3d.onnx", "model_3d"),
        ("math.onnx", "model_math"),
        ("模型.onnx", "model"),
    ],
)
def test_a_name_comes_from_any_file_name(tmp_path, file, name):
    net, y = small_net()
    assert dlq.quantize(net.save(tmp_path, y, file=file)).bundle.name == name


def test_files_that_are_not_models(tmp_path):
    net, y = small_net()
    whole = net.model(y).SerializeToString()
    for content, cause in [
        (whole[: len(whole) // 2], "truncated"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"\x1c\0\0\0TFL3", ".tflite file is truncated or damaged"),
        (b"PK\x03\x04", "PyTorch file"),
    ]:
        (tmp_path / "bad.onnx").write_bytes(content)
        assert cause in refusal(tmp_path / "bad.onnx")
    assert "no such file" in refusal(tmp_path / "absent.onnx")


def test_nan_weights(tmp_path):
    net = Net()
    y = net.Conv(net.input(1, 3, 8, 8), np.where(WEIGHTS > 2, np.nan, WEIGHTS), name="broken")
    assert "'broken': there is NaN" in refusal(net.save(tmp_path, y))


@pytest.mark.parametrize(
    "huge",
    [
        lambda net, x: net.Add(x, net.ConstantOfShape([1 << 20, 1 << 20, 1])),
        lambda net, x: net.Expand(x, [1 << 20, 1 << 20, 1]),
        lambda net, x: net.Add(x, net.Range(0.0, 2.0**40, 1.0)),
        lambda net, x: net.Pad(x, [0, 0, 0, 0, 0, 1 << 40]),
        lambda net, x: net.Resize(x, "", [1.0, 1e6, 1e6]),
        lambda net, x: net.Conv(x, np.ones((1, 1, 1)), pads=[1 << 39, 1 << 39]),
        lambda net, x: net.MaxPool(x, kernel_shape=[1 << 40], pads=[1 << 39, 1 << 39]),
        lambda net, x: net.ConvTranspose(x, np.ones((1, 1, 1)), strides=[1 << 40]),
    ],
)
def test_huge_tensors_are_refused_before_they_exist(tmp_path, huge):
    net = Net()
    assert "the limit is" in refusal(net.save(tmp_path, huge(net, net.input(1, 1, 1))))


def test_a_huge_declared_constant(tmp_path):
    net, y = small_net()
    net.constants[0].dims[0] = 1 << 40
    assert "the limit is" in refusal(net.save(tmp_path, y))


def test_quantize_pairs_keep_their_range_and_lose_their_rounding(tmp_path):
    net = Net(opset=13)
    scale, zero = np.float32(0.01), np.uint8(0)
    weights = net.DequantizeLinear(np.int8([[100], [-50]]), scale, np.int8(0))
    product = net.MatMul(net.input(1, 2), weights)
    y = net.DequantizeLinear(net.QuantizeLinear(product, scale, zero), scale, zero)
    data = np.float32([[0.1234, 0], [0, 1], [3, 0]])
    model = dlq.quantize(net.save(tmp_path, y), calibrate=data)
    np.testing.assert_allclose(model.run(data)[y].ravel(), [0.1234, 0, 2.55], atol=1e-3)
    assert [node.op.kind for node in model.bundle.graph.nodes] == ["Input", "Dense", "Output"]


def test_a_classifier_tail_becomes_class_names(tmp_path):
    net = Net()
    scores = net.Softmax(net.MatMul(net.input(None, 2), np.eye(2)))
    net.constants.append(
        helper.make_tensor("classes", onnx.TensorProto.STRING, [2], [b"cat", b"dog"])
    )
    label = net.ArrayFeatureExtractor("classes", net.ArgMax(scores, axis=1), domain="ai.onnx.ml")
    zipped = net.ZipMap(scores, domain="ai.onnx.ml", classlabels_strings=["cat", "dog"])
    model = dlq.quantize(net.save(tmp_path, net.Reshape(label, [-1]), zipped))
    assert model.bundle.ends.labels == ("cat", "dog")
    assert model.evaluate({"x": np.eye(2), "y": np.array(["cat", "dog"])}).top1 == 1


def test_integer_inputs_and_outputs(tmp_path):
    net = Net()
    pixels = net.Cast(net.input(1, 5, dtype=onnx.TensorProto.UINT8), to=onnx.TensorProto.FLOAT)
    best = net.ArgMax(net.Div(pixels, 255.0), axis=1, keepdims=0)
    model = dlq.quantize(net.save(tmp_path, best))
    data = np.uint8([[1, 200, 201, 0, 7], [255, 0, 0, 0, 254]])
    assert model.run(data, "host")[best].tolist() == [2, 0]
    assert model.verify(data, on="host").passed


def test_the_caller_keeps_a_recurrent_state(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    x, h, c = net.input(1, 1, 4), net.input(1, 1, 3, name="h"), net.input(1, 1, 3, name="c")
    sizes = [(1, 12, 4), (1, 12, 3), (1, 24)]
    _, new_h, new_c = net.LSTM(
        x, *(random.normal(size=s) for s in sizes), "", h, c, hidden_size=3, outputs=3
    )
    steps = random.normal(size=(20, 1, 1, 4)).astype(np.float32)
    model = dlq.quantize(net.save(tmp_path, new_h, new_c), calibrate=steps)
    oracle, ours, theirs = (
        Oracle(model.bundle.onnx, model.bundle.graph),
        {},
        [np.zeros((1, 1, 3))] * 2,
    )
    for step in steps:
        ours = dict(zip("hc", model.run({"x": step, **ours}, "host").values(), strict=True))
        theirs = oracle.run([step, *theirs])
    np.testing.assert_allclose(ours["c"], theirs[1], atol=2e-3)


@pytest.mark.parametrize("opset", [7, 9, 10, 11, 13, 21])
def test_operators_that_changed_between_opsets(tmp_path, opset):
    net, random = Net(opset), np.random.default_rng(0)

    def node(op_type, x, since, **settings):
        add = getattr(net, op_type)
        return add(x, *settings.values()) if opset >= since else add(x, **settings)

    x = net.Conv(net.input(1, 3, 9), random.normal(size=(4, 3, 3)), dilations=[2], auto_pad="VALID")
    x = node("Unsqueeze", node("Clip", x, 11, min=-1.0, max=2.0), 13, axes=[2])
    x = node("Pad", x, 11, pads=[0, 1, 1, 0, 0, 0, 0, -1], value=0.5)
    scales = [1.0, 1, 2, 3]
    if opset < 10:
        x = node("Upsample", x, 9, scales=scales)
    else:
        x = net.Resize(x, *[np.float32([])] * (opset > 10), scales, mode="linear")
    x = node("Slice", x, 10, starts=[1], ends=[-2], axes=[3])
    x = node("ReduceSum", net.Softmax(net.Dropout(x), axis=2), 13, axes=[1])
    x = node(
        "Squeeze", net.AveragePool(x, kernel_shape=[2, 3], auto_pad="SAME_LOWER"), 13, axes=[1]
    )
    data = random.normal(size=(16, 3, 9))
    assert (
        dlq.quantize(net.save(tmp_path, x), calibrate=data).verify(data, on="python").failures == []
    )


def test_a_branch_on_a_shape_is_taken_at_import(tmp_path):
    net = Net()
    x = net.Relu(net.input("batch", 3, 1))

    def branch(op_type):
        node = helper.make_node(op_type, [x], [op_type])
        return helper.make_graph([node], op_type, [], [onnx.ValueInfoProto(name=op_type)])

    is_one = net.Equal(net.Gather(net.Shape(x), [2]), [1])
    y = net.If(is_one, then_branch=branch("Neg"), else_branch=branch("Cos"))
    data = np.float32([[[1], [-1], [0.5]]])
    assert dlq.quantize(net.save(tmp_path, y)).run(data)[y].ravel().tolist() == [-1, 0, -0.5]


def test_an_exporters_notes_do_not_reach_the_folder(tmp_path):
    net, y = small_net()
    net.nodes[0].doc_string = "/home/someone/train.py"
    net.nodes[0].metadata_props.add(key="stack_trace", value="/home/someone/train.py")
    model = dlq.quantize(net.save(tmp_path, y))
    assert b"someone" not in (model.folder / "model.dlq").read_bytes()


def test_the_self_test_passes_where_random_inputs_have_no_answer(tmp_path):
    net, rising = Net(), np.sort(np.random.default_rng(0).random((16, 9)), axis=1)
    x = net.input(1, 9)
    y = net.Sqrt(net.Sub(net.Slice(x, [4], [9], [1]), net.Slice(x, [0], [5], [1])))
    assert dlq.quantize(net.save(tmp_path, y), calibrate=rising).host().self_test()
