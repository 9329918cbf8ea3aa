"""Models in one ESPHome program for the host platform, read through its API on loopback.

The camera, its JPEG decoder and the microphone are stand-ins. `audio` is ESPHome's own, less its
demand for an ESP32.
"""

import json
import os
import queue
import shutil
import socket
import subprocess
import threading
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import numpy as np
import pytest
import yaml
from PIL import Image

import dlq
from dlq.demo import TEST_DIGITS
from dlq.engines.building import WARNINGS, host_compiler, run_tool
from tests.bindings.conftest import installed
from tests.bindings.esphome_support import COMPONENTS, EXAMPLES, comfort_model, esphome
from tests.support import Net, detectors
from tests.support.public_models import ROOT
from tests.support.sounds import SOUNDS, pcm_of

STAND_INS = ROOT / "tests" / "stand_ins"
DEVICE = """
esphome:
  name: bench
  includes: ["{stand_ins}/esphome/loopback.h"]
  build_flags: ["-I{stand_ins}/jpeg", -ljpeg, "-Wl,--wrap=bind"]
host:
mdns: {{disabled: true}}
logger: {{level: WARN}}
external_components:
  - source: "{components}"
  - source: "{stand_ins}/esphome"
  - source: own
api:
  port: {port}
  batch_delay: 0ms
  actions:
    - action: measure
      variables: {{t: float, h: float, p: float}}
      then:
        - lambda: id(temperature).publish_state(t); id(humidity).publish_state(h);
            if (p) id(pressure).publish_state(p);
    - action: look
      then: [component.update: digits]
    - action: search
      then: [component.update: pets]
    - action: play
      variables: {{bytes: int}}
      then: [lambda: id(ear).play(bytes);]
    - action: stop
      then: [dlq.stop_listening: wake]
    - action: start
      then: [dlq.start_listening: wake]
sensor:
  - {{platform: template, id: temperature, update_interval: never}}
  - {{platform: template, id: humidity, update_interval: never}}
  - {{platform: template, id: pressure, update_interval: never}}
text_sensor:
  - {{platform: template, id: event, name: Event, update_interval: never}}
esp32_camera: {{id: eye, name: Camera}}
microphone: [{{platform: file_microphone, id: ear}}]
"""
OTHERS = """
- model: windows
  sensors: [temperature, humidity, pressure]
  value: [{name: Dry lately}, {name: Damp lately, index: 2}]
- model: plain
  sensors: temperature
  value: {name: Fahrenheit}
- id: pets
  model: squares
  camera: eye
  update_interval: never
  classes: [red]
  label: {name: Colour}
  score: {name: Best}
  count: {name: Squares}
  presence: {name: Any}
"""


def example_entry(name):
    (entry,) = yaml.load((EXAMPLES / f"{name}.yaml").read_text(), yaml.BaseLoader)["dlq"]
    return entry


def entries():
    meter, word = example_entry("meter") | {"update_interval": "never"}, example_entry("wake_word")
    meter["zones"][1] |= {"label": {"name": "Second"}, "value": {"name": "Five", "index": 5}}
    word["microphone"]["gain_factor"] = 1
    word["on_detection"] = [{"lambda": 'id(event).publish_state("heard " + label);'}]
    return [example_entry("comfort"), meter, word, *yaml.safe_load(OTHERS)]


def audio_for_any_platform(folder):
    (original,) = installed("esphome").glob("lib/python3.??/site-packages/esphome/components/audio")
    shutil.copytree(original, folder, ignore=shutil.ignore_patterns("audio_*", "__pycache__"))
    with (folder / "__init__.py").open("a") as file:
        file.write("\nAUTO_LOAD, CONFIG_SCHEMA, to_code = [], cv.Schema({}), None\n")


class Device:
    """What a client sees."""

    def __init__(self, client):
        self.client, self.states, self.history, self.news = client, {}, [], queue.Queue()
        threading.Thread(
            target=lambda: list(map(self.news.put, client.stdout)), daemon=True
        ).start()

    def call(self, action, **data):
        print(json.dumps([action, data]), file=self.client.stdin, flush=True)

    def until(self, holds):
        deadline = time.monotonic() + 30
        while not holds():
            try:
                name, value = json.loads(self.news.get(timeout=max(deadline - time.monotonic(), 0)))
            except queue.Empty:
                pytest.fail(f"the device stayed at {self.states}")
            self.states[name] = value
            self.history.append((name, value))

    def shows(self, expected):
        self.until(lambda: expected.items() <= self.states.items())

    def logs(self, text):
        self.until(lambda: any(name == "log" and text in line for name, line in self.history))

    def seen(self, wanted):
        return [value for name, value in self.history if name == wanted and value is not None]


@contextmanager
def running(work, port):
    (program,) = work.glob("data/build/bench/.pioenvs/bench/program")
    client = [
        installed("esphome") / "bin" / "python",
        Path(__file__).with_name("esphome_client.py"),
    ]
    with ExitStack() as stack:
        variables = os.environ | {"ESPHOME_PREFDIR": str(work)}
        board = stack.enter_context(subprocess.Popen([program], cwd=work, env=variables))
        stack.callback(board.kill)
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        process = stack.enter_context(subprocess.Popen([*client, str(port)], **pipes))
        stack.callback(process.kill)
        device = Device(process)
        device.until(lambda: "connected" in device.states)
        listening = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        assert [f"0100007F:{port:04X}"] == [
            row[1] for row in listening if row[1].endswith(f":{port:04X}") and row[3] == "0A"
        ]
        yield device


def only(outputs):
    (values,) = outputs.values()
    return values


def check_sensors(device, comfort, windows, plain):
    rows = np.float32(
        [[21, 80, 990], [25.5, 15, 1010], [18, 45, 1000], [12, 70, 970], [29, 20, 960]]
    )
    for row, scores, degrees in zip(
        rows, only(comfort.run(rows)), only(plain.run(rows[:, :1])), strict=True
    ):
        device.call("measure", **dict(zip("thp", row.tolist(), strict=True)))
        label = comfort.labels[scores.argmax()]
        shown = {"Comfort": label, "Comfort score": scores.max(), "Damp": label == "damp"}
        device.shows(shown | {"Fahrenheit": degrees[0]})
    assert set(device.seen("Comfort")) == set(comfort.labels)
    lately = only(windows.run(np.stack([rows[:3], rows[2:]])))
    device.shows({"Dry lately": lately[1, 0], "Damp lately": lately[1, 2]})
    assert device.seen("Dry lately") == lately[:, 0].tolist()

    device.history.clear()
    device.call("measure", t=20, h=50, p=0)  # the third sensor stays silent
    device.shows({"Fahrenheit": only(plain.run(np.float32([[20]])))[0, 0]})
    device.call("measure", t=1e9, h=50, p=1000)
    device.shows(dict.fromkeys(["Comfort", "Comfort score", "Damp", "Fahrenheit"]))
    device.logs("comfort: an input is NaN, infinite, or far outside")
    assert device.seen("Comfort score") == []
    device.call("measure", t=21, h=80, p=990)
    device.shows({"Comfort": "damp", "Damp": True})


def photograph(work, picture, divisor):
    """Puts a picture before the camera, and returns it as decoded."""
    Image.fromarray(picture).save(work / "next.jpg", quality=90, subsampling=0)
    (work / "next.jpg").replace(work / "camera.jpg")
    with Image.open(work / "camera.jpg") as image:
        image.draft("RGB", (640 // divisor, 480 // divisor))
        return np.asarray(image)


def check_meter(device, work, digits):
    data = np.load(TEST_DIGITS)
    for chosen in np.arange(0, 200, 20).reshape(2, 5):
        picture = np.zeros((480, 640, 3), np.uint8)
        picture[184:296, 40:600] = np.hstack(data["x"][chosen]).repeat(4, 0).repeat(4, 1)[..., None]
        zones = np.split(photograph(work, picture, 4)[46:74, 10:150], 5, axis=1)
        scores = only(digits.run(np.stack(zones)))
        label = "".join(map(str, scores.argmax(1)))
        assert (scores.argmax(1) == data["y"][chosen]).sum() >= 4
        device.call("look")
        device.shows({"Digits": label, "Water": int(label), "Second": label[1]})
        device.shows({"Least certain digit": scores.max(1).min(), "Five": scores[1, 5]})

    unknown = dict.fromkeys(["Digits", "Water", "Second", "Five", "Least certain digit"])
    good = (work / "camera.jpg").read_bytes()
    (work / "camera.jpg").write_bytes(good[:-2000])
    device.call("look")
    device.shows(unknown), device.logs("the picture is damaged")
    (work / "camera.jpg").write_bytes(good)
    device.call("look")
    device.shows({"Digits": label})
    (work / "camera.jpg").unlink()
    device.call("look")
    device.shows(unknown), device.logs("the camera gave no picture")


def check_detector(device, work, squares):
    picture = np.zeros((480, 640, 3), np.uint8)
    picture[80:160, 80:160, 1] = 255
    for count in range(3):
        boxes = squares.detect(photograph(work, picture, 8)[None])[0]
        red = [box.score for box in boxes if box.label == "red"]
        assert (len(red), len(boxes)) == (count, count + 1)
        device.call("search")
        shown = {"Squares": count, "Any": bool(count), "Colour": "red" * bool(count)}
        device.shows(shown | {"Best": np.float32(max(red, default=0))})
        picture[320:400, 240 * count :][:, :80, 0] = 255


def check_wake_word(device, work, nabu):
    pcm = np.concatenate([pcm_of(SOUNDS / f"{n}.wav") for n in ("yes_1000ms", "okay_nabu_1")])
    pcm.tofile(work / "microphone.pcm")
    (detection,) = nabu.listen(pcm)[0].detections
    heard = {"Wake word": "Okay Nabu", "Wake word score": np.float32(detection.score)}
    device.call("play", bytes=512)
    device.shows(heard | {"Event": "heard Okay Nabu"})
    time.sleep(len(pcm) / 16000 - detection.seconds + 0.5)

    device.call("play", bytes=pcm.nbytes - 16000)
    device.shows(dict.fromkeys(heard)), device.logs("sound was lost")
    device.shows(heard)

    device.call("stop"), device.call("play", bytes=512)
    time.sleep(len(pcm) / 16000 + 0.5)
    device.call("measure", t=25.5, h=15, p=1010)
    device.shows({"Comfort": "dry"})
    assert len(device.seen("Event")) == 2
    device.call("start"), device.call("play", bytes=512)
    device.until(lambda: len(device.seen("Event")) == 3)
    device.shows(heard)


def test_the_api_shows_what_dlq_run_gives(digits, nabu, tmp_path):
    net, work = Net(), tmp_path
    line = net.save(work, net.Gemm(net.input(1, 1), [[1.8]], [32.0]), file="plain.onnx")
    colours = ["background", "red", "green"]
    models = {
        "comfort": comfort_model(work),
        "windows": comfort_model(work, window=3, hop=2, name="sensor", board="esp32s3"),
        "plain": dlq.quantize(line, input_range=(0, 40)),
        "squares": dlq.quantize(detectors.fomo(work), detect="fomo", std=255, labels=colours),
    }
    for name, model in models.items():
        model.save(work / name)
    shutil.copytree(digits.folder, work / "digits")
    shutil.copytree(nabu.folder, work / "wake_word")
    audio_for_any_platform(work / "own" / "audio")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    device = DEVICE.format(stand_ins=STAND_INS, components=COMPONENTS, port=port)
    (work / "bench.yaml").write_text(device + yaml.dump({"dlq": entries()}))
    status, printed = esphome(work, "compile", "bench.yaml")
    assert status == 0, printed

    with running(work, port) as device:
        check_sensors(device, models["comfort"], models["windows"], models["plain"])
        check_meter(device, work, digits)
        check_detector(device, work, models["squares"])
        check_wake_word(device, work, nabu)


def test_the_chip_s_task_compiles(tmp_path):
    flags = ["-x", "c++", "-std=c++20", "-fsyntax-only", "-DESP_PLATFORM", *WARNINGS]
    (tmp_path / "main.cpp").write_text(f'#include "{COMPONENTS}/dlq/task.h"')
    run_tool([*host_compiler(), *flags, f"-I{STAND_INS / 'esp_idf'}", "main.cpp"], tmp_path)
