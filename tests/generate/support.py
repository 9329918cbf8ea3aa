"""Small networks, and programs that call their generated code."""

import subprocess

import numpy as np

import dlq
from tests.support import ASAN, Net


def weights(*shape):
    return np.random.default_rng(shape).normal(0, 1, shape) / np.sqrt(np.prod(shape[1:]))


def perceptron(folder, scale=1.0):
    net = Net()
    hidden = net.Tanh(net.Gemm(net.input(1, 3), scale * weights(3, 12), weights(12)))
    return net.save(folder, net.Gemm(hidden, weights(12, 2), weights(2), name="y"))


def field(folder):
    """Large enough to take a workspace, with a table of indices."""
    net = Net()
    padded = net.Pad(net.input(1, 2, 40, 36), [0, 0, 1, 1, 0, 0, 1, 1], mode="reflect")
    hidden = net.Relu(net.Conv(padded, weights(8, 2, 3, 3), weights(8)))
    return net.save(folder, net.Conv(hidden, weights(1, 8, 1, 1), name="y"))


def generate(path, **options):
    model = dlq.generate(path, **{"lang": "both", "name": "net"} | options)
    model.save(path.parent / "out")
    return model


def run(*command, cwd):
    done = subprocess.run(command, cwd=cwd, capture_output=True, text=True, timeout=300)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def run_program(model, language, source, *flags):
    """Builds a program beside the model's code, under sanitizers, and returns what it prints."""
    name, folder = model.settings.name, model.folder
    compiler, main, library = {
        "c": (["gcc", "-std=c99", "-pedantic", "-Wall", "-Werror"], "main.c", f"{name}.c"),
        "fortran": (["gfortran", "-fcheck=bounds"], "main.f90", f"{name}_model.f90"),
    }[language]
    (folder / main).write_text(source)
    run(*compiler, *ASAN, *flags, library, main, "-lm", "-o", "main", cwd=folder)
    return run("./main", cwd=folder)


def numbers(text):
    return np.array(text.split(), float)
