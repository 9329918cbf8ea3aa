"""The pages' snippets and tables agree with the code."""

import re

import dlq
from dlq.chips.boards import BOARDS
from dlq.cli import main
from dlq.demo import MODEL
from tests.support.docs import compile_snippets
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
