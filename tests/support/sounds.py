"""Sounds, sound models, and C that listens, for tests and benchmarks."""

from pathlib import Path

import numpy as np
import soundfile

import dlq
from dlq.core.fixed import Array
from dlq.data.sounds import read_pcm
from dlq.engines import qemu
from dlq.measure.oracle import Oracle
from tests.support import run_on_emulator, run_on_host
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
    static int16_t pcm[48000];
    static NAME_listener listener;
    dlq_context context;
    size_t count = fread(pcm, 2, 48000, fopen("pcm", "rb")) / 2;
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
    """The reading for the second half of up to 3 s of PCM, and that half's seconds."""
    pcm = pcm[: min(len(pcm), 48000) // 960 * 960]
    assert len(pcm) // 2 >= model.sound.end_of(0), "the first half must fill an input"
    pcm.tofile(work / "pcm")
    source, chip = _METERED.replace("NAME", model.bundle.name), model.bundle.program.chip
    (reading,) = run_on_emulator(source, model.folder, work, chip.name)[1]
    return reading, len(pcm) / 2 / 16000


def share_of_a_core(model: dlq.Model, pcm: Array, work: Path) -> tuple[float, float]:
    """From PCM to detections, without flash stalls and with them."""
    (reading, seconds), chip = meter_listening(model, pcm, work), model.bundle.program.chip
    stalls = chip.cache.stall_cycles(reading.flash_misses)
    return tuple(
        cycles / seconds / chip.clock_hz for cycles in (reading.cycles, reading.cycles + stalls)
    )


def errors_against_float(model: dlq.Model, pcm: Array) -> Array:
    """Each step's largest error. It raises DlqError if a step ends in an error status."""
    (ours,) = model.listen(pcm)[0].outputs.values()
    (floats,) = Oracle(model.onnx, model.graph).run([model.features(pcm)])
    return np.abs(ours - floats).reshape(len(ours), -1).max(1)


# Prints each step for PCM that comes whole, sample by sample, and in random pieces.
_IN_PIECES = r"""
#include <assert.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "NAME.h"

static void print(void *user, const dlq_heard *heard)
{
    assert(heard->status == DLQ_OK);
    printf("%lu %d %.9g ", (unsigned long)heard->samples, (int)heard->detected, heard->score);
    for (int i = 0; i < *(int *)user; i++) printf("%.9g ", heard->outputs[i]);
}

int main(void)
{
    static int16_t pcm[1 << 18];
    static NAME_listener listener;
    FILE *file = fopen("pcm", "rb");
    const size_t total = fread(pcm, 2, 1 << 18, file);
    int outputs = (int)dlq_output(&NAME_model, 0).size;
    dlq_context context;
    assert(sizeof listener.memory == dlq_describe(&NAME_model).listener_bytes);
    assert(!fclose(file) && !dlq_arena_alloc(&context, &NAME_model));
    assert(NAME_listen(&context, &listener, NULL, 1, NULL, NULL) == DLQ_ERROR_ARGUMENT);
    for (int way = 0; way < 3; way++, puts("")) {
        memset(&listener, 0, sizeof listener);
        for (size_t at = 0, count; at < total; at += count) {
            count = way == 0 ? total : way == 1 ? 1 : (size_t)rand() % 1500;
            count = count < total - at ? count : total - at;
            assert(!NAME_listen(&context, &listener, pcm + at, count, print, &outputs));
        }
    }
    dlq_arena_free(&context);
}
"""


def check_any_pieces(model, pcm, work):
    """The C gives the same bits however the PCM is cut, and they are Python's."""
    pcm.tofile(work / "pcm")
    source = _IN_PIECES.replace("NAME", model.bundle.name)
    lines = run_on_host(source, model.folder, work)
    whole, *cut = lines.splitlines()
    assert cut == [whole, whole]
    (heard,) = model.listen(pcm)
    (outputs,) = heard.outputs.values()
    steps = np.array(whole.split(), float).reshape(len(outputs), -1)
    np.testing.assert_array_equal(steps[:, 3:].astype("f4"), outputs)
    np.testing.assert_allclose(steps[:, 0] / 16000, heard.times)
    found = [
        (end / 16000, number, np.float32(score))
        for end, number, score in steps[:, :3]
        if number >= 0
    ]
    assert found == [(d.seconds, d.number, d.score) for d in heard.detections]
    return heard.detections
