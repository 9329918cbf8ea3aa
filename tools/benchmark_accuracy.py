"""Prints each public model's SNR against onnxruntime, and what quantizing it takes.

Usage: python -m tools.benchmark_accuracy [FOLDER from tools/export_timm.py]
"""

import multiprocessing
import resource
import sys
import time
from pathlib import Path

import numpy as np

from tests.support.public_models import MODELS, PUBLIC, TIMM, quantize_public, splits


def measure(name: str, folder: Path) -> str:
    started = time.perf_counter()
    model = quantize_public(name, folder)
    _ = model.folder  # writing the C is a part of quantizing
    seconds = time.perf_counter() - started
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024

    result = model.verify(splits(name)[1], on="python")
    graph, calls = model.bundle.graph, model.bundle.program.calls
    in_float = np.array([node in graph.float_nodes for node in graph.nodes])
    macs = np.array([call.macs for call in calls])
    cells = [
        name,
        f"{min(result.snr_db.values()):.1f}" + " (synthetic)" * result.is_synthetic,
        f"{min(each.judged_db for each in result.outputs.values()):.1f}",
        f"{result.slower_samples} of {result.samples}",
        f"{macs[in_float].sum() / macs.sum():.1%}" if macs[in_float].any() else "none",
        f"{seconds:.1f} s, {megabytes:.0f} MB",
        *result.failures,
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    work = [(name, MODELS) for name in PUBLIC]
    work += [(name, Path(folder)) for folder in sys.argv[1:] for name in TIMM]
    print(
        "| Model | Pooled SNR, dB | As judged, dB | Slower samples | MACs in float | "
        "Quantizing takes |\n|---|---|---|---|---|---|"
    )
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        for arguments in work:  # each in a process of its own, for its peak memory
            print(pool.apply(measure, arguments), flush=True)


if __name__ == "__main__":
    main()
