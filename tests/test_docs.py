"""The pages' snippets and tables agree with the code."""

import re
import shlex
import shutil
import subprocess

import numpy as np
import onnx

import dlq
from dlq.chips.boards import BOARDS
from dlq.cli import main
from dlq.core.resources import COMPONENT
from dlq.demo import MODEL
from tests.support import Net, cli_json
from tests.support.docs import blocks_in, compile_snippets, lines_in
from tests.support.public_models import ROOT


def test_the_c_api_s_snippets_compile(tmp_path):
    dlq.quantize(MODEL, name="net", std=255).save(tmp_path / "net")
    for page in ("c-api.md", "loading.md"):
        compile_snippets(page, tmp_path / "net", tmp_path)


def test_the_table_of_boards_has_their_budgets():
    lines = (ROOT / "docs" / "boards.md").read_text().splitlines()
    for board in BOARDS.values():
        (line,) = (line for line in lines if line.startswith(f"| `{board.name}`"))
        sizes = (board.largest_block, board.internal_ram, board.psram, board.flash)
        expected = [
            *(f"{size:,}" if size else "" for size in sizes),
            f"{board.flash_size >> 20} MB",
        ]
        assert [cell.strip() for cell in line.split("|")[3:-1]] == expected


def test_the_page_on_commands_has_every_option():
    page = (ROOT / "docs" / "commands.md").read_text()
    commands = ("info", "quantize", "run", "verify", "eval", "profile", "flash", "generate")
    options = {
        option for name in commands for each in main.commands[name].params for option in each.opts
    }
    assert {option for option in options if option[0] == "-"} <= set(re.findall(r"--[a-z-]+", page))


def test_every_link_leads_to_a_file_and_its_heading():
    def headings(page):
        titles = re.findall(r"(?m)^#+ (.*)", page.read_text())
        return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}

    broken = []
    for page in [*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")]:
        for path, anchor in re.findall(r"\]\(([^):#]*)#?([^):]*)\)", page.read_text()):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in headings(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert broken == []


def run_commands(page):
    for program, *words in map(shlex.split, lines_in(page, "sh")):
        cli_json(*words) if program == "dlq" else subprocess.run([program, *words], check=True)


def test_the_page_on_matrix3d_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    shutil.copy(MODEL, "digits.onnx")
    run_commands("matrix3d.md")
    compile_snippets("matrix3d.md", tmp_path, tmp_path, ["-Icoeffs", f"-I{COMPONENT / 'include'}"])
    exec(*blocks_in("matrix3d.md", "python"), {})
    assert "-10 (1, 8, 8, 4) " in capsys.readouterr().out


def test_the_page_on_solvers_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    net = Net()
    product = net.MatMul(net.input(1, 3, name="x"), np.eye(3, dtype=np.float32))
    model = net.model(net.Tanh(product))
    model.graph.node[-1].output[0] = model.graph.output[0].name = "y"
    onnx.save(model, "closure.onnx")
    run_commands("solvers.md")
    compile_snippets("solvers.md", tmp_path, tmp_path, ["-Iclosure"])
