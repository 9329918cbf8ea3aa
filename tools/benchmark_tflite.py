"""Quantizes each public .tflite file, and checks it against LiteRT and the engines.

Usage: python -m tools.benchmark_tflite [NAME...]
"""

import sys
import time

from tests.support.public_models import TFLITE, quantize_tflite, tflite_data


def measure(name: str) -> str:
    started = time.perf_counter()
    model = quantize_tflite(name)
    seconds, data = time.perf_counter() - started, tflite_data(name)
    result = model.verify(data, 24 if "ssd" in name else 128, on="python")
    engines = [model.verify(data, 1, on=on) for on in ("host", "emulator")]
    agrees = all(
        e.first_difference is None and e.self_test_passed for r in engines for e in r.engines
    )
    cells = [
        name,
        TFLITE[name].data or "synthetic",
        min(result.snr_db.values()),
        min(result.as_it_is.snr_db.values(), default="LiteRT cannot load it"),
        len(model.graph.float_nodes),
        "yes" if agrees else "NO",
        f"{seconds:.1f} s",
        *result.failures,
    ]
    return f"| {' | '.join(map(str, cells))} |"


if __name__ == "__main__":
    print("| File | Data | Against float, dB | Against LiteRT, dB | Float layers | Engines agree |")
    for each in sys.argv[1:] or TFLITE:
        print(measure(each), flush=True)
