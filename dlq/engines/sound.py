"""The component's own C for sound, on this machine."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np

from dlq.core.fixed import Array
from dlq.core.sound import MICRO_FFT, SoundInput
from dlq.emit.linking import link
from dlq.emit.sound import features_function, sound_params
from dlq.engines.host_library import host_runtime


@lru_cache(maxsize=8)
def _linked(sound: SoundInput) -> Array:
    return np.frombuffer(link(sound_params(sound)), np.uint8).copy()


def _call(sound: SoundInput, function: str, *arguments: Any) -> Any:
    ffi, library = host_runtime()
    values = (_linked(sound), *arguments)
    return getattr(library, function)(
        *(ffi.from_buffer(v) if isinstance(v, np.ndarray) else v for v in values)
    )


def frames_of(sound: SoundInput, pieces: Iterable[Array]) -> Iterator[Array]:
    """The frames that each piece of one stream of int16 PCM completes, as [frame][band]."""
    framer, ring = np.zeros(2, np.int32), np.zeros(sound.span, np.int16)
    work = np.zeros(sound.mel.fft + 1 if sound.mel else MICRO_FFT, np.complex64)
    ffi, library = host_runtime()
    compute = ffi.cast("void *", getattr(library, features_function(sound)))
    for piece in pieces:
        pcm = np.ascontiguousarray(piece, np.int16)
        frames = np.empty((len(pcm) // sound.step + 1, sound.bands), np.float32)
        yield frames[
            : _call(sound, "host_frames", compute, framer, ring, work, pcm, len(pcm), frames)
        ]


def input_of(sound: SoundInput, frames: Array) -> Array:
    """The model's input for that many frames as it takes, flattened."""
    if not sound.is_arranged:
        return frames.ravel()
    values = np.empty(sound.frames * sound.values, np.float32)
    _call(sound, "dlq_arrange", np.ascontiguousarray(frames, np.float32), values)
    return values


def spot(sound: SoundInput, scores: Array) -> tuple[Array, Array]:
    """For each step of one stream: the class that is detected or -1, and the smoothed score."""
    assert sound.spotting
    history = np.zeros(sound.spotting.smoothing * sound.spotting.classes, np.float32)
    detected, best = np.empty(len(scores), np.int32), np.empty(len(scores), np.float32)
    scores = np.ascontiguousarray(scores, np.float32)
    _call(sound, "host_spot", scores, len(scores), history, detected, best)
    return detected, best
