"""docs/tutorial.md, command by command, with the local platform in place of a board."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from dlq.engines import qemu, serial_link
from tests.board.bench import Board
from tests.support import cli_json
from tests.support.docs import blocks_in, compile_snippets, lines_in
from tests.support.offline_pio import pio
from tests.support.public_models import ROOT


def python_with_torch():
    """tools/test.sh installs Debian's, which is a tenth the size of PyPI's."""
    for python in filter(shutil.which, (sys.executable, "/usr/bin/python3")):
        if not subprocess.run([python, "-c", "import torch.nn"], capture_output=True).returncode:
            return python
    pytest.skip("PyTorch is not installed")


def test_the_commands_lead_from_training_to_firmware(offline, tmp_path, monkeypatch):
    leftovers = shutil.ignore_patterns("data", "shapes*", ".pio")
    work = shutil.copytree(ROOT / "examples" / "tutorial", tmp_path / "work", ignore=leftovers)
    monkeypatch.chdir(work)
    results = {}
    with Board(tmp_path) as board:
        monkeypatch.setattr(serial_link, "find_port", lambda _: board.port)
        for program, *words in map(shlex.split, lines_in("tutorial.md", "sh")):
            if program == "python":
                variables = os.environ | {"OMP_NUM_THREADS": "1"}
                subprocess.run([python_with_torch(), *words], check=True, env=variables)
            elif program == "pio":
                pio(tmp_path, *words, "--upload-port", tmp_path / "app")
            else:
                assert program == "dlq"
                results[words[0], "board" in words] = cli_json(*words)

    assert results["run", False]["top"][0][0]["label"] == "triangle"
    assert results["eval", False]["top1"] >= 0.95
    assert results["verify", True]["engines"][0]["engine"] == "board"
    output, _ = qemu.run_program(tmp_path / "app.elf", tmp_path, 120)
    scores = {name: int(percent) for name, percent in re.findall(r"(\w+) (\d+)%", output)}
    assert max(scores, key=scores.get) == "square"

    compile_snippets("tutorial.md", work / "shapes", tmp_path)
    exec(*blocks_in("commands.md", "python"), {})


def test_its_setting_is_the_example_s():
    settings = (ROOT / "examples" / "tutorial" / "app" / "platformio.ini").read_text()
    assert set() < set(lines_in("tutorial.md", "ini")) <= set(settings.splitlines())
