"""Times generated float code beside onnxruntime, and checks it on the public models.

    python -m tools.benchmark_generate speed
    python -m tools.benchmark_generate accuracy [FOLDER that tools/export_timm.py wrote]

Both exit with 1 if a target is missed.
"""

import argparse
import statistics
import sys
import tempfile
import time
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime

import dlq
from dlq.engines.programs import flags_of
from dlq.solver.native import ffi
from tests.support import Net
from tests.support.public_models import MODELS, PUBLIC, TIMM

ROUNDS, ROUND_SECONDS, BATCH, CASES = 41, 0.01, 1000, 32


def tanh_mlp(folder: Path, widths=(3, 32, 32, 1)) -> Path:
    net, random = Net(), np.random.default_rng(0)
    value = net.input(1, widths[0])
    for number, shape in enumerate(pairwise(widths)):
        weights = random.normal(0, shape[0] ** -0.5, shape)
        value = net.Gemm(
            net.Tanh(value) if number else value, weights, random.normal(size=shape[1])
        )
    return net.save(folder, value, file="mlp.onnx")


def median_seconds(calls):
    """Rounds alternate between the calls, so that each meets the same machine."""

    def timed(call, repeats):
        start = time.thread_time()
        for _ in range(repeats):
            call()
        return (time.thread_time() - start) / repeats

    repeats = {key: int(ROUND_SECONDS / timed(call, 10)) + 1 for key, call in calls.items()}
    rounds = [{key: timed(calls[key], repeats[key]) for key in calls} for _ in range(ROUNDS)]
    return {key: statistics.median(each[key] for each in rounds) for key in calls}


def onnxruntime_calls(model, x):
    """With every optimisation, and in both ways that Python can call it."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    session = onnxruntime.InferenceSession(model.onnx, options, ["CPUExecutionProvider"])
    (source,), (result,) = model.graph.inputs, model.graph.outputs
    feeds, y = {source.name: x.reshape(source.shape)}, np.zeros(result.shape, np.float32)
    binding = session.io_binding()
    binding.bind_cpu_input(source.name, feeds[source.name])
    binding.bind_ortvalue_output(result.name, onnxruntime.OrtValue.ortvalue_from_numpy(y))
    return {
        "run": partial(session.run, [result.name], feeds),
        "bound": partial(session.run_with_iobinding, binding),
    }


def compare(name, path, least_speedup, batch=1):
    model = dlq.generate(path, lang="both")
    assert model.verify().passed
    x = np.random.default_rng(1).random((batch, model.graph.inputs[0].size), np.float32)
    y = np.zeros((batch, model.graph.outputs[0].size), np.float32)
    arrays = list(map(ffi.from_buffer, (x, y, np.zeros(model.settings.work_size + 1, np.float32))))
    calls = onnxruntime_calls(model, x[0])
    for language in model.settings.languages:
        for count in {1, batch}:
            calls[language, count] = partial(
                model.host(language).library.dlq_host_run, count, *arrays
            )
    seconds = median_seconds(calls)
    theirs = min(seconds["run"], seconds["bound"])
    print(
        f"{name}: onnxruntime {1e6 * theirs:.2f} us; the target is {least_speedup:.2f} of its speed"
    )
    for language in model.settings.languages:
        ours = seconds[language, 1]
        looped = f"; {1e6 * seconds[language, batch] / batch:.3f} us in a compiled loop"
        print(f"  {language:8}{1e6 * ours:8.2f} us, {theirs / ours:.2f} of its speed", end="")
        print(looped * (batch > 1))
    return all(theirs / seconds[each, 1] >= least_speedup for each in model.settings.languages)


def speed():
    print(f"onnxruntime {onnxruntime.__version__}; {' '.join(flags_of('c'))}; called from Python")
    with tempfile.TemporaryDirectory() as folder:
        met = [compare("3-32-32-1 tanh MLP", tanh_mlp(Path(folder)), 5, BATCH)]
    return met + [compare(name, MODELS / PUBLIC[name].file, 1 / 3) for name in ("resnet8", "vww")]


def accuracy(timm):
    met = []
    for folder, models in [(MODELS, PUBLIC)] + [(timm, TIMM)] * bool(timm):
        for name, public in models.items():
            model = dlq.generate(
                folder / public.file, lang="both", shape=public.options.get("shape")
            )
            result = model.verify(cases=CASES)
            errors = (
                f"{language} {max(c.error for c in result.checks if c.language == language):.1e}"
                for language in model.settings.languages
            )
            print(f"{name:18}", *errors, *result.failures, sep="  ", flush=True)
            met.append(result.passed)
    return met


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("what", choices=["speed", "accuracy"])
    parser.add_argument("timm", type=Path, nargs="?")
    arguments = parser.parse_args()
    sys.exit(not all(speed() if arguments.what == "speed" else accuracy(arguments.timm)))
