"""The user C module, in MicroPython's own unix port."""

import json
import os
import shlex
import subprocess
import textwrap
from pathlib import Path

import numpy as np
import pytest
from filelock import FileLock

import dlq
from dlq.core.image import Frame
from dlq.demo import TEST_DIGITS
from tests.bindings.conftest import installed
from tests.support import Net, cli, detectors, require
from tests.support.docs import blocks_in, lines_in
from tests.support.public_models import ROOT
from tests.support.sounds import SOUNDS, pcm_of

# Debian's source lacks the libraries of these parts.
_LEFT_OUT = ("PY_BTREE", "PY_FFI", "PY_SSL", "VFS_FAT", "VFS_LFS1", "VFS_LFS2")
_PRELUDE = """
import dlq, gc, json, micropython
from array import array

def read(name):
    with open(name, "rb") as file:
        return file.read()

def bits(results):
    return {name: bytes(values).hex() for name, values in results.items()}

def failure(call, *arguments, **keywords):
    try:
        call(*arguments, **keywords)
    except Exception as error:
        return "%s: %s" % (type(error).__name__, error)

def show(value):
    print(json.dumps(value))
"""


def documented(start):
    (line,) = (line for line in lines_in("micropython.md", "sh") if line.startswith(start))
    return [word.replace("$DLQ", str(ROOT)) for word in shlex.split(line)]


@pytest.fixture(scope="session")
def interpreter(tmp_path_factory):
    base = tmp_path_factory.getbasetemp()
    build = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "micropython"
    options = [f"BUILD={build}", "FROZEN_MANIFEST=", "COPT=-O0", "-j2"]
    options += [f"MICROPY_{part}=0" for part in _LEFT_OUT]
    port = installed("micropython") / "ports" / "unix"
    with FileLock(f"{build}.lock"):
        done = subprocess.run([*documented("make"), *options], cwd=port, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return build / "micropython"


@pytest.fixture
def micropython(interpreter, tmp_path):
    """Runs a script beside these files, and returns what it shows."""

    def run(script, **files):
        for name, content in files.items():
            (tmp_path / name).write_bytes(content.file if hasattr(content, "file") else content)
        (tmp_path / "main.py").write_text(_PRELUDE + textwrap.dedent(script))
        command = [interpreter, "-X", "heapsize=1M", "main.py"]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=200)
        assert done.returncode == 0, done.stdout + done.stderr
        return [json.loads(line) for line in done.stdout.splitlines()]

    return run


@pytest.fixture(scope="module")
def pictures():
    return np.load(TEST_DIGITS)["x"][:10]


def bits(outputs, sample):
    return {name: values[sample].tobytes().hex() for name, values in outputs.items()}


def test_the_page_leads_to_a_first_result(micropython, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert cli(*documented("dlq")[1:]).exit_code == 0
    (script,) = blocks_in("micropython.md", "python")
    assert micropython(script, **{"digits.bin": Path("digits/digits.bin").read_bytes()}) == [1]


def test_pictures_give_the_bits_of_dlq_run(micropython, digits, pictures):
    noise = np.random.default_rng(0).bytes(2 * 64 * 48)
    described, *results, cropped = micropython(
        """
        model = dlq.Model("net")
        show([model.labels, model.inputs, model.outputs])
        for i in range(10):
            show(bits(model.run_image(memoryview(read("x"))[784 * i :][:784], 28, 28, dlq.GRAY)))
        model = dlq.Model(read("net"), cores=1)
        show(bits(model.run_image(read("noise"), 64, 48, dlq.RGB565, crop=(3, 5, 40, 30))))
        """,
        net=digits,
        x=pictures.tobytes(),
        noise=noise,
    )
    assert described == [list("0123456789"), [["image", [1, 1, 28, 28]]], [["scores", [1, 10]]]]
    assert results == [bits(digits.run(pictures), i) for i in range(10)]
    picture = Frame(noise, 64, 48, "rgb565", (3, 5, 40, 30)).decode()
    assert cropped == bits(digits.run(picture[None].astype(np.uint8)), 0)


def test_sound_gives_the_bits_of_dlq_run(micropython, nabu):
    pcm = pcm_of(SOUNDS / "okay_nabu_1.wav")
    (heard,) = nabu.listen(pcm)
    steps, whole, strict = micropython(
        """
        model, pcm, steps, start = dlq.Model("net"), memoryview(b"." + read("pcm"))[1:], [], 0
        for seconds in json.loads(read("times")):
            end = 2 * round(seconds * model.sample_rate)
            model.listen(pcm[start:end])
            steps.append(bits(model.results))
            start = end
        show(steps)
        model.reset()
        found = model.listen(array("h", bytes(pcm)))
        show([[each.seconds, each.number, each.label, each.score] for each in found])
        model.reset()
        show(model.listen(pcm, threshold=1.5))
        """,
        net=nabu,
        pcm=pcm.tobytes(),
        times=json.dumps(times := [t for t in heard.times if t < len(pcm) / 16000]).encode(),
    )
    assert len(times) > 30 and steps == [bits(heard.outputs, i) for i in range(len(times))]
    (expected,) = heard.detections
    ((seconds, number, label, score),) = whole
    assert (seconds, number, label) == (pytest.approx(expected.seconds), 0, "Okay Nabu")
    assert np.float32(score) == np.float32(expected.score) and strict == []


@pytest.mark.parametrize("has_landmarks", [False, True])
def test_a_detector_gives_the_bits_of_dlq_run(micropython, yolo, scenes, has_landmarks, tmp_path):
    if has_landmarks:
        path = detectors.yolov8(tmp_path, classes=1, points=2, task="pose", kpt_shape=[2, 3])
        yolo = dlq.quantize(path, detect="yolo", calibrate=scenes)
    usual, few = micropython(
        """
        for most, options in ((100, {}), (2, {"min_score": 0.0})):
            model = dlq.Model("net", most_boxes=most)
            count = model.detect(read("x"), 96, 64, dlq.RGB888, **options)
            boxes = map(model.box, range(count))
            show([[b.number, b.label, b.score, b.box, b.landmarks] for b in boxes])
        """,
        net=yolo,
        x=scenes[0].tobytes(),
    )
    (expected,) = yolo.detect(scenes[:1])
    assert len(usual) == len(expected) > 0 and len(few) == 2
    for (number, label, *floats), box in zip(usual, expected, strict=True):
        assert (number, label) == (box.number, box.label)
        assert len(floats[2]) == 2 * has_landmarks
        for ours, theirs in zip(floats, (box.score, box.box, box.landmarks), strict=True):
            assert np.float32(ours).tobytes() == np.float32(theirs).tobytes()


def test_any_buffer_is_an_input_and_so_is_an_output(micropython, tmp_path):
    net = Net()
    y = net.Add(net.MatMul(net.input(1, 3), np.eye(3)[::-1] / 2), net.input(1, 3), name="y")
    model = dlq.quantize(net.save(tmp_path, y), input_range=(-9, 9))
    *results, again = micropython(
        """
        model, floats = dlq.Model(bytearray(read("net"))), array("f", [1, -2, 3])
        packed = bytes(floats)
        arrays = [array(kind, [1, -2, 3]) for kind in "bhid"]
        for x in [floats, packed, bytearray(packed), memoryview(b"." + packed)[1:]] + arrays:
            show(bits(model.run(x, floats)))
        show(bits(model.run(model.results["y"], floats)))
        """,
        net=model,
    )
    x = np.float32([[1, -2, 3]])
    expected = model.run({"x": x, "x1": x})
    assert results == [bits(expected, 0)] * 8
    assert again == bits(model.run({"x": expected["y"], "x1": x}), 0)


def test_10000_calls_allocate_nothing_and_survive_collections(
    micropython, digits, pictures, nabu, yolo, scenes
):
    (result,) = micropython(
        """
        # Only the models refer to their bytes.
        a, b, c = dlq.Model("a"), dlq.Model(read("b")), dlq.Model(bytearray(read("c")), cores=1)
        digit, scene, quiet, floats = read("digit"), read("scene"), bytes(320), bytes(4 * 784)
        crop = (0, 0, 28, 28)

        def call(turn):
            if turn == 0:
                return c.detect(scene, 96, 64, dlq.RGB888, min_score=0.25)
            if turn % 3 == 0:
                return b.listen(quiet)
            return a.run(floats) if turn % 3 == 1 else a.run_image(digit, 28, 28, dlq.GRAY, crop)

        first = [call(turn) for turn in range(4)]
        for i in range(10000):
            micropython.heap_lock()
            call(i % 20)
            micropython.heap_unlock()
            gc.collect()
            litter = b"\\xa5" * (1 + 37 * i % 3000)  # over whatever was freed
            if i % 100 == 0:
                dlq.Model("a")
        b.reset()
        show([bits(call(2)), call(0), [each.label for each in b.listen(read("pcm"))]])
        """,
        a=digits,
        b=nabu,
        c=yolo,
        digit=pictures[0].tobytes(),
        scene=scenes[0].tobytes(),
        pcm=pcm_of(SOUNDS / "okay_nabu_1.wav").tobytes(),
    )
    boxes = yolo.detect(scenes[:1], min_score=0.25)[0]
    assert result == [bits(digits.run(pictures[:1]), 0), len(boxes), ["Okay Nabu"]]


def test_dropped_models_give_their_threads_back(micropython, digits):
    (threads,) = micropython(
        """
        import os
        for i in range(200):
            dlq.Model("net")
        gc.collect()
        show(len(os.listdir("/proc/self/task")))
        """,
        net=digits,
    )
    assert threads < 10


def test_every_damaged_file_is_an_exception(micropython, digits):
    (causes,) = micropython(
        """
        good, causes = read("net"), set()
        for at in list(range(300)) + list(range(300, len(good), 97)):
            changed = bytearray(good)
            changed[at] ^= 1 << at % 8
            causes |= {failure(dlq.Model, changed), failure(dlq.Model, good[:at])}
        show(list(causes | {failure(dlq.Model, "empty")}))
        """,
        net=digits,
        empty=b"",
    )
    assert set(causes) == {
        "DlqError: it is not a NAME.bin that dlq wrote",
        "DlqError: the file is cut short",
        "DlqError: the file is damaged: its checksum is wrong",
    }


MISTAKES = {
    "dlq.Model('absent')": "OSError: [Errno 2]",
    "dlq.Model('.')": "Error",
    "dlq.Model(5)": "TypeError",
    "dlq.Model('a', cores=3)": "ValueError: cores must be 1 or 2",
    "dlq.Model('c', most_boxes=-1)": "ValueError: most_boxes",
    "a.run()": "ValueError: the model takes 1 arrays, not 0",
    "a.run([0] * 784)": "TypeError: an input must be a buffer",
    "a.run(bytes(784))": "ValueError: input image takes 784 values of 4 bytes, not 784 bytes",
    "a.run(array('h', [0] * 1568))": "ValueError: input image takes 784 values",
    "a.run(array('f', [1e9] * 784))": "DlqError: an input is NaN, infinite, or far outside",
    "a.run_image(bytes(783), 28, 28, dlq.GRAY)": "DlqError: the frame is not raw pixels",
    "a.run_image(bytearray(), 0, 0, dlq.GRAY)": "DlqError: the frame is not raw pixels",
    "a.run_image(bytes(784), 28, 28, 9)": "DlqError: the frame",
    "a.run_image(bytes(784), 28 + 2**32, 28, dlq.GRAY)": "DlqError: the frame",
    "a.run_image(bytes(784), 28, 28, dlq.GRAY, (20, 0, 9, 9))": "DlqError: the frame",
    "a.run_image(bytes(784), 28, 28, dlq.GRAY, (1, 2))": "ValueError",
    "a.run_image(bytes(784), 28, 28, dlq.GRAY, others=[b''])": "ValueError: the model takes 0",
    "a.detect(bytes(784), 28, 28, dlq.GRAY)": "DlqError: this model gives no boxes",
    "a.listen(bytes(2))": "DlqError: this model takes no sound",
    "b.run_image(bytes(4), 2, 2, dlq.GRAY)": "DlqError: this model takes no picture",
    "b.listen(bytes(3))": "ValueError: sound must be 16-bit",
    "b.listen(array('f', [0]))": "ValueError: sound must be 16-bit",
    "b.listen(bytes(2), threshold=0)": "ValueError: threshold",
    "c.detect(bytes(4), 2, 2, dlq.GRAY, min_score=50)": "ValueError: min_score",
    "c.box(0)": "IndexError",
    "dlq.Model.run(5, b'')": "TypeError",
    "c.close(), c.close(), c.box(0)": "DlqError: the model is closed",
}


def test_mistakes_are_exceptions_that_leave_no_old_result(micropython, digits, nabu, yolo):
    messages, *left = micropython(
        f"""
        class Mine(dlq.Model):
            pass

        a, b, c = Mine("a"), dlq.Model("b"), dlq.Model("c")
        scores = a.run(bytes(4 * 784))["scores"]
        show([failure(eval, mistake) for mistake in {list(MISTAKES)}])
        show(all(score != score for score in scores))
        a.run(bytes(4 * 784)), a.close(), gc.collect()
        show(round(sum(scores), 2))
        """,
        a=digits,
        b=nabu,
        c=yolo,
    )
    for (mistake, expected), message in zip(MISTAKES.items(), messages, strict=True):
        assert expected in str(message), mistake
    assert left == [True, 1]


def test_a_detection_without_memory_leaves_the_stream_whole(micropython, nabu):
    shown = micropython(
        """
        model, pcm = dlq.Model("net"), read("pcm") + bytes(64000)
        model.listen(b"")
        micropython.heap_lock()
        try:
            model.listen(pcm)
        except MemoryError:
            micropython.heap_unlock()
            show([each.label for each in model.listen(pcm)])
        """,
        net=nabu,
        pcm=pcm_of(SOUNDS / "okay_nabu_1.wav").tobytes(),
    )
    assert shown == [["Okay Nabu"]]


def test_the_esp32_port_s_build_finds_the_module_and_the_kernels(tmp_path):
    """MicroPython's own usermod.cmake, with stand-ins for what it asks of ESP-IDF."""
    require("cmake")
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.16)
        project(firmware C)
        function(idf_build_get_property result property)
            get_filename_component(name "${{EXTRA_COMPONENT_DIRS}}" NAME)
            set(${{result}} main ${{name}} PARENT_SCOPE)
        endfunction()
        add_library(kernels INTERFACE)
        add_library(idf::esp-dl ALIAS kernels)
        set(IDF_TARGET esp32)
        include("{installed("micropython")}/py/usermod.cmake")
        file(WRITE found "${{MICROPY_SOURCE_USERMOD}};${{MICROPY_LDFRAGMENTS}}")
    """)
    options = documented("idf.py")[1:-2]
    subprocess.run(["cmake", "-B", "build", *options], cwd=tmp_path, check=True)
    found = set(map(Path, (tmp_path / "found").read_text().split(";")))
    module = ROOT / "micropython" / "dlq"
    assert found == {*module.glob("*.c"), *module.glob("*.lf")}
    without = subprocess.run(
        ["cmake", "-B", "other", *options[:-2]], cwd=tmp_path, capture_output=True
    )
    assert b"EXTRA_COMPONENT_DIRS=" in without.stderr
