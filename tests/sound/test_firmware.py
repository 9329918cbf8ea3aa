"""The wake word app and the sketch, from their own platformio.ini, with a stand-in microphone."""

import json
import subprocess

import numpy as np
import pytest
from platformio.project.config import ProjectConfig

from dlq.core.resources import FIRMWARE
from dlq.engines import qemu
from dlq.folder.quantized import compiled_sources
from tests.support import checking_toolchain
from tests.support.docs import compile_sketch, compile_snippets, lines_in
from tests.support.offline_pio import STAND_INS, beside, pio_run
from tests.support.public_models import ROOT
from tests.support.sounds import SOUNDS, pcm_of, write_wav


@pytest.fixture(scope="module")
def word(nabu):
    """The PCM up to just after the word, and its detection."""
    pcm = pcm_of(SOUNDS / "okay_nabu_2.wav")[:28000]
    (found,) = nabu.listen(pcm)[0].detections
    return pcm, found


def test_the_app_hears_the_word_on_the_emulator(nabu, word, emulator, tmp_path):
    *_, folder, _, environment = lines_in("sound.md", "sh")[-1].split()
    project, (pcm, found) = beside(nabu, ROOT / folder), word
    program = pio_run(project, environment, tmp_path, ["microphone"])
    assert "I2S did not start" in json.loads(qemu.run_program(program, tmp_path, 60)[0])["error"]

    write_wav(tmp_path / "sound.wav", pcm)
    (tmp_path / "overrun").touch()
    lost, line = map(json.loads, qemu.run_program(program, tmp_path, 300)[0].splitlines())
    assert "samples were lost" in lost["error"]
    assert (line["label"], line["percent"]) == ("Okay Nabu", round(100 * found.score))
    assert line["time"] == pytest.approx(found.seconds, abs=0.011)


def test_the_app_with_the_s3_s_pins_notices_a_missing_microphone(nabu, tmp_path):
    """On the host, under the sanitizers."""
    app, folders = FIRMWARE / "wake_word", [STAND_INS / "esp_idf", STAND_INS / "microphone"]
    pins = ProjectConfig(str(app / "platformio.ini")).get("env:esp32s3", "build_src_flags")
    flags = [*" ".join(pins).split(), "-DARDUINO_ESP32S3_DEV", *(f"-I{each}" for each in folders)]
    sources = [path for folder in (app / "src", *folders) for path in folder.glob("*.c")]
    toolchain, include = checking_toolchain(), nabu.folder / "src"
    objects = toolchain.compile(compiled_sources(nabu.folder), include)
    program = toolchain.link(
        objects + toolchain.compile(sources, include, flags), ["-lm", "-pthread"], ".exe"
    )
    write_wav(tmp_path / "sound.wav", np.zeros(48400))
    printed = subprocess.check_output([program], cwd=tmp_path, timeout=60)
    assert "check its wires" in json.loads(printed)["error"]


def test_the_sketch_hears_the_word_in_either_slot(nabu, word, tmp_path):
    sketch, (pcm, found) = beside(nabu, ROOT / "examples" / "arduino_wake_word"), word
    program = pio_run(sketch, "esp32dev", tmp_path, ["microphone", "arduino"])
    write_wav(tmp_path / "sound.wav", pcm)
    for _ in range(2):
        printed = subprocess.check_output([program], cwd=tmp_path, text=True, timeout=60)
        assert printed == f"Okay Nabu ({found.score:.2f})\n"
        (tmp_path / "right").touch()


def test_the_page_s_snippet_and_the_folder_s_sketch_compile(nabu, tmp_path):
    compile_snippets("sound.md", nabu.folder, tmp_path)
    compile_sketch(nabu.folder)
