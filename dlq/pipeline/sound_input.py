"""Settles how a model hears: from --audio, from an ESPHome manifest, or from its input."""

import math
from dataclasses import replace
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.core.fixed import ceil_div, long_axes
from dlq.core.graph import Graph, Port
from dlq.core.sound import (
    KINDS,
    MICRO_FFT,
    MICRO_MOST_BANDS,
    MOST_FRAMES_TO_NORMALIZE,
    SoundInput,
    Spotting,
)
from dlq.data.cells import plain
from dlq.data.manifests import find_manifest
from dlq.data.sounds import LOWEST_RATE
from dlq.measure.classes import find_classifier
from dlq.pipeline.settings import Settings
from dlq.pipeline.spectra import LARGEST_FLOAT, follow_library, mel_scale

_MICRO = {"window": "30", "bands": "40", "low": "125", "high": "7500"}
_BACKGROUND = {"silence", "unknown", "background", "noise", "background noise", "other", "none"}
_MICRO_TOPS = (23, 28)  # where the range of a quantized input of `micro` features ends
_MOST_BANDS, _LONGEST_SPAN, _HIGHEST_RATE = 512, 1 << 20, 192_000
_WINDOWS_EVERY_MS = 100


def _samples(settings: Settings, key: str, rate: int, default: int | None = None) -> int:
    """A time is in ms, unless it ends in `samples`."""
    text = settings.text(key) or f"{default}samples"
    try:
        number = float(text.removesuffix("samples").removesuffix("ms"))
    except ValueError:
        number = math.nan
    samples = number if text.endswith("samples") else number * rate / 1000
    if not 1 <= samples <= _LONGEST_SPAN:
        raise settings.refusal(key, "a time in ms, such as 10, or in samples, such as 160samples")
    return round(samples)


def _layout(settings: Settings, port: Port, values: int) -> tuple[int, bool]:
    """The number of frames, and whether time is the input's last axis."""
    axes = long_axes(port.shape)
    if port.size % values or len(axes) > 2 or (len(axes) == 2 and values not in axes):
        key = {"mfcc": "coefficients", "pcm": "window", "spectrogram": "fft"}.get(
            settings.kind, "bands"
        )
        raise DlqError(
            f"--audio {settings.kind} gives frames of {values} values, but input {port.name!r} has "
            f"the shape {port.shape}. Set {key}= as in training"
        )
    if len(axes) == 2 and axes[0] != axes[1]:
        return port.size // values, axes[1] != values
    if len(axes) == 2 and not settings.text("time"):
        raise settings.refusal("time", f"first or last: it is an axis of {port.shape}")
    return port.size // values, settings.choice("time", ("first", "last"), "first") == "last"


def framing(settings: Settings, port: Port, keeps_state: bool) -> SoundInput:
    kind, mel = settings.kind, None
    rate = settings.whole("rate", LOWEST_RATE, _HIGHEST_RATE, 16000)
    usual_hop = rate * _WINDOWS_EVERY_MS // 1000
    if kind == "pcm":
        window = bands = port.size
        step = _samples(settings, "step", rate, window if keeps_state else min(window, usual_hop))
        low = high = 0.0
    else:
        like = "" if kind == "micro" else follow_library(settings)
        if not like:
            settings.fall_back_on(_MICRO, "the defaults of micro")
        window = _samples(settings, "window", rate)
        step = _samples(settings, "step", rate, window // 2 if like == "torchaudio" else None)
        bands, low, high = 0, 0.0, rate / 2
        if kind != "spectrogram":
            bands = settings.whole("bands", 1, _MOST_BANDS if like else MICRO_MOST_BANDS)
            high = settings.number("high", 1, high, high)
            low = settings.number("low", 0, high - 1, low)
        if like:
            mel = mel_scale(settings, like, window, step, bands)
            bands = (bands or mel.fft // 2 + 1) + mel.has_energy
        if not like and not MICRO_FFT // 2 < window <= MICRO_FFT:
            raise settings.refusal("window", f"{MICRO_FFT // 2 + 1} to {MICRO_FFT} samples long")
    sound = SoundInput(kind, rate, window, step, bands, low, high, 1, 1, False, mel=mel)
    frames, is_by_band = _layout(settings, port, sound.values)
    if mel and mel.normalize and frames > MOST_FRAMES_TO_NORMALIZE:
        raise settings.refusal("normalize", f"0 for more than {MOST_FRAMES_TO_NORMALIZE} frames")
    hop = _samples(settings, "hop", rate, frames * step if keeps_state else usual_hop)
    if not settings.text("hop"):
        hop = min(hop, frames * step)
    return replace(
        sound,
        frames=frames,
        hop_frames=max(round(hop / step), 1),
        is_by_band=is_by_band and frames > 1,
        mean=settings.number("mean", -LARGEST_FLOAT, LARGEST_FLOAT, 0),
        std=settings.number("std", 1 / LARGEST_FLOAT, LARGEST_FLOAT, 1),
    )


def _spotting(
    settings: Settings, graph: Graph, sound: SoundInput, labels: tuple[str, ...], keeps_state: bool
) -> Spotting | None:
    """Scores that are no probabilities have no usual threshold."""
    classifier = find_classifier(graph)
    if not classifier or classifier.is_index:
        return None
    if not settings.text("threshold") and not classifier.is_probability:
        return None
    classes = graph.outputs[classifier.output].size
    names = labels if len(labels) == classes else ()
    usual = [i for i, name in enumerate(names) if plain(name.replace("_", " ")) in _BACKGROUND]
    ignored = settings.classes("ignore", names, classes)
    smoothing = settings.whole("smooth", 1, 1000, 5 if keeps_state else 3)
    hold = round(settings.number("hold", 0, 3.6e6, 1000) * sound.rate / 1000)
    low, high = (0, 1) if classifier.is_probability else (-LARGEST_FLOAT, LARGEST_FLOAT)
    return Spotting(
        output=classifier.output,
        classes=classes,
        smoothing=smoothing,
        least_steps=smoothing if keeps_state else 1,  # a window has already heard it all
        hold_steps=ceil_div(hold, sound.step * sound.hop_frames),
        threshold=settings.number("threshold", low, high, 0.7),
        ignored=tuple(usual) if ignored is None else ignored,
        word=labels[-1] if classes == 1 and labels else "",
    )


def _recognised_step(graph: Graph, port: Port, keeps_state: bool) -> int | None:
    """In ms, if the input is that of a micro_speech or microWakeWord model."""
    low, high = graph.tensors[graph.readers[port.tensor][0].output].span or (0, 0)
    axes, bands = long_axes(port.shape), int(_MICRO["bands"])
    has_frames = port.size % bands == 0 and (len(axes) == 1 or axes[1:] == [bands])
    if not (has_frames and abs(low) < 0.2 and _MICRO_TOPS[0] <= high <= _MICRO_TOPS[1]):
        return None
    if keeps_state:  # only those with a step of 10 ms take several frames at once
        return 10 if 2 <= port.size // bands <= 4 else None
    return {49: 20, 98: 10}.get(port.size // bands)  # the frames in one second


def settle_sound(
    model: Path, graph: Graph, option: str | None, labels: tuple[str, ...]
) -> tuple[SoundInput | None, tuple[str, ...]]:
    """Also returns what the user should know."""
    manifest, notes = find_manifest(model), []
    ports, keeps_state = graph.inputs, graph.keeps_state
    step = _recognised_step(graph, ports[0], keeps_state) if len(ports) == 1 else None
    if not (option or manifest or step):
        return None, ()
    settings = Settings("--audio", option or "micro", KINDS)
    if len(ports) != 1:
        names = ", ".join(repr(port.name) for port in ports)
        raise DlqError(
            f"sound fills one input, but the model has {names}. Name states with --state"
        )
    if manifest and settings.kind == "micro":
        settings.fall_back_on(manifest.settings, str(manifest.path))
        notes.append(f"The settings for sound are from {manifest.path.name}.")
    elif step and settings.kind == "micro" and not settings.text("step"):
        settings.fall_back_on({"step": str(step)}, "the input's shape")
        notes.append(
            "The input has the shape and the range of TFLite Micro's sound features, with a step "
            f"of {step} ms. If the model was trained on other features, give --audio."
        )
    sound = framing(settings, ports[0], keeps_state)
    spotting = _spotting(settings, graph, sound, labels, keeps_state)
    if spotting and manifest and spotting.classes == 1 and not spotting.word:
        spotting = replace(spotting, word=manifest.word)
    settings.finish()
    return replace(sound, spotting=spotting), tuple(notes)
