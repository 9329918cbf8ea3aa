"""Prints how right and how fast the defaults are, on ordinary and on unusual inputs.

Name some of `scales`, `frames`, `figures`, `ladder` and `passes` to run only those.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import soundfile
from numpy.lib.stride_tricks import sliding_window_view

import dlq
from dlq.core.status import Status
from dlq.data.pictures import list_pictures
from dlq.engines.engine import PythonEngine
from dlq.measure.oracle import Oracle
from tests.support.public_models import (
    DATA,
    MODELS,
    PUBLIC,
    quantize_public,
    quantize_tflite,
    splits,
)
from tests.support.reported import reported
from tests.support.shifts import odd_frames, spectra

COCO = list_pictures(DATA / "coco")
DETECTORS = {
    "blazeface_back": ("blazeface_back.onnx", "blazeface"),
    "blazeface_front": ("tflite/blazeface_front_f16.tflite", "blazeface"),
    "fastestdet": ("fastestdet.onnx", "fastestdet"),
}


def detector(name, **options):
    file, kind = DETECTORS[name]
    return dlq.quantize(MODELS / file, detect=kind, psram="4M", **options)


def readings():
    with tempfile.TemporaryDirectory() as work:
        path, x = reported("raw_sensor_readings", Path(work))
        return dlq.quantize(path, calibrate=x[:128]), x[128:]


def scales():
    speech = soundfile.read(DATA / "speech.wav", always_2d=True)[0][:, 0]
    speech = sliding_window_view(speech, 576)[::512]
    silero = {"state": "h=hn,c=cn", "input_range": None}
    autoencoder = dlq.quantize(MODELS / "autoencoder.onnx", calibrate=spectra(64, seed=0))
    cases = {
        "kws": (quantize_public("kws"), splits("kws")[1][:100]),
        "autoencoder": (autoencoder, spectra(100, seed=1)),
        "sensor MLP": readings(),
        "silero_vad": (quantize_public("silero_vad", calibrate=speech, **silero), speech[:150]),
        "silero_vad, no data": (quantize_public("silero_vad", **silero), speech[:150]),
    }
    print("| Model | Samples | With an error | Neither 30 dB nor 0.02 in a score | Most passes |")
    for name, (model, x) in cases.items():
        errors = wrong = count = passes = 0
        for scale in (0.03, *2.0 ** np.arange(-4, 5)):
            scaled = [np.float32(x * scale).reshape(-1, *model.graph.inputs[0].sample_shape)]
            inference = PythonEngine(model.bundle).infer(scaled)
            expected = Oracle(model.onnx, model.graph).run(scaled)[0].reshape(len(x), -1)
            error = inference.outputs[0].reshape(len(x), -1) - expected
            is_right = np.square(error).sum(1) <= 1e-3 * np.square(expected).sum(1)
            if 0 <= expected.min() <= expected.max() <= 1:
                is_right |= np.abs(error).max(1) <= 0.02
            is_good = inference.statuses == Status.OK
            errors, wrong = errors + (~is_good).sum(), wrong + (is_good & ~is_right).sum()
            count, passes = count + len(x), max(passes, inference.passes.max())
        print(f"| {name} | {count} | {errors} | {wrong} | {passes} |", flush=True)


def frames():
    def both(name):
        if name in DETECTORS:
            return detector(name, calibrate=COCO[:32]), detector(name)
        return quantize_public(name), quantize_public(name, calibrate=None)

    public = [name for name, model in PUBLIC.items() if "std" in model.options]
    files = ("person_detect", "vww_96_int8", "mobilenet_v1_0.25_128_quant")
    print("| Model | Odd frames with an error, of 32 | The same, without data |")
    for name in (*public, *DETECTORS, *files, "coco_ssd_mobilenet_v1_postprocess"):
        models = both(name) if name in (*public, *DETECTORS) else [quantize_tflite(name)]
        x = np.float32(odd_frames(models[0], COCO[40:], 4))
        counts = [np.count_nonzero(model.host().attempt([x]).statuses) for model in models]
        print(f"| {name} | {counts[0]} | {counts[-1]} |", flush=True)


def judged(figures):
    return min(each.judged_db for each in figures.values())


def figures():
    sets = {"kws": "kws.npz", "mnist": "mnist.npz", "resnet8": "cifar10.npz"}
    print("| Model | `quantize`, dB | `verify`, dB | Widest gap | Slower samples |")
    for name, file in sets.items():
        x = np.random.default_rng(0).permutation(np.load(DATA / file)["x"])
        rows = []
        for start in range(0, 5 * 32, 32):
            model = quantize_public(name, calibrate=x[start : start + 32])
            result = model.verify(np.delete(x, np.s_[start : start + 32], 0)[:400], on="python")
            stated = judged(model.bundle.accuracy.outputs)
            rows.append((stated, judged(result.outputs), result.slower_samples))
        stated, found, slower = np.transpose(rows)
        spans = (f"{each.min():.1f} to {each.max():.1f}" for each in (stated, found))
        gap = (stated - found).max()
        print(
            f"| {name} | {' | '.join(spans)} | {gap:.1f} | {slower.max():.0f} of 400 |", flush=True
        )


def ladder():
    print("| Model | Board | Cycles, against --min-snr 1 | MACs in float | `verify`, dB | Slower |")
    for board in ("esp32dev", "esp32s3"):
        for name in ("blazeface_back", "mobilefacenet"):
            calibrate, others = (COCO[:32], COCO[32:72]) if name in DETECTORS else splits(name)
            make = detector if name in DETECTORS else quantize_public
            model, least = (
                make(name, calibrate=calibrate, board=board, min_snr=db) for db in (None, 1)
            )
            result, floats = model.verify(others[:40], on="python"), model.graph.float_nodes
            calls = zip(model.graph.nodes, model.bundle.program.calls, strict=True)
            print(
                f"| {name} | {board} | {model.profile().cycles / least.profile().cycles:.2f} | "
                f"{sum(call.macs for node, call in calls if node in floats)} | "
                f"{judged(result.outputs)} | {result.slower_samples} of 40 |",
                flush=True,
            )


def passes():
    print("| Model | Board | A pass with offsets everywhere, against a usual one |")
    for board in ("esp32dev", "esp32s3"):
        model, x = quantize_public("kws", board=board), np.float32(splits("kws")[1][:1])
        engine = model.emulator(most_passes=1)
        usual, loud = (sum(engine.time_layers([x * gain], None).cycles) for gain in (1, 64))
        print(f"| kws | {board} | {loud / usual:.1f} |", flush=True)


if __name__ == "__main__":
    for part in (scales, frames, figures, ladder, passes):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
