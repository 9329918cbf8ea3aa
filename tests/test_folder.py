"""The output folder: whole or not at all, and never at the cost of the user's files."""

import json
import re
import shutil
from pathlib import Path

import pytest

import dlq
from dlq.demo import MODEL, TEST_DIGITS, quantize_digits
from tests.support import cli, cli_json, generated


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_the_same_model_gives_the_same_bytes_without_paths(digits, tmp_path):
    quantize_digits().save(tmp_path)
    assert contents(tmp_path) == contents(digits.folder)
    for content in contents(tmp_path).values():
        assert str(MODEL.parent).encode() not in content
        assert str(tmp_path).encode() not in content


def test_generated_files_are_current(tmp_path):
    """After a change, run `python -m tools.update_generated`."""
    assert generated.OPERATORS.read_text() == generated.operators_page()
    generated.write_digits(tmp_path)
    stored, fresh = contents(generated.DIGITS), contents(tmp_path)
    assert stored.keys() == fresh.keys()

    # Calibration's last bits depend on the machine's BLAS. They reach the biases and checksums.
    def steady(name, content):
        return (
            re.sub(
                rb"\{\d+u?, (-?\d+, \d+\})|\d+u, \d+u, NULL|\.(?:id|checksum) = \w+",
                rb"\1",
                content,
            )
            if name.startswith("src/digits")
            else content
        )

    for name in stored.keys() - {"model.dlq", "dlq.json", "digits.bin"}:
        assert steady(name, stored[name]) == steady(name, fresh[name]), name
    assert stored["digits.bin"] == dlq.load(generated.DIGITS).file
    assert dlq.load(generated.DIGITS).verify(TEST_DIGITS, on="host").failures == []


def test_other_files_survive_and_stale_ones_go(digits, tmp_path):
    (tmp_path / "src").mkdir()
    (tmp_path / "src" / "main.c").write_text("mine")
    dlq.Model(digits.bundle).save(tmp_path)
    assert cli("quantize", MODEL, "--out", tmp_path, "--name", "other").exit_code == 0
    assert (tmp_path / "src" / "main.c").read_text() == "mine"
    assert [path.name for path in tmp_path.rglob("digits*")] == []
    assert dlq.load(tmp_path).verify(on="host").passed


@pytest.mark.parametrize("name", ["CMakeLists.txt", "src/digits.c", "dlq.json"])
@pytest.mark.parametrize("is_new", [False, True])
def test_a_file_that_dlq_did_not_write_is_never_replaced(digits, tmp_path, name, is_new):
    if not is_new:
        shutil.copytree(digits.folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    before = contents(tmp_path)
    result = cli("quantize", MODEL, "--out", tmp_path)
    assert (result.exit_code, name in result.stderr) == (1, True)
    assert contents(tmp_path) == before


def test_a_manifest_cannot_reach_outside(digits, tmp_path):
    out = Path(shutil.copytree(digits.folder, tmp_path / "out"))
    manifest = json.loads((out / "dlq.json").read_text())
    shutil.copy(out / "library.json", tmp_path / "outside")
    manifest["files"]["../outside"] = manifest["files"]["library.json"]
    (out / "dlq.json").write_text(json.dumps(manifest))
    assert cli("quantize", MODEL, "--out", out).exit_code == 0
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize("method", ["write_bytes", "replace"])
def test_a_failure_halfway_changes_nothing(digits, tmp_path, monkeypatch, method):
    shutil.copytree(digits.folder, tmp_path / "old")
    model, real, calls = dlq.quantize(MODEL, name="other"), getattr(Path, method), []

    def failing(path, argument):
        calls.append(path)
        if len(calls) == 9:
            raise OSError("disk full")
        return real(path, argument)

    monkeypatch.setattr(Path, method, failing)
    for folder in ("old", "new/deep"):
        calls.clear()
        with pytest.raises(OSError, match="disk full"):
            model.save(tmp_path / folder)
    assert contents(tmp_path / "old") == contents(digits.folder)
    assert not (tmp_path / "new").exists()


def test_damaged_and_newer_folders_are_named(digits, tmp_path):
    assert "no dlq.json" in cli("profile", tmp_path).stderr
    out = Path(shutil.copytree(digits.folder, tmp_path / "out"))
    (out / "model.dlq").write_bytes((out / "model.dlq").read_bytes()[:-100])
    assert "damaged" in cli("profile", out).stderr
    (out / "dlq.json").write_text('{"format_version": 99, "files": {}}')
    assert "newer dlq" in cli("profile", out).stderr


@pytest.mark.parametrize("engine", ["host", "emulator"])
def test_verify_names_the_first_layer_that_differs(emulator, digits, tmp_path, engine):
    out = Path(shutil.copytree(digits.folder, tmp_path / "out"))
    header = out / "src" / "digits_coefficients.h"
    header.write_text(
        re.sub(r"(layer3\w+_weights = .*\n\s+0, )-?\d+", r"\g<1>12345", header.read_text())
    )
    facts = cli_json("verify", out, "--on", engine, "--cases", 1, status=1)
    assert facts["engines"][0]["first_difference"] == digits.bundle.graph.nodes[3].name
