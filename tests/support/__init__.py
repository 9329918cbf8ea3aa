"""Builds ONNX models, calls the command line, and runs C programs, for tests."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from functools import cache

import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import helper, numpy_helper

from dlq.cli import main
from dlq.engines import qemu
from dlq.engines.building import WARNINGS, Toolchain, host_compiler
from dlq.engines.machines import MACHINES
from dlq.folder.quantized import compiled_sources
from tests.support.public_models import ROOT, quantize_public

ASAN = ("-fsanitize=address,undefined", "-fno-sanitize-recover=all")


class Net:
    """`y = net.Conv(x, weights, strides=[2, 2])`. Arrays become constants."""

    def __init__(self, opset=18):
        self.opset, self.nodes, self.inputs, self.constants = opset, [], [], []

    def input(self, *shape, name=None, dtype=onnx.TensorProto.FLOAT):
        name = name or f"x{len(self.inputs) or ''}"
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape))
        return name

    def constant(self, values):
        array = np.asarray(values)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def __getattr__(self, op_type):
        if op_type.startswith("_"):
            raise AttributeError(op_type)

        def add(*inputs, outputs=1, name=None, **attributes):
            name = name or f"{op_type}{len(self.nodes)}"
            results = [name] if outputs == 1 else [f"{name}_{i}" for i in range(outputs)]
            names = [i if isinstance(i, str) else self.constant(i) for i in inputs]
            self.nodes.append(helper.make_node(op_type, names, results, name, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def model(self, *outputs):
        values = [helper.make_value_info(name, onnx.TypeProto()) for name in outputs]
        graph = helper.make_graph(self.nodes, "test", self.inputs, values, self.constants)
        return helper.make_model(
            graph, opset_imports=[helper.make_opsetid("", self.opset)], ir_version=10
        )

    def save(self, folder, *outputs, file="net.onnx"):
        onnx.save(self.model(*outputs), folder / file)
        return folder / file


def cli(*arguments):
    """Runs a command. An exception that would have been a traceback fails the test."""
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def cli_json(*arguments, status=0):
    result = cli(*arguments, "--json")
    assert result.exit_code == status, result.output
    return json.loads(result.stdout)


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            pytest.skip(f"{program} is not installed")


def python_with_wheel(work):
    """A function that runs Python in `work`, where dlq comes from its wheel."""
    require("uv")
    subprocess.run(["uv", "build", "-q", "--wheel", "-o", work, ROOT], check=True)
    with zipfile.ZipFile(next(work.glob("*.whl"))) as wheel:
        wheel.extractall(work / "site")

    def python(*arguments, **variables):
        variables = os.environ | variables | {"PYTHONPATH": str(work / "site")}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=work, env=variables, text=True)

    where = python("-c", "from dlq.core.resources import FIRMWARE; print(FIRMWARE)")
    assert where.startswith(str(work / "site"))
    return python


@cache
def public(name, **options):
    """A public model on its calibration split. Needs the `shared` fixture."""
    return quantize_public(name, **options)


def _objects(toolchain, source, folder, work):
    (work / "main.c").write_text(source)
    return toolchain.compile([work / "main.c", *compiled_sources(folder)], folder / "src")


def checking_toolchain(flags=ASAN):
    return Toolchain(host_compiler(), ("-std=c99", "-pedantic", "-O1", "-g", *WARNINGS, *flags))


def run_on_host(source, folder, work, flags=ASAN):
    """Builds a C program against a model's folder, and returns what it prints."""
    toolchain = checking_toolchain(flags)
    program = toolchain.link(_objects(toolchain, source, folder, work), ["-lm", "-pthread"], ".exe")
    done = subprocess.run([program], cwd=work, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_on_emulator(source, folder, work, chip="esp32"):
    """The same on the emulator. Also returns the meter's readings."""
    machine = MACHINES[chip]
    shutil.copy(qemu.KIT / "meter.h", work)
    objects = _objects(machine.toolchain(), source, folder, work)
    return machine.run(machine.link(objects), work, 600)
