"""The sketch that loads a model, from its own platformio.ini, with a stand-in card and flash."""

import subprocess

import numpy as np

import dlq
from tests.support import Net
from tests.support.offline_pio import pio_run
from tests.support.public_models import ROOT


def test_it_takes_a_model_from_the_card_and_keeps_it(tmp_path):
    program = pio_run(ROOT / "examples" / "load_model", "esp32dev", tmp_path, ["arduino"])

    def first_lines(count):
        with subprocess.Popen(["stdbuf", "-oL", program], cwd=tmp_path, stdout=-1) as running:
            lines = [running.stdout.readline().decode().strip() for _ in range(count)]
            running.kill()
        return lines

    net = Net()
    path = net.save(tmp_path, net.Add(net.input(1, 2), np.float32([0.5, 0.25])))
    file = dlq.quantize(path, name="first", labels=["up", "down"], input_range=(-1, 1)).file
    (tmp_path / "card").mkdir()
    (tmp_path / "card" / "model.bin").write_bytes(file)
    expected = ["running first", "0 up: 0.5", "1 down: 0.25"]
    assert first_lines(3) == expected
    assert first_lines(3) == expected

    (tmp_path / "card" / "model.bin").write_bytes(file[:-1] + bytes([file[-1] ^ 1]))
    refusal, *rest = first_lines(4)
    assert "damaged" in refusal and rest == expected
