"""Runs ESPHome from its own environment, on a copy of the examples' folder."""

import base64
import os
import re
import shutil
import subprocess

import numpy as np

import dlq
from tests.bindings.conftest import installed
from tests.support import Net
from tests.support.public_models import ROOT

EXAMPLES = ROOT / "examples" / "esphome"
COMPONENTS = ROOT / "esphome" / "components"


def esphome(work, *arguments, has_dlq=False):
    """Its status, and all that it printed on one line."""
    variables = os.environ | {"ESPHOME_PREFDIR": str(work), "ESPHOME_DATA_DIR": str(work / "data")}
    if not has_dlq:
        variables["PATH"] = os.defpath
    command = [installed("esphome") / "bin" / "esphome", *arguments]
    done = subprocess.run(command, cwd=work, env=variables, capture_output=True, text=True)
    return done.returncode, re.sub(r"\s+", " ", done.stdout + done.stderr)


def copy_examples(work):
    shutil.copytree(EXAMPLES, work, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".*"))
    common = (work / "common.yaml").read_text()
    relative = re.search(r"source: (\S+)", common)[1]
    assert (EXAMPLES / relative).samefile(COMPONENTS)
    (work / "common.yaml").write_text(common.replace(relative, str(COMPONENTS)))
    key = base64.b64encode(os.urandom(32)).decode()
    (work / "secrets.yaml").write_text(f"wifi_ssid: a\nwifi_password: abcdefgh\napi_key: {key}\n")


def comfort_model(work, window=1, **options):
    """Tells dry, fine and damp from temperature, humidity and pressure."""
    net, weights = Net(), np.zeros((window, 3, 3))
    weights[:, :2] = np.array([[0.02, 0, -0.02], [-0.1, 0, 0.1]]) / window
    x = net.Flatten(net.input(1, window, 3)) if window > 1 else net.input(1, 3)
    path = net.save(work, net.Softmax(net.Gemm(x, weights.reshape(-1, 3), [3.0, 0, -6])))
    rows = np.random.default_rng(0).uniform([10, 10, 950], [30, 90, 1050], (300, 3))
    header = "temperature,humidity,pressure"
    np.savetxt(work / "log.csv", rows, delimiter=",", header=header, comments="")
    options = {"name": "comfort", "labels": ["dry", "fine", "damp"]} | options
    return dlq.quantize(path, calibrate=work / "log.csv", **options)
