"""Models as people have them are read, or refused with advice that works."""

import io
import zipfile

import numpy as np
import pytest

import dlq
from tests.support import Net, cli, cli_json
from tests.support.reported import reported
from tests.support.tflite_files import Lite


def as_array(content, spelling="0x{:02x}"):
    return ",\n ".join(map(spelling.format, content))


@pytest.fixture
def doubling(tmp_path):
    lite = Lite()
    return lite.save(tmp_path, lite.MUL(lite.input(1, 4), np.full(4, 2.0))).read_bytes()


def test_a_reported_c_array(shared, tmp_path):
    path, pictures = reported("c_array", tmp_path)
    (means,) = dlq.quantize(path).run(pictures).values()
    np.testing.assert_allclose(means, [[128 / 255] * 3], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "spelling", "encoding"),
    [
        ("unsigned char m[] = {{{}}};\nunsigned int m_len = 1;", "0x{:02x}", "utf-16"),
        ("// m[] = {{1}}\nconst uint8_t m[N] PROGMEM = {{ /* 0x99, */ {}, }};", "{}", "utf-8-sig"),
        (
            "int n[2] = {{-1, X}};\nchar m[] __attribute__((aligned(4))) = {{{}}};",
            "0X{:X}",
            "ascii",
        ),
    ],
)
def test_c_arrays_as_they_are_written(doubling, tmp_path, text, spelling, encoding):
    (path := tmp_path / "model.cc").write_text(text.format(as_array(doubling, spelling)), encoding)
    assert dlq.quantize(path).bundle.original == doubling


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("extern const unsigned char m[];", "give the .cc or .cpp file"),
        ("char a[] = {{{0}}}; char b[] = {{{0}}};", r"several models \(a, b\)"),
        ("char a[] = {{{0}", "cut short"),
        ("char a[] = {{{0}, 0x100}};", "'0x100' is not a byte"),
        ("float w[] = {{1.5}}; void *p = ei_aligned_calloc(16, 4);", "EON.*dashboard"),
    ],
)
def test_c_files_without_one_model(doubling, tmp_path, text, cause):
    (path := tmp_path / "model.h").write_text(text.format(as_array(doubling)))
    with pytest.raises(dlq.DlqError, match=cause):
        dlq.quantize(path)


def test_ports_go_by_the_signature_and_by_their_old_names(shared, tmp_path):
    path, _ = reported("signature_names", tmp_path)
    model = dlq.quantize(path, name="net")
    header = (model.folder / "src" / "net.h").read_text()
    for name in (
        "INPUT_TEMPERATURE",
        "INPUT_HUMIDITY",
        "OUTPUT_ALARM",
        "OUTPUT_FAN",
        "OUTPUT_VALVE",
    ):
        assert f"NET_{name}_SIZE" in header
    assert "Stateful" not in header

    from ai_edge_litert.interpreter import Interpreter

    data = {"temperature": np.float32([[1, 0, -1, 0.5]]), "humidity": np.float32([[0, 1, 1, -1]])}
    expected, found = Interpreter(str(path)).get_signature_runner()(**data), model.run(data)
    for name, values in expected.items():
        np.testing.assert_allclose(found[name], values, atol=2e-3)
    old = ["--shape", "serving_default_humidity:0=1,4", "--outputs", "StatefulPartitionedCall_1:1"]
    for options, name in ((old, model.graph.outputs[1].name), (["--outputs", "valve"], "valve")):
        assert [port["name"] for port in cli_json("info", path, *options)["outputs"]] == [name]


def test_a_fused_layer_goes_by_its_first_name(tmp_path):
    lite = Lite()
    y = lite.TANH(middle := lite.LOGISTIC(lite.input(1, 4)))
    lite.graph.tensors[middle].name = long = "net/dense/Sigmoid;net/dense/BiasAdd;net/dense/MatMul"
    model = dlq.quantize(lite.save(tmp_path, y), outputs=[long])
    assert [port.name for port in model.graph.outputs] == ["net/dense/Sigmoid"]
    assert model.verify(on="python").passed


def test_the_magnitudes_of_a_fourier_transform(shared, tmp_path):
    path, x = reported("rfft_magnitude", tmp_path)
    (found,) = dlq.quantize(path, calibrate=x).run(x).values()
    np.testing.assert_allclose(found, np.abs(np.fft.rfft(x)), atol=0.02)


def test_a_transform_whose_phases_are_read_is_refused(tmp_path):
    lite = Lite()
    spectrum = lite.RFFT2D(lite.input(1, 1, 8), [1, 8], shape=[1, 1, 5], dtype="complex64")
    with pytest.raises(dlq.DlqError, match=r"RFFT2D.*COMPLEX_ABS must follow"):
        dlq.quantize(lite.save(tmp_path, lite.REAL(spectrum)))


@pytest.mark.parametrize(
    ("case", "advice"),
    [("flex_tensor_lists", "batch_size=1"), ("compiled_for_an_npu", 'another chip.*no "vela"')],
)
def test_files_for_other_runtimes(shared, tmp_path, case, advice):
    with pytest.raises(dlq.DlqError, match=advice):
        dlq.quantize(reported(case, tmp_path)[0])


def test_keras_files_are_sent_to_the_tflite_converter(tmp_path):
    with zipfile.ZipFile(archive := io.BytesIO(), "w") as file:
        file.writestr("model.weights.h5", "")
    for name, content in (("it's.keras", archive.getvalue()), ("a.h5", b"\x89HDF\r\n")):
        (path := tmp_path / name).write_bytes(content)
        _, *script = cli("info", path).stderr.splitlines()
        program = compile("\n".join(map(str.strip, script)), name, "exec")
        assert str(path) in program.co_consts
        assert "from_keras_model" in program.co_names


def test_a_mask_of_gains_has_no_top_class(tmp_path):
    net, random = Net(), np.random.default_rng(0)
    np.save(data := tmp_path / "x.npy", random.normal(size=(64, 4)))
    path = net.save(tmp_path, net.Sigmoid(net.MatMul(net.input(1, 4), random.normal(size=(4, 9)))))
    summary = cli("quantize", path, "--out", tmp_path / "out", "--calibrate", data).stdout
    assert "off by at most" in " ".join(summary.split())
    assert "class" not in summary
