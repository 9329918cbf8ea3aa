"""Interruptions and damage lose nothing, and the next run mends what they leave."""

import contextlib
import itertools
import shutil
from pathlib import Path

import numpy as np
import pytest

import dlq
from dlq.core.files import replacing
from dlq.demo import MODEL
from dlq.engines.building import cached
from dlq.folder import swapping
from dlq.folder.writing import read_manifest, write_folder
from tests.support import Net, cli, cli_json

OLD = {"src/net.c": b"old", "src/net.h": b"old h", "src/gone/a.c": b"a", "same": b"same"}
NEW = {"src/net.c": b"new", "src/net.h": b"new h", "src/added/b.c": b"b", "same": b"same"}


def visible(folder):
    paths = (path.relative_to(folder) for path in folder.rglob("*") if path.is_file())
    names = {path.as_posix() for path in paths if not path.parts[0].startswith(".")}
    return {name: (folder / name).read_bytes() for name in names - {"dlq.json", "mine"}}


def write_until(rename, folder, monkeypatch, is_killed):
    """Stops just after that many renames, and returns whether it came to that."""
    real, count = Path.replace, itertools.count(1)
    with monkeypatch.context() as patch, contextlib.suppress(KeyboardInterrupt):

        def interrupted(path, target):
            real(path, target)
            if next(count) == rename:
                if is_killed:
                    patch.setattr(swapping, "_settle", lambda *_: None)
                raise KeyboardInterrupt

        patch.setattr(Path, "replace", interrupted)
        write_folder(folder, NEW, {})
        return False
    return True


@pytest.mark.parametrize("is_killed", [False, True])
def test_no_moment_leaves_a_mixture(tmp_path, monkeypatch, is_killed):
    for first, second in itertools.product(range(1, 10), range(1, 20, 3)):
        folder = tmp_path / f"{first} {second}"
        write_folder(folder, OLD, {})
        (folder / "mine").write_text("mine")
        for rename in (first, second):  # the second stop may hit the mending
            assert write_until(rename, folder, monkeypatch, is_killed) or rename > 1
            left = visible(folder)
            assert left.items() <= OLD.items() or left.items() <= NEW.items()
            if is_killed and not (folder / "dlq.json").exists():
                with pytest.raises(dlq.DlqError, match="run that command again"):
                    read_manifest(folder)
            else:
                assert left in (OLD, NEW)
                assert read_manifest(folder)["files"].keys() == left.keys()
        write_folder(folder, NEW, {})
        assert visible(folder) == NEW
        assert sorted(p.name for p in folder.iterdir()) == ["dlq.json", "mine", "same", "src"]


def test_mending_keeps_what_was_edited_after_the_kill(tmp_path, monkeypatch):
    write_folder(tmp_path, OLD, {})
    assert write_until(7, tmp_path, monkeypatch, is_killed=True)
    (tmp_path / "src" / "net.c").write_text("edited")
    with pytest.raises(dlq.DlqError, match="in the way"):
        write_folder(tmp_path, NEW, {})
    assert (tmp_path / "src" / "net.c").read_text() == "edited"


def test_a_killed_write_of_one_file_is_tidied_up(tmp_path):
    with replacing(tmp_path / "a.csv") as staged:
        staged.touch()
    staged.parent.mkdir()
    with replacing(tmp_path / "a.csv") as staged:
        staged.touch()
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize("kept", [0, 3])
def test_a_damaged_build_is_made_again(tmp_path, monkeypatch, kept):
    monkeypatch.setenv("DLQ_CACHE", str(tmp_path))
    made = []

    def build():
        return cached(["key"], ".so", lambda path: made.append(path.write_bytes(b"a library")))

    build().write_bytes(b"a library"[:kept])
    assert build().read_bytes() == build().read_bytes() == b"a library"
    assert len(made) == 2


def test_the_advice_for_a_damaged_record_works(digits, tmp_path):
    out = Path(shutil.copytree(digits.folder, tmp_path / "out"))
    record = (out / "model.dlq").read_bytes()
    for at in (-22 - 57 + 8, -22 - 57 + 10, len(record) // 2):  # flags, method, content
        (out / "model.dlq").write_bytes(record[:at] + bytes([record[at] ^ 9]) + record[at + 1 :])
        assert "quantize again" in cli("profile", out).stderr
    cli_json("quantize", MODEL, "--out", out)
    cli_json("profile", out)


@pytest.mark.parametrize("name", ["harness", "host", "sensor"])
def test_ordinary_names_build(emulator, tmp_path, name):
    net = Net()
    model = dlq.quantize(net.save(tmp_path, net.Relu(net.input(1, 4)), file=f"{name}.onnx"))
    assert model.bundle.name == name
    assert [check.self_test_passed for check in model.verify(cases=1).engines] == [True, True]


def test_python_takes_options_as_the_command_line_spells_them(tmp_path):
    net = Net()
    hidden = net.Conv(net.input(1, 3, "h", "w"), np.ones((2, 3, 1, 1)), name="hidden")
    path = net.save(tmp_path, net.Relu(hidden))
    for shape in ("1,3,8,6", "x=1x3x8x6", {"x": "1,3,8,6"}):
        model = dlq.quantize(path, shape=shape, outputs="hidden", mean="1,2,3", std="255")
        assert [(p.name, p.shape) for p in model.graph.outputs] == [("hidden", (1, 2, 8, 6))]
        assert model.image.mean == (1, 2, 3)
    with pytest.raises(dlq.DlqError, match="not like 1,3,128,160"):
        dlq.quantize(path, shape="1,3,tall")
