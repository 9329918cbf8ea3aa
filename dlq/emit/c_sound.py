"""A sound input as C."""

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.call import Params, Symbol, Table
from dlq.core.graph import port_offsets
from dlq.core.sound import SoundInput
from dlq.emit import sound_tables
from dlq.emit.c_values import Definitions
from dlq.emit.text import render


def sound_definition(symbol: str, sound: SoundInput) -> str:
    """Defines a dlq_sound, and the tables that it needs."""
    text, family = Definitions("dlq_audio.h"), "mel" if sound.mel else sound.kind
    params: Params = {"features": Symbol(f"dlq_{family}_features")}
    if sound.mel:
        params["params"] = text.add(
            "dlq_mel_params", "mel", sound_tables.mel_params(sound, sound.mel)
        )
    elif sound.kind == "micro":
        params["params"] = text.add("dlq_micro_params", "micro", sound_tables.micro_params(sound))
    params |= {"window": sound.span, "step": sound.step, "width": sound.bands}
    params |= {"frames": sound.frames, "hop_frames": sound.hop_frames}
    if sound.is_arranged:
        arrangement = sound_tables.arrangement_params(sound)
        params["arrangement"] = text.add("dlq_arrangement", "arrangement", arrangement)
    if spotting := sound.spotting:
        is_ignored = np.isin(np.arange(spotting.classes), spotting.ignored).astype(np.uint8)
        fields = ("classes", "smoothing", "least_steps", "hold_steps", "threshold")
        params["spotting"] = {field: getattr(spotting, field) for field in fields} | {
            "is_ignored": Table(is_ignored)
        }
    text.add("dlq_sound", symbol, params, is_public=True)
    return str(text)


def sound_source(bundle: Bundle, sound: SoundInput) -> str:
    """NAME_listen and what it needs."""
    return render(
        "sound.c",
        name=bundle.name,
        sound=sound,
        definition=sound_definition(f"{bundle.name}_sound", sound),
        offsets=port_offsets(bundle.graph.outputs)[:-1],
        names=sound.spotting.names(bundle.labels) if sound.spotting else [],
    )
