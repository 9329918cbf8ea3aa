"""A sound input, as dlq_audio.h has it."""

import zlib
from collections.abc import Sequence

import numpy as np

from dlq.core.call import Params, Pointer, Records, Symbol, Table
from dlq.core.component import constants, layout_of
from dlq.core.errors import DlqError
from dlq.core.fixed import round_up
from dlq.core.graph import Port
from dlq.core.sound import MICRO_FFT, MICRO_MOST_BANDS, SoundInput
from dlq.emit import sound_tables
from dlq.emit.linking import link


def text_records(texts: Sequence[str]) -> Records:
    return Records("dlq_text", [{"text": text} for text in texts])


def listener_layout(sound: SoundInput, outputs: Sequence[Port]) -> dict[str, int]:
    """As dlq_listener_layout."""
    work = 8 * (sound.mel.fft + 1) if sound.mel else 4 * (MICRO_FFT + MICRO_MOST_BANDS)
    spotting = sound.spotting
    sizes = {
        "ring": 2 * sound.span,
        "work": 0 if sound.kind == "pcm" else work,
        "frames": 4 * sound.frames * sound.bands,
        "input": 4 * sound.frames * sound.values if sound.is_arranged else 0,
        "outputs": 4 * sum(port.size for port in outputs),
        "history": 4 * spotting.smoothing * spotting.classes if spotting else 0,
        "bytes": 0,
    }
    layout, at = {}, layout_of("dlq_hearing").itemsize
    for name, size in sizes.items():
        layout[name], at = at, at + round_up(size, 4)
    return layout if sound.is_arranged else layout | {"input": layout["frames"]}


def features_function(sound: SoundInput) -> str:
    return f"dlq_{'mel' if sound.mel else sound.kind}_features"


def sound_params(
    sound: SoundInput, outputs: Sequence[Port] = (), labels: Sequence[str] = ()
) -> Pointer:
    if len(outputs) > (most := constants()["DLQ_MOST_SOUND_OUTPUTS"]):
        raise DlqError(f"a model that listens may have {most} outputs; choose some with --outputs")
    params: Params = {"features": Symbol(features_function(sound)), "rate": sound.rate}
    params |= {"window": sound.span, "step": sound.step, "width": sound.bands}
    if sound.mel:
        params["params"] = Pointer("dlq_mel_params", sound_tables.mel_params(sound, sound.mel))
    elif sound.kind == "micro":
        params["params"] = Pointer("dlq_micro_params", sound_tables.micro_params(sound))
    params["features_id"] = zlib.crc32(sound.kind.encode() + link(Pointer("dlq_sound", params)))
    params |= {"frames": sound.frames, "hop_frames": sound.hop_frames}
    if sound.is_arranged:
        params["arrangement"] = Pointer("dlq_arrangement", sound_tables.arrangement_params(sound))
    if spotting := sound.spotting:
        is_ignored = np.isin(np.arange(spotting.classes), spotting.ignored).astype(np.uint8)
        fields = ("classes", "smoothing", "least_steps", "hold_steps", "threshold", "output")
        params["spotting"] = {field: getattr(spotting, field) for field in fields} | {
            "is_ignored": Table(is_ignored),
            "names": text_records(spotting.names(labels)),
        }
    return Pointer("dlq_sound", params | {"memory": listener_layout(sound, outputs)}, "sound")
