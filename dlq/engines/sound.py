"""The component's own C for sound, on this machine."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from dlq.core.fixed import Array
from dlq.core.resources import COMPONENT
from dlq.core.sound import MICRO_FFT, SoundInput
from dlq.emit.c_sound import sound_definition
from dlq.engines.compiled import HARNESS
from dlq.engines.host import load_with_component

_SOURCES = ("dlq_framing.c", "dlq_mel_features.c", "dlq_micro_features.c", "dlq_spot.c")
_DECLARATIONS = """
size_t host_frames(void *framer, void *ring, void *work, const void *pcm, size_t count,
                   void *frames);
void host_arrange(const void *frames, void *input);
void host_spot(const void *scores, size_t steps, void *history, void *detected, void *best);
"""


@lru_cache(maxsize=8)
def _library(sound: SoundInput) -> tuple[Any, Any]:
    sources = [COMPONENT / "src" / "audio" / name for name in _SOURCES]
    sources.append(HARNESS / "sound_on_host.c")
    return load_with_component(sound_definition("host_sound", sound), sources, _DECLARATIONS)


def _call(sound: SoundInput, function: str, *arguments: Array | int) -> Any:
    ffi, library = _library(sound)
    values = (each if isinstance(each, int) else ffi.from_buffer(each) for each in arguments)
    return getattr(library, function)(*values)


def frames_of(sound: SoundInput, pieces: Iterable[Array]) -> Iterator[Array]:
    """The frames that each piece of one stream of int16 PCM completes, as [frame][band]."""
    framer, ring = np.zeros(2, np.int32), np.zeros(sound.span, np.int16)
    work = np.zeros(sound.mel.fft if sound.mel else MICRO_FFT, np.complex64)
    for piece in pieces:
        pcm = np.ascontiguousarray(piece, np.int16)
        frames = np.empty((len(pcm) // sound.step + 1, sound.bands), np.float32)
        yield frames[: _call(sound, "host_frames", framer, ring, work, pcm, len(pcm), frames)]


def input_of(sound: SoundInput, frames: Array) -> Array:
    """The model's input for that many frames as it takes, flattened."""
    if not sound.is_arranged:
        return frames.ravel()
    values = np.empty(sound.frames * sound.values, np.float32)
    _call(sound, "host_arrange", np.ascontiguousarray(frames, np.float32), values)
    return values


def spot(sound: SoundInput, scores: Array) -> tuple[Array, Array]:
    """For each step of one stream: the class that is detected or -1, and the smoothed score."""
    assert sound.spotting
    history = np.zeros(sound.spotting.smoothing * sound.spotting.classes, np.float32)
    detected, best = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32)
    scores = np.ascontiguousarray(scores, np.float32)
    _call(sound, "host_spot", scores, len(scores), history, detected, best)
    return detected, best
