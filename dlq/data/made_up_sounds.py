"""Seeded sounds that calibrate a model where recordings are missing."""

import numpy as np

from dlq.core.fixed import Array
from dlq.data.sounds import as_pcm

_SYLLABLES = 40


def _coloured_noise(random: np.random.Generator, count: int, slope: float) -> Array:
    spectrum = np.fft.rfft(random.standard_normal(count))
    noise = np.fft.irfft(spectrum / np.linspace(0.01, 1, len(spectrum)) ** slope, count)
    return noise / noise.std()


def _syllable(random: np.random.Generator, rate: int) -> Array:
    """Harmonics of a gliding pitch under three resonances, or else a hiss."""
    count = int(rate * random.uniform(0.08, 0.35))
    if random.random() < 0.25:
        wave = _coloured_noise(random, count, random.uniform(-1, 0.5))
    else:
        pitch = random.uniform(90, 260)
        phase = 2 * np.pi * np.cumsum(np.linspace(1, random.uniform(0.8, 1.2), count)) / rate
        tones = np.arange(pitch, 0.4 * rate, pitch)[:60]
        resonances = random.uniform((250, 900, 2200), (900, 2200, 3500))
        gains = (1 / (1 + ((tones[:, None] - resonances) / 120) ** 2)) @ (1, 0.5, 0.2)
        wave = gains @ np.sin(np.outer(tones, phase))
    return wave / np.abs(wave).max() * np.hanning(count) ** 0.5


def ordinary_sound(rate: int) -> Array:
    """About 12 seconds of something like speech, near and far, in rooms of differing noise."""
    random, parts = np.random.default_rng(0), []
    for number in range(_SYLLABLES):
        if number % 5 == 0:
            voice, room = 10 ** random.uniform(-1.7, -0.1), 10 ** random.uniform(-4, -2.3)
        wave = np.pad(voice * _syllable(random, rate), (int(rate * random.exponential(0.1)), 0))
        parts.append(wave + room * _coloured_noise(random, len(wave), random.uniform(0, 1)))
    return as_pcm(np.concatenate(parts))


def extreme_sound(rate: int) -> Array:
    """What a microphone may deliver: silence, and then each of the loudest sounds."""
    random, half = np.random.default_rng(1), rate // 2
    time = np.arange(half) / half
    sweep = np.sin(np.pi * half * 0.9 * time**3 / 3)
    loud = [
        np.sign(random.standard_normal(2 * half)),
        np.sign(sweep),
        30 * ordinary_sound(rate)[: 3 * half].astype(float) / 32768,
        np.concatenate([sweep, np.ones(half // 2)]),
    ]
    return as_pcm(np.concatenate([np.zeros(half), *(np.pad(x, (half, 0)) for x in loud)]))
