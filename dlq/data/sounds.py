"""Sound files, as mono int16 PCM at any rate."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array

SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".mp3", ".aif", ".aiff")
LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
_MOST_HOURS, _BLOCK_VALUES = 24, 1 << 17
_LOUDEST_FLOAT = 8  # mixing leaves peaks above 1, but not this far


def _blocks(path: Path, rate: int) -> Iterator[Array]:
    import soundfile
    import soxr

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Else soundfile seeks after each read, and an MP3's decoder then starts afresh."""
            return False

    with path.open("rb") as stream, Stream(stream) as file:
        if not LOWEST_RATE <= file.samplerate <= HIGHEST_RATE:
            raise ValueError(
                f"its rate of {file.samplerate:,} Hz is outside {LOWEST_RATE:,} to {HIGHEST_RATE:,}"
            )
        if file.frames > _MOST_HOURS * 3600 * file.samplerate:
            raise ValueError(f"it is longer than the limit of {_MOST_HOURS} hours")
        if not file.frames:
            raise ValueError("it holds no samples")
        resampler = file.samplerate != rate and soxr.ResampleStream(file.samplerate, rate, 1)
        while len(block := file.read(_BLOCK_VALUES // file.channels, "float32", always_2d=True)):
            if not np.abs(block).max() <= _LOUDEST_FLOAT:
                raise ValueError("its floats are NaN, or far outside -1..1; scale them")
            mono = block.mean(1)
            yield resampler.resample_chunk(mono) if resampler else mono
        if resampler:
            yield resampler.resample_chunk(np.zeros(0, np.float32), last=True)


def as_pcm(values: Array) -> Array:
    """From values within -1..1."""
    return np.rint(values * 32768).clip(-32768, 32767).astype(np.int16)


def read_pcm(path: Path, rate: int) -> Iterator[Array]:
    """In pieces, so that memory stays flat. Channels are averaged."""
    try:
        yield from map(as_pcm, _blocks(path, rate))
    except (RuntimeError, ValueError) as error:
        cause = getattr(error, "error_string", error)
        raise DlqError(f"cannot read the sound {path}: {cause}") from None
