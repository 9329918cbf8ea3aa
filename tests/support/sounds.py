"""Sounds, sound models, and C that listens, for tests and benchmarks."""

from pathlib import Path

import numpy as np
import soundfile

import dlq
from dlq.core.fixed import Array
from dlq.data.sounds import read_pcm
from dlq.engines import qemu
from tests.support import run_on_emulator
from tests.support.public_models import DATA, MODELS

SOUNDS = DATA / "sounds"
OKAY_NABU = MODELS / "tflite" / "mww_okay_nabu_v2.tflite"
MICRO_SPEECH = MODELS / "tflite" / "micro_speech_quantized.tflite"

_METERED = """
#include <stdio.h>
#include "NAME.h"
#include "meter.h"

int main(void)
{
    static int16_t pcm[16000];
    static NAME_listener listener;
    dlq_context context;
    size_t count = fread(pcm, 2, 16000, fopen("pcm", "rb")) / 2;
    if (dlq_arena_alloc(&context, &NAME_model)) return 1;
    NAME_listen(&context, &listener, pcm, count, NULL, NULL);
    METER_START();
    for (size_t at = count; at < 2 * count; at += 160)
        if (NAME_listen(&context, &listener, pcm + at, 160, NULL, NULL)) return 2;
    METER_STOP();
    return 0;
}
"""


def clips() -> list[Path]:
    return [*sorted(SOUNDS.glob("*.wav")), DATA / "speech.wav"]


def pcm_of(path: Path) -> Array:
    return np.concatenate(list(read_pcm(path, 16000)))


def write_wav(path: Path, pcm: Array, rate: int = 16000, subtype: str = "PCM_16") -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    soundfile.write(path, pcm, rate, subtype)
    return path


def reference_features(pcm: Array) -> Array:
    """TFLite Micro's own, 10 ms apart."""
    from pymicro_features import MicroFrontend

    frontend = MicroFrontend()
    results = (
        frontend.process_samples(piece.tobytes())
        for piece in pcm[: len(pcm) // 160 * 160].reshape(-1, 160)
    )
    return np.array([result.features for result in results if result.features])


def trying_sound(seconds: int) -> Array:
    """Speech at many levels, silence, clipping and noise, in a seeded order."""
    random, speech, parts = np.random.default_rng(0), list(map(pcm_of, clips())), []
    while sum(map(len, parts)) < 16000 * seconds:
        voice = speech[random.integers(len(speech))].astype(float)
        noise = random.standard_normal(len(voice)) * 10 ** random.uniform(0, 4.7)
        kinds = [
            voice * 10 ** random.uniform(-1.5, 0.5),
            0 * voice,
            50 * voice,
            noise,
            voice + noise / 30,
        ]
        parts.append(kinds[len(parts) % len(kinds)])
    return np.concatenate(parts)[: 16000 * seconds].clip(-32768, 32767).astype(np.int16)


def meter_listening(model: dlq.Model, pcm: Array, work: Path) -> tuple[qemu.Reading, float]:
    """The reading for the second half of up to a second of PCM, and that half's seconds."""
    pcm = pcm[: min(len(pcm), 16000) // 960 * 960]
    pcm.tofile(work / "pcm")
    source, chip = _METERED.replace("NAME", model.bundle.name), model.bundle.program.chip
    (reading,) = run_on_emulator(source, model.folder, work, chip.name)[1]
    return reading, len(pcm) / 2 / 16000
