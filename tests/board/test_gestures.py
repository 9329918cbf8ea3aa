"""docs/gestures.md, command by command, with the local platform in place of a board."""

import csv
import runpy
import shlex
import shutil
import subprocess

from tests.support import cli_json
from tests.support.docs import compile_snippets, lines_in
from tests.support.offline_pio import pio
from tests.support.public_models import ROOT


def test_the_commands_lead_from_a_log_to_a_sketch(emulator, tmp_path, monkeypatch):
    leftovers = shutil.ignore_patterns("data", "gestures*", ".pio")
    work = shutil.copytree(ROOT / "examples" / "gestures", tmp_path / "work", ignore=leftovers)
    monkeypatch.chdir(work)
    results = {}
    for program, *words in map(shlex.split, lines_in("gestures.md", "sh")):
        if program == "python":
            runpy.run_path(*words)
        elif program == "pio":
            pio(tmp_path, *words, "--upload-port", tmp_path / "app", stand_ins=["arduino"])
        else:
            assert program == "dlq"
            results[words[0]] = cli_json(*words)

    assert (work / "data" / "train.csv").read_text().splitlines()[:2] == lines_in(
        "gestures.md", "csv"
    )
    assert [column["name"] for column in results["quantize"]["table"]["features"]] == [
        "ax",
        "ay",
        "az",
    ]
    assert results["quantize"]["float_layers"] == []
    assert results["eval"]["top1"] >= 0.97
    assert results["eval"]["samples"] == 15 * ((200 - 32) // 8 + 1)
    rows = csv.DictReader((work / "predictions.csv").read_text().splitlines())
    right = sum(row["predicted"] == row["label"] for row in rows)
    assert right == round(results["eval"]["top1"] * results["eval"]["samples"])
    compile_snippets("gestures.md", work / "gestures", tmp_path)

    (tmp_path / "app.elf").chmod(0o755)
    with subprocess.Popen([tmp_path / "app.elf"], stdout=subprocess.PIPE, text=True) as sketch:
        try:
            assert [sketch.stdout.readline().strip() for _ in range(3)] == ["shake"] * 3
        finally:
            sketch.kill()
