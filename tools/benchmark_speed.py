"""Prints the tables of docs/performance.md. Takes a few minutes.

With --update it only rewrites speed_baseline.json, against which the tests catch a slowdown.
"""

import json
import sys

from dlq.chips.boards import BOARDS
from dlq.ops.conv import Conv
from tests.support import speed
from tests.support.speed import ESP32, P4, RISC_V, S3, metered, model, peers, self_test_cycles
from tools.printing import print_table

_MODELS = ("vww", "kws", "resnet8", "yunet_s", "autoencoder", "mnist")
_UNTUNED = (
    *(f"public {name}" for name in ("shufflenet", "fastestdet", "tcn", "mtcnn_onet")),
    *("public blazeface_front_f16", "mobilenet_v3", "odd_mobilenet", "transformer"),
)
_SLOW_FLASH_MISS = 900


def _millions(cycles: float) -> str:
    return f"{cycles / 1e6:.{3 if cycles < 1e6 else 2}f}"


def _times(board: str, cycles: float, misses: float) -> str:
    chip = BOARDS[board].chip
    costs = (chip.cache.flash_miss, *[_SLOW_FLASH_MISS] * (board == ESP32))
    return " / ".join(f"{chip.milliseconds(cycles + misses * cost):.1f}" for cost in costs)


def _whole_models(board: str, peer_names: dict[str, str]) -> None:
    """A peer gets the fewest misses possible: each weight once, and no code or biases."""
    cases = [(name, name, {}) for name in _MODELS]
    cases.insert(1, ("vww, `--no-prune`", "vww", {"prune": False}))
    cases.insert(-1, ("autoencoder, `--weights 8`", "autoencoder", {"weights": 8}))
    cycles, times = [], []
    for title, name, options in cases:
        profile, others = metered(f"public {name}", board, **options), peers(name, board)
        whole = model(f"public {name}", ESP32, prune=False).graph
        weights = sum(n.op.weights.size for n in whole.nodes if isinstance(n.op, Conv))
        lines = weights / BOARDS[board].chip.cache.line_bytes
        own = profile.cycles, profile.two_core_cycles
        cycles.append([title, *map(_millions, (*own, *map(others.get, peer_names)))])
        stalled = [
            _times(board, others[key], lines * (2 if "int16" in text else 1))
            for key, text in peer_names.items()
        ]
        times.append(
            [title, *(_times(board, each, profile.flash_misses) for each in own), *stalled]
        )
    for rows in (cycles, times)[: 1 if board == P4 else 2]:  # whose weights may lie in PSRAM
        print_table(f"Model | dlq | dlq, two cores | {' | '.join(peer_names.values())}", rows)


def _layer(name: str) -> list[object]:
    cycles = [speed.layer_cycles(name), peers(name)["esp_face"], peers(name)["esp_nn_mac16"]]
    for board in (S3, P4):
        cycles += [speed.layer_cycles(name, board)]
        cycles += [peers(name, board)[f"esp_dl_int{bits}"] for bits in (16, 8)]
    return [
        name,
        *(f"{each / metered(name, ESP32).macs:.{2 + (i > 2)}f}" for i, each in enumerate(cycles)),
    ]


def _resources(name: str, board: str, **options: int) -> list[object]:
    profile = metered(f"public {name}", board, **options)
    estimate = model(f"public {name}", board, **options).profile().cycles
    return [
        f"{name}{', streamed' * bool(options)}{' on the S3' * (board == S3)}",
        _millions(profile.cycles),
        f"{profile.cycles / profile.two_core_cycles:.2f}",
        *(f"{getattr(profile, f'{part}_bytes'):,}" for part in ("ram", "flash", "iram", "stack")),
        f"{estimate / profile.cycles:.2f}",
    ]


def _untuned(name: str) -> list[object]:
    profiles = [metered(name, board) for board in (ESP32, S3, P4)]
    ratios = [model(name, b).profile().cycles / metered(name, b).cycles for b in (ESP32, S3, P4)]
    per_mac = [f"{each.cycles / profiles[0].macs:.2f}" for each in profiles]
    return [name.removeprefix("public "), *per_mac, ", ".join(f"{r:.2f}" for r in ratios)]


def _in_c(name: str) -> list[object]:
    macs = metered(f"public {name}", ESP32).macs
    counts = [self_test_cycles(f"public {name}", board) for board in (RISC_V, "esp32s2")]
    return [name, *(f"{count / macs:.2f}" for count in counts)]


def main() -> None:
    if "--update" in sys.argv:
        figures = {
            speed.baseline_key(*case): speed.tracked_figures(*case) for case in speed.TRACKED
        }
        speed.BASELINE.write_text(json.dumps(figures, indent=1) + "\n")
        return
    on_esp32 = {
        "esp_nn_mac16": "esp-nn, int8",
        "esp_face": "esp-face, int16",
    }
    _whole_models(ESP32, on_esp32)
    on_s3 = {
        "esp_dl_int16": "ESP-DL, int16",
        "esp_dl_int8": "ESP-DL, int8",
        "esp_nn": "esp-nn, int8",
    }
    _whole_models(S3, on_s3)
    _whole_models(P4, on_s3)
    print_table("Model | C3 and C6 | S2", list(map(_in_c, _MODELS[:3])))
    print_table("Model | ESP32 | S3 | P4 | Estimate over meter", list(map(_untuned, _UNTUNED)))
    print_table(
        "Layer | dlq | esp-face | esp-nn | dlq on the S3 | ESP-DL int16 | ESP-DL int8"
        " | dlq on the P4 | ESP-DL int16 | ESP-DL int8",
        list(map(_layer, speed.LAYERS)),
    )
    print_table(
        "Model | Million cycles | Speed-up on two cores | RAM | Flash | IRAM | Stack "
        "| Estimate over meter",
        [
            *(_resources(name, ESP32) for name in _MODELS),
            *(_resources(name, ESP32, ram_limit=limit) for name, limit in speed.RAM_LIMITS.items()),
            *(_resources(name, S3) for name in _MODELS[:4]),
        ],
    )
    print(f"\nA 3-16-16-1 network: {speed.call_cycles('tiny'):,} cycles a call")


if __name__ == "__main__":
    main()
