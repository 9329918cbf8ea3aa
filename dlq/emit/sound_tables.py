"""The parameters of dlq_audio.h's features."""

import math

import numpy as np

from dlq.core.call import Params, Table
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.sound import MICRO_FFT, MelScale, SoundInput

LOG_SCALES = {"db": 10 / math.log(10), "ln": 1.0, "log10": 1 / math.log(10), "none": 0.0}
TAPERS = {"hann": 0.5, "hamming": 0.54, "none": 1.0}  # the level that the cosine swings around
WHOLE_BIN_SCALES = ("python_speech_features", "edge_impulse", "speechpy")
_SLANEY_BEND, _SLANEY_STEP = 15.0, math.log(6.4) / 27  # its scale is linear up to 1000 Hz


def _rounded(values: Array) -> Array:
    return np.floor(values + 0.5)


def _records(struct: str, dtype: str, *columns: Array) -> Table:
    return Table(np.rec.fromarrays([np.asarray(c).astype(dtype) for c in columns]), struct)


def _htk(hertz: Array | float) -> Array:
    return 1127 * np.log1p(np.divide(hertz, 700))


def _single_htk(hertz: Array) -> Array:
    """Rounded as the microfrontend's floats are: one step of a weight can move a feature."""
    ratios = hertz.astype(np.float32) / np.float32(700)
    return np.float32(1127) * np.log1p(ratios.astype(float)).astype(np.float32)


def _micro_gains() -> Table:
    """A parabola through each octave of 2^21 (noise / 128 + 80)^-0.95, as the models know it."""
    starts = np.concatenate([[0], 2.0 ** np.arange(31)])
    first, middle, last = (_rounded(2**21 * (starts * t / 128 + 80) ** -0.95) for t in (1, 1.5, 2))
    slope = 4 * (middle - first) - (last - first)
    return _records("dlq_parabola", "i2", first, slope, last - first - slope)


def micro_params(sound: SoundInput) -> Params:
    points, hertz = MICRO_FFT // 2, sound.rate / MICRO_FFT
    turns = [np.outer(np.arange(1, n), [1, 2, 3]).ravel() / (4 * n) for n in (4, 16, 64)]
    turns.append(np.arange(1, points // 2 + 1) / MICRO_FFT + 0.25)
    twiddles = 32767 * np.exp(-2j * np.pi * np.concatenate(turns))

    low, high = _single_htk(np.array([sound.low, sound.high]))
    spacing = (high - low) / np.float32(sound.bands + 1)
    peaks = low + spacing * np.arange(sound.bands + 2, dtype=np.float32)
    first = int(1.5 + sound.low / hertz)
    mels = _single_htk(np.arange(first, points) * hertz)
    mels = mels[mels <= peaks[-1]]
    stretches = np.searchsorted(peaks[1:], mels)
    falling = (peaks[1:][stretches] - mels) / np.diff(peaks)[stretches]
    if not len(mels):
        raise DlqError(f"--audio: the FFT has no bin from {sound.low:g} to {sound.high:g} Hz")

    angles = np.float32(2 * np.pi) / sound.window * (np.arange(sound.window, dtype="f4") + 0.5)
    taper = 0.5 - 0.5 * np.cos(angles.astype(float)).astype(np.float32)
    return {
        "taper": Table(_rounded(4096 * taper).astype(np.int16)),
        "twiddles": _records(
            "dlq_complex_q15", "i2", *map(_rounded, (twiddles.real, twiddles.imag))
        ),
        "bands": sound.bands,
        "first_bin": first,
        "bin_counts": Table(np.bincount(stretches, minlength=sound.bands + 1).astype(np.uint8)),
        "falling": Table(_rounded(4096 * falling).astype(np.int16)),
        "gains": _micro_gains(),
        "logarithms": Table(_rounded(65536 * np.log1p(np.arange(33) / 32)).astype(np.int32)),
    }


def _band_edges(sound: SoundInput, mel: MelScale) -> Array:
    """In Hz."""
    ends, count = np.array([sound.low, sound.high]), sound.bands - mel.has_energy + 2
    if mel.mel != "slaney":
        low, high = _htk(ends)
        return 700 * np.expm1(np.linspace(low, high, count) / 1127)
    above = np.log(np.maximum(ends, 1000) / 1000) / _SLANEY_STEP
    low, high = np.minimum(ends, 1000) * _SLANEY_BEND / 1000 + above
    mels = np.linspace(low, high, count)
    bend = np.minimum(mels, _SLANEY_BEND)
    return bend * 1000 / _SLANEY_BEND * np.exp((mels - bend) * _SLANEY_STEP)


def _whole_bin_filters(edges: Array, rate: int, mel: MelScale) -> Array:
    """Triangles whose corners are rounded down to bins."""
    bins, is_speechpy = np.arange(mel.fft // 2 + 1), mel.mel != "python_speech_features"
    edges = np.append(edges[:-1], edges[-1] - 0.001 * is_speechpy)
    # SpeechPy itself takes the number of bins for the FFT's length, and so uses only half of them.
    corners = np.floor(((len(bins) if mel.mel == "speechpy" else mel.fft) + 1) * edges / rate)
    left, peak, right = corners[:-2, None], corners[1:-1, None], corners[2:, None]
    rising, falling = (bins - left) / (peak - left).clip(1), (right - bins) / (right - peak).clip(1)
    rises = (bins < peak) | (is_speechpy & (bins == peak) & (left < peak))
    return np.where(rises, rising, falling).clip(0)


def _filters(sound: SoundInput, mel: MelScale) -> Array:
    """As [band][bin]."""
    if sound.kind == "spectrogram":
        return np.eye(sound.bands, dtype=np.float32)
    edges, bins = _band_edges(sound, mel), np.fft.rfftfreq(mel.fft, 1 / sound.rate)
    gains = 2 / (edges[2:] - edges[:-2]) if mel.norm == "slaney" else np.ones(len(edges) - 2)
    if mel.mel in WHOLE_BIN_SCALES:
        return _whole_bin_filters(edges, sound.rate, mel) * gains[:, None]
    if mel.mel == "tensorflow":  # its triangles are straight along the mel scale
        edges, bins = _htk(edges), _htk(bins)
    return np.stack([np.interp(bins, edges[i : i + 3], [0, g, 0]) for i, g in enumerate(gains)])


def mel_params(sound: SoundInput, mel: MelScale) -> Params:
    level, before = TAPERS[mel.taper], (sound.span - sound.window) // 2
    turns = np.arange(sound.window) / (sound.window - mel.is_taper_symmetric)
    taper = level - (1 - level) * np.cos(2 * np.pi * turns)
    taper /= math.sqrt(mel.fft) if mel.is_power_by_fft else 1
    taper = np.pad(taper, (before, sound.span - sound.window - before)) * mel.scale / 32768
    twiddles = np.exp(-2j * np.pi * np.arange(mel.fft) / mel.fft)
    filters = _filters(sound, mel)
    if not filters.any():
        raise DlqError(f"--audio: the FFT has no bin from {sound.low:g} to {sound.high:g} Hz")
    if mel.has_energy:
        filters = np.vstack([filters, np.ones(filters.shape[1])])
    is_used = filters > 0
    return {
        "taper": Table(taper[: mel.fft]),
        "twiddles": _records("dlq_complex", "f4", twiddles.real, twiddles.imag),
        "fft": mel.fft,
        "bands": sound.bands,
        "is_magnitude": mel.power == 1,
        "bins": _records("dlq_bins", "i4", is_used.argmax(1), is_used.sum(1)),
        "weights": Table(filters[is_used].astype(float)),
        "floor": float(mel.floor),
        "offset": float(mel.offset),
        "log_scale": LOG_SCALES[mel.log] * (2 / mel.power if mel.log == "db" else 1),
        "preemphasis": float(mel.preemphasis),
        "step": sound.step if mel.preemphasis else 0,
    }


def _cosine_transform(bands: int, mel: MelScale) -> Array:
    numbers, bands = np.arange(mel.coefficients), bands - mel.has_energy
    angles = np.pi * np.outer(numbers, np.arange(bands) + 0.5) / bands
    rows = math.sqrt(2 / bands) * np.cos(angles)
    if mel.dct == "ortho":
        rows[0] /= math.sqrt(2)
    if mel.lifter:
        rows *= 1 + mel.lifter / 2 * np.sin(np.pi * numbers / mel.lifter)[:, None]
    if mel.has_energy:
        rows = np.pad(rows, ((0, 0), (0, 1)))
        rows[0] = np.arange(bands + 1) == bands
    return rows


def arrangement_params(sound: SoundInput) -> Params:
    mel, steps = sound.mel, (1, sound.frames) if sound.is_by_band else (sound.values, 1)
    params: Params = {"mean": float(sound.mean), "gain": 1 / sound.std, "values": sound.values}
    params |= {"frame_step": steps[0], "value_step": steps[1]}
    if mel:
        params |= {"depth": float(mel.top_db), "is_relative": mel.ref == "max"}
        params |= {"normalized_frames": mel.normalize, "levels": float(mel.levels)}
    if mel and mel.coefficients:
        params["transform"] = Table(_cosine_transform(sound.bands, mel))
    return params
