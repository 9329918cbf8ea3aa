"""Prints the cost of models with state. Takes about five minutes; name rows to run only those."""

import sys
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

import dlq
from tests.support import Net
from tests.support.public_models import DATA, MODELS

CACHES = ",".join(f"{name}_cache={name}_cache_out" for name in ("conv", "tra", "inter"))


def layers(work: Path) -> Iterator[tuple[str, Path, dict[str, Any], Any]]:
    random = np.random.default_rng(0)
    sizes = ((32, 3), (32, 8), (32, 32), (128, 32))
    for (kind, gates), (units, features) in product((("LSTM", 4), ("GRU", 3)), sizes):
        net, rows = Net(), gates * units
        weights = [random.normal(size=(1, rows, n)) / n**0.5 for n in (features, units)]
        x = net.input(50, 1, features)
        extra = {"linear_before_reset": 1} if kind == "GRU" else {}
        last = getattr(net, kind)(x, *weights, hidden_size=units, outputs=2, **extra)[1]
        name = f"{kind} of {units} units, {features} inputs, 50 steps"
        yield name, net.save(work, last), {}, random.normal(size=(32, 50, 1, features))


def public_models() -> Iterator[tuple[str, Path, dict[str, Any], Any]]:
    speech = soundfile.read(DATA / "speech.wav", always_2d=True)[0][:, 0]
    frames = sliding_window_view(speech, 512)
    bins = np.fft.rfft(frames[::256] * np.sqrt(np.hanning(513)[:-1]))
    yield "okay_nabu", MODELS / "tflite" / "mww_okay_nabu_v2.tflite", {}, None
    windows = sliding_window_view(speech, 576)[::512]
    yield "silero_vad", MODELS / "silero_vad.onnx", {"state": "h=hn,c=cn"}, windows
    state, spectra = "input_3=tf_op_layer_stack_2", np.abs(np.fft.rfft(frames[::128]))
    yield "dtln_1", MODELS / "dtln_1.onnx", {"state": state}, spectra
    mix = np.stack([bins.real, bins.imag], -1)
    yield "GTCRN", MODELS / "gtcrn_simple.onnx", {"state": CACHES}, mix


def main() -> None:
    print("| Model | ESP32 | For each MAC | SNR | State bytes | Layers in float |")
    print("|---|--:|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as work:
        for cases in (layers(Path(work)), public_models()):
            for name, path, options, data in cases:
                if sys.argv[1:] and name.split()[0] not in sys.argv[1:]:
                    continue
                model = dlq.quantize(path, calibrate=data, **options)
                cost, result = model.profile("emulator"), model.verify(data, on="python")
                print(
                    f"| {name} | {cost.cycles:,} | {cost.cycles / cost.macs:.2f} "
                    f"| {min(result.snr_db.values()):.1f} dB "
                    f"| {model.bundle.program.state_layout.bytes:,} "
                    f"| {len(model.graph.float_nodes)} of {len(model.graph.nodes)} |",
                    *result.failures,
                    flush=True,
                )


if __name__ == "__main__":
    main()
