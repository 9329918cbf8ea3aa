"""The examples and the page, and what `esphome config` refuses. Nothing here compiles."""

import json
import re
import shlex
import shutil
import subprocess

import numpy as np
import pytest

import dlq
from dlq.demo import CALIBRATION, MODEL
from tests.bindings.esphome_support import COMPONENTS, comfort_model, copy_examples, esphome
from tests.support import Net, cli
from tests.support.docs import blocks_in, lines_in
from tests.support.sounds import OKAY_NABU

# The example's camera, on the pins of a XIAO ESP32S3 Sense.
S3_PINS = {"26": 40, "27": 39, "0": 10, "5": 15, "18": 17, "19": 18, "21": 16, "36": 14, "39": 12}
S3_PINS |= {"34": 11, "35": 48, "25": 38, "23": 47, "22": 13, "32": 1}


@pytest.fixture
def work(tmp_path):
    copy_examples(tmp_path)
    return tmp_path


def edit(path, *changes, tail=""):
    text = path.read_text()
    for pattern, new in changes:
        text, count = re.subn(pattern, new, text)
        assert count, pattern
    path.write_text(text + tail)


def generated(work, example, **options):
    status, printed = esphome(work, "compile", "--only-generate", f"{example}.yaml", **options)
    assert status == 0, printed
    (build,) = (work / "data" / "build").iterdir()
    (settings,) = build.glob("sdkconfig.*.esphomeinternal")
    return build, settings.read_text().split()


@pytest.mark.parametrize("chip", ["esp32", "esp32s3"])
@pytest.mark.parametrize("example", ["comfort", "meter", "wake_word"])
def test_an_example_is_valid_and_generates_its_sources(example, chip, work, shared):
    board, name = {"esp32": "esp32dev"}.get(chip, chip), {"meter": "digits"}.get(example, example)
    if example == "comfort":
        model = comfort_model(work, board=board)
    elif example == "meter":
        model = dlq.quantize(MODEL, calibrate=CALIBRATION, mean=0, std=255, board=board)
    else:
        model = dlq.quantize(OKAY_NABU, name=name, board=board)
    model.save(work / name)
    edit(path := work / f"{example}.yaml", (r"variant: \w+", f"variant: {chip}"))
    if (example, chip) == ("meter", "esp32s3"):
        pins = (r"GPIO(\d+)", lambda pin: f"GPIO{S3_PINS[pin[1]]}")
        edit(path, pins, ("psram:", "psram:\n  mode: octal"))
    status, printed = esphome(work, "config", path.name)
    assert status == 0 and "Configuration is valid" in printed, printed

    build, settings = generated(work, example)
    assert {"CONFIG_ESPTOOLPY_FLASHMODE_QIO=y", "CONFIG_ESPTOOLPY_FLASHFREQ_80M=y"} <= set(settings)
    assert "CONFIG_ESP_DEFAULT_CPU_FREQ_MHZ_240=y" in settings
    (library,) = work.glob(f"data/dlq/*/dlq_model_{name}")
    assert f"path: {library}" in (build / "src" / "idf_component.yml").read_text()
    assert (library / "CMakeLists.txt").is_file() and list(library.glob("src/*/arch/*.S"))
    main = (build / "src" / "main.cpp").read_text()
    assert f"&::{name}_model" in main
    assert ("request_start" in main) == (example == "wake_word")


def test_the_page_leads_to_a_device_from_a_git_url(work, monkeypatch):
    comfort_model(work)
    (work / "labels.txt").write_text("dry\nfine\ndamp\n")
    monkeypatch.chdir(work)
    (command,) = lines_in("esphome.md", "sh")
    assert cli(*shlex.split(command)[1:]).exit_code == 0
    # The working tree's component, at its place in a repository.
    shutil.copytree(COMPONENTS, (clone := work / "dlq.git") / "esphome" / "components")
    who = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], [*who, "commit", "-m", "Test"]):
        subprocess.run(["git", *arguments], cwd=clone, check=True, capture_output=True)
    (snippet,) = blocks_in("esphome.md", "yaml")
    snippet = snippet.replace("THIS_REPOSITORY", f'"file://localhost{clone}"')
    edit(work / "common.yaml", (r"external_components:\n.*", ""))
    own_flash = ("variant: esp32", "variant: esp32\n  flash_mode: dio")
    edit(work / "comfort.yaml", (r"(?s)dlq:\n.*", ""), own_flash, tail=snippet)
    build, settings = generated(work, "comfort")
    assert (build / "src" / "esphome" / "components" / "dlq" / "runner.cpp").is_file()
    assert [each for each in settings if "FLASHMODE" in each] == [
        "CONFIG_ESPTOOLPY_FLASHMODE_DIO=y"
    ]


def test_a_model_file_is_quantized_where_dlq_is_installed(work):
    comfort_model(work)
    (work / "labels.txt").write_text("dry\nfine\ndamp\n")
    options = "--calibrate log.csv --labels labels.txt"
    own = ("model: comfort", f"model: net.onnx\n    quantize: {options}")
    edit(work / "comfort.yaml", own, ("variant: esp32", "variant: esp32s3"))
    status, printed = esphome(work, "config", "comfort.yaml")
    assert status and f"dlq quantize net.onnx --board esp32s3 {options} --out" in printed
    generated(work, "comfort", has_dlq=True)
    (work / "labels.txt").write_text("dry\nfine\nmouldy\n")
    status, printed = esphome(work, "config", "comfort.yaml", has_dlq=True)
    assert status and "damp is not one of dry, fine, mouldy" in printed


def test_a_model_that_needs_psram_gets_its_cache_or_an_error(work):
    net = Net()
    wide = net.Sin(net.MatMul(net.Reshape(net.input(1, 3), [3, 1]), np.ones((1, 500))))
    square = net.MatMul(net.Transpose(wide), wide)
    scores = net.ReduceMean(net.Mul(square, net.Transpose(square)), [0], keepdims=0)
    model = dlq.quantize(net.save(work, scores), input_range=(0, 1), board="esp32s3", psram="8M")
    model.save(work / "comfort")
    edit(path := work / "comfort.yaml", ("variant: esp32", "variant: esp32s3"), (r"\[damp", "[0"))
    status, printed = esphome(work, "config", path.name)
    assert status and "bytes of RAM" in printed and "add `psram:`" in printed, printed
    edit(path, tail="psram: {mode: octal, speed: 80MHz}\n")
    cache = {"CONFIG_ESP32S3_DATA_CACHE_64KB=y", "CONFIG_ESP32S3_DATA_CACHE_LINE_64B=y"}
    assert cache <= set(generated(work, "comfort")[1])


THREE = "sensors: [temperature, humidity, pressure]"
ZONE = "{x: 0, y: 0, width: 28, height: 28}"
MISTAKES = {
    f"model: s3, {THREE}": "s3 was quantized for the esp32s3, and this is an esp32; quantize it "
    "with --board esp32cam",
    "model: comfort, sensors: [humidity]": "3 sensors (temperature, humidity, pressure), not 1",
    f"model: digits, {THREE}": "digits takes its input from `camera:`",
    "model: comfort, camera: eye": "comfort takes its input from `sensors:`",
    f"model: comfort, {THREE}, classes: wet": "wet is not one of dry, fine, damp",
    f"model: comfort, {THREE}, presence: {{name: A}}": "say what counts as present",
    f"model: comfort, {THREE}, number: {{name: B}}": "labels are digits",
    f"model: comfort, {THREE}, value: {{name: C, index: 3}}": "`index` must be below 3",
    f"model: comfort, {THREE}, output: z": "the model's outputs are Softmax",
    f"model: comfort, {THREE}, quantize: --weights 8": "is quantized already",
    f"model: comfort, {THREE}}}, {{model: twin, {THREE}": "two models are called comfort",
    f"model: absent, {THREE}": "absent does not exist",
    f"model: ., {THREE}": "is not a folder that `dlq quantize` wrote",
    f"model: comfort/comfort.bin, {THREE}": "name the folder that comfort.bin is from",
    f"model: old, {THREE}": "is from an older dlq",
    f"model: partial, {THREE}": "lacks src/dlq.h",
    "model: digits, camera: eye, zones: [{x: 600, y: 0, width: 41, height: 28}]": "outside the "
    "camera's 640x480",
    f"model: digits, camera: eye, zones: [{', '.join([ZONE] * 8)}], number: {{name: D}}": "only 7 "
    "digits",
    "model: pets, camera: eye, value: {name: E}": "a detector gives boxes",
    "model: wake_word, microphone: ear": "Invalid configuration for the specified microphone",
}


@pytest.fixture(scope="module")
def device(tmp_path_factory, digits, nabu, yolo):
    """A folder whose meter.yaml has every source, and no entry yet."""
    copy_examples(work := tmp_path_factory.mktemp("device"))
    comfort_model(work, board="esp32s3", name="s3").save(work / "s3")
    comfort_model(work).save(work / "comfort")
    for name, model in {"digits": digits, "wake_word": nabu, "pets": yolo}.items():
        shutil.copytree(model.folder, work / name)
    for name in ("old", "partial", "twin"):
        shutil.copytree(work / "comfort", work / name)
    (work / "partial" / "src" / "dlq.h").unlink()
    manifest = json.loads((work / "old" / "dlq.json").read_text())
    del manifest["model"]
    (work / "old" / "dlq.json").write_text(json.dumps(manifest))

    sensors = (f"{{platform: template, id: {n}}}" for n in ("temperature", "humidity", "pressure"))
    tail = f"""
sensor: [{", ".join(sensors)}]
i2s_audio: {{i2s_lrclk_pin: GPIO13, i2s_bclk_pin: GPIO14}}
microphone:
  - {{platform: i2s_audio, id: ear, adc_type: external, i2s_din_pin: 4, sample_rate: 48000}}
"""
    edit(work / "meter.yaml", (r"(?s)dlq:\n.*", ""), tail=tail)
    return work


@pytest.mark.parametrize(("entry", "message"), MISTAKES.items(), ids=range(len(MISTAKES)))
def test_a_mistake_shows_at_config(entry, message, device):
    (device / "wrong.yaml").write_text(f"{(device / 'meter.yaml').read_text()}dlq: [{{{entry}}}]")
    status, printed = esphome(device, "config", "wrong.yaml")
    assert status and message in printed and "Traceback" not in printed, printed


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (("resolution:", "pixel_format: RGB565\n  resolution:"), "dlq needs colour JPEG"),
        (
            (
                r"psram:\n.*\n([\s\S]*)  resolution:",
                r"\1  frame_buffer_location: DRAM\n  resolution:",
            ),
            "add `psram:`",
        ),
    ],
)
def test_a_camera_that_cannot_serve_is_refused(change, message, work, digits):
    shutil.copytree(digits.folder, work / "digits")
    edit(work / "meter.yaml", change, ("width: 112", "width: 56"))
    status, printed = esphome(work, "config", "meter.yaml")
    assert status and message in printed, printed
