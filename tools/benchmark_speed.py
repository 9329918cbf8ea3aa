"""Prints modelled cycles beside the peers'. Takes about three minutes.

With --update it rewrites speed_baseline.json, against which the tests catch a slowdown.
"""

import json
import sys

from dlq.chips.family import ESP32
from dlq.ops.conv import Conv
from tests.support.speed import (
    BASELINE,
    LAYERS,
    MODELS,
    TRACKED,
    metered,
    model,
    peers,
    self_test_cycles,
    tracked_figures,
)


def _table(headings: str, rows: list[list[object]]) -> None:
    print(f"\n| {headings} |\n|{'---|' * (headings.count('|') + 1)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |")


def _millions(cycles: float) -> str:
    return f"{cycles / 1e6:.{3 if cycles < 1e6 else 2}f} M"


def _with_stalls(name: str) -> list[object]:
    """A peer gets the fewest misses possible: each weight once, and no code or biases."""
    weights = sum(
        n.op.weights.size for n in model(name).bundle.graph.nodes if isinstance(n.op, Conv)
    )
    face, nn = peers(name)
    profile = metered(name)
    runs = [
        (profile.cycles, profile.flash_misses),
        (face, 2 * weights / ESP32.cache.line_bytes),
        (nn, weights / ESP32.cache.line_bytes),
    ]
    times = [
        " / ".join(
            f"{ESP32.milliseconds(cycles + misses * cost):.1f}"
            for cost in (ESP32.cache.cycles_per_miss, 900)
        )
        for cycles, misses in runs
    ]
    ratio = profile.flash_misses * ESP32.cache.line_bytes / profile.constant_bytes
    return [name, f"{profile.flash_misses:,}", f"{ratio:.2f}", *times]


def main() -> None:
    _table(
        "Model | dlq | Per MAC | esp-face | esp-nn | dlq, portable C | dlq, `--no-fuse`",
        [
            [
                name,
                _millions((profile := metered(name)).cycles),
                f"{profile.cycles / profile.macs:.2f}",
                *map(_millions, peers(name)),
                _millions(self_test_cycles(name, portable=True)),
                _millions(self_test_cycles(name, "unfused")),
            ]
            for name in MODELS
        ],
    )
    _table(
        "Model | Misses | Over constants / 32 | dlq, ms | esp-face, ms | esp-nn, ms",
        list(map(_with_stalls, MODELS)),
    )
    _table(
        "Layer | dlq | esp-face | esp-nn",
        [
            [
                name,
                *(
                    f"{c / metered(name).macs:.2f}"
                    for c in (metered(name).layers[1].cycles, *peers(name))
                ),
            ]
            for name in LAYERS
        ],
    )
    _table(
        "Model | RAM, bytes | Cycles | Two cores | Speed-up | IRAM, bytes "
        "| Stack, bytes | Estimate over meter",
        [
            [
                f"{name}, {variant}" if variant else name,
                f"{(p := metered(name, variant)).ram_bytes:,}",
                *map(_millions, (p.cycles, p.two_core_cycles)),
                f"{p.cycles / p.two_core_cycles:.2f}",
                f"{p.iram_bytes:,}",
                p.stack_bytes,
                f"{model(name, variant).profile().cycles / p.cycles:.2f}",
            ]
            for name, variant in TRACKED
            if name in MODELS
        ],
    )
    if "--update" in sys.argv:
        figures = {" ".join(key).strip(): tracked_figures(*key) for key in TRACKED}
        BASELINE.write_text(json.dumps(figures, indent=1) + "\n")


if __name__ == "__main__":
    main()
