"""The command line, and installs outside the checkout."""

import json
import os
import pty
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import numpy as np
import pytest

import dlq
from dlq.demo import CALIBRATION, MODEL, TEST_DIGITS
from tests.support import Net, cli, cli_json, require
from tests.support.public_models import ROOT


def test_info_counts_macs_and_parameters():
    facts = cli_json("info", MODEL)
    assert facts["macs"] == 9 * (28 * 28 * 8 + 14 * 14 * 8 * 16 + 7 * 7 * 16 * 32) + 2880
    assert facts["parameters"] == 9 * (8 + 8 * 16 + 16 * 32) + 2880 + 8 + 16 + 32 + 10
    assert "MaxPool" in cli("info", MODEL).stdout


def test_run_names_its_engine_and_the_top_classes(digits, tmp_path):
    np.save(tmp_path / "one.npy", np.load(TEST_DIGITS)["x"][0])
    facts = cli_json("run", digits.folder, tmp_path / "one.npy", "--on", "host")
    assert facts["engine"] == "host"
    assert facts["top"][0][0]["label"] == str(np.load(TEST_DIGITS)["y"][0])
    assert "top classes" in cli("run", digits.folder, tmp_path / "one.npy").stdout


@pytest.mark.parametrize("engine", ["python", "host", "emulator"])
def test_profile(emulator, digits, engine):
    facts = cli_json("profile", digits.folder, "--on", engine)
    assert facts["engine"] == engine
    assert facts["macs"] < facts["cycles"] < 2 * facts["macs"]
    assert sum(layer["cycles"] for layer in facts["layers"]) == pytest.approx(
        facts["cycles"], rel=0.02
    )
    assert facts["flash_misses"] * 32 == pytest.approx(facts["constant_bytes"], rel=0.2)
    assert facts["ram_bytes"] == digits.bundle.program.plan.arena_bytes
    assert facts["flash_bytes"] > facts["constant_bytes"]
    assert "modelled cycles" in cli("profile", digits.folder, "--on", engine).stdout


def test_a_missing_emulator_is_explained_and_never_replaced(digits, monkeypatch, tmp_path):
    monkeypatch.setenv("DLQ_XTENSA", str(tmp_path))
    assert (
        "install-emulator.sh"
        in cli_json("profile", digits.folder, "--on", "emulator", status=1)["error"]
    )
    facts = cli_json("verify", digits.folder)
    assert [check["engine"] for check in facts["engines"]] == ["host"]
    assert facts["skipped"][0].startswith("emulator")


@pytest.mark.parametrize(
    "options",
    [
        ["--shape", "a,b"],
        ["--input-range", "1"],
        ["--ram-limit", "lots"],
        ["--board", "uno"],
        ["--mean", "x"],
    ],
)
def test_wrong_usage_exits_with_2(tmp_path, options):
    assert cli("quantize", MODEL, "--out", tmp_path, *options).exit_code == 2


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--input-range", "1,0"], "low to high"),
        (["--name", "3d"], "must be a letter"),
        (["--std", "0"], "above 0"),
        (["--mean", "1,2,3"], "one for each"),
        (["--color", "bgr"], "1 channel"),
        (["--labels", MODEL], "UTF-8"),
        (["--outputs", "nothing"], "no tensor named"),
        (["--report", "notes.txt"], ".html"),
    ],
)
def test_bad_options_name_their_cause(tmp_path, options, cause):
    assert (
        cause in cli_json("quantize", MODEL, "--out", tmp_path / "out", *options, status=1)["error"]
    )
    assert not (tmp_path / "out").exists()


def test_the_report_is_one_page_on_which_names_stay_text(tmp_path):
    net, name = Net(), '"><script src="a.js"></script>'
    dlq.quantize(net.save(tmp_path, net.Relu(net.input(1, 8), name=name))).report(
        tmp_path / "r.html"
    )
    tags, texts = [], []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.extend([tag, *dict(attributes)])
    parser.handle_data = texts.append
    parser.feed((tmp_path / "r.html").read_text())
    assert name in texts
    assert "path" in tags
    assert not {"script", "link", "src", "href"} & set(tags)


def test_the_guide_leads_from_a_model_to_a_run(tmp_path):
    shutil.copy(MODEL, tmp_path / "my model.onnx")
    shutil.copy(CALIBRATION, tmp_path)
    terminal, child = pty.openpty()
    with subprocess.Popen(
        [sys.executable, "-m", "dlq"], cwd=tmp_path, stdin=child, stdout=child, stderr=child
    ) as guide:
        os.close(child)
        os.write(terminal, b"nowhere\n1\n\nout\n0\n255\ny\n")
        seen = b""
        with pytest.raises(OSError, match="Input/output"):  # how a terminal ends
            while chunk := os.read(terminal, 4096):
                seen += chunk
    assert guide.returncode == 0, seen
    for part in (b"nowhere does not exist", b"dlq quantize 'my model.onnx'", b"top classes"):
        assert part in seen
    assert cli().exit_code == 2


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_it_works_when_installed_elsewhere(tmp_path, source):
    require("uv", "git")

    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    copy = tmp_path / "repository"
    for name in run(
        "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT
    ).split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    if source == "wheel":
        run("uv", "build", "--python", sys.executable, "--out-dir", "dist", copy)
        (package,) = (tmp_path / "dist").glob("*.whl")
    else:
        identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
        for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
            run("git", *command, cwd=copy)
        package = f"git+{copy.as_uri()}"
    run("uv", "venv", "--python", sys.executable, "venv")
    run("uv", "pip", "install", "--python", "venv", package)
    shutil.rmtree(copy)

    assert "torch" not in run("uv", "pip", "list", "--python", "venv")
    demo = json.loads(run("venv/bin/dlq", "demo", "--json"))
    assert demo["eval"]["top1"] > 0.97
    assert demo["verify"]["engines"][0] == {
        "engine": "host",
        "samples": 16,
        "first_difference": None,
        "self_test_passed": True,
    }
    run("venv/bin/dlq", "quantize", MODEL, "--out", "coeffs")
    assert (tmp_path / "coeffs" / "src" / "esp-dl" / "arch" / "dlq_dots_mac16.S").exists()
