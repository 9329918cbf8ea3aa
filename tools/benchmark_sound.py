"""The features against TFLite Micro's, the cost of listening, and ten minutes of trying sound.

python -m tools.benchmark_sound
"""

import tempfile
import time
from pathlib import Path

import numpy as np

import dlq
from dlq.engines.sound import frames_of
from tests.support import sounds

_MINUTES = 10


def compare_features(model: dlq.Model) -> str:
    figures = []
    for pcm in map(sounds.pcm_of, sounds.clips()):
        expected = sounds.reference_features(pcm)
        noise = ((next(frames_of(model.sound, [pcm])) - expected) ** 2).sum()
        figures.append(10 * np.log10((expected**2).sum() / max(noise, 1e-9)))
    return f"features: {min(figures):.1f} dB at worst, median {np.median(figures):.1f}"


def cost(model: dlq.Model) -> str:
    with tempfile.TemporaryDirectory() as work:
        pcm = sounds.pcm_of(sounds.SOUNDS / "okay_nabu_1.wav")
        bare, stalled = sounds.share_of_a_core(model, pcm, Path(work))
    return f"{bare:.1%} of a core, and {stalled:.1%} with flash stalls"


def long_run(model: dlq.Model) -> str:
    pcm, start = sounds.trying_sound(60 * _MINUTES), time.perf_counter()
    count, seconds = len(model.listen(pcm)[0].detections), time.perf_counter() - start
    minutes = np.array_split(sounds.errors_against_float(model, pcm), _MINUTES)
    return (
        f"{_MINUTES} minutes in {seconds:.1f} s, with no error status and {count} detections; the "
        f"largest error of a score in each minute: {' '.join(f'{m.max():.4f}' for m in minutes)}"
    )


if __name__ == "__main__":
    for path in (sounds.OKAY_NABU, sounds.MICRO_SPEECH):
        models = {board: dlq.quantize(path, board=board) for board in ("esp32dev", "esp32s3")}
        print(path.name)
        if path == sounds.OKAY_NABU:
            print(f"  {compare_features(models['esp32dev'])}")
        for board, model in models.items():
            print(f"  {board}: {cost(model)}", flush=True)
        print(f"  {long_run(models['esp32dev'])}", flush=True)
