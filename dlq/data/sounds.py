"""Sound files, as mono int16 PCM at any rate."""

import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array

SUFFIXES = (".wav", ".wave", ".flac", ".ogg", ".mp3", ".aif", ".aiff")
LOWEST_RATE, HIGHEST_RATE = 1_000, 768_000
_MOST_HOURS, _BLOCK_VALUES = 24, 1 << 17
_LOUDEST_FLOAT = 8  # mixing leaves peaks above 1, but not this far
_CHUNK = struct.Struct("<4sI")
_MOST_CHUNKS, _LONGEST_TRAILER = 100, 512


class _Copy(mmap.mmap):
    def seek(self, offset: int, whence: int = 0, /) -> None:  # type: ignore[override,unused-ignore]
        """libsndfile seeks past the end, to the byte that would pad an odd size."""
        super().seek(min((0, self.tell(), len(self))[whence] + offset, len(self)))


def _finished(file: BinaryIO, length: int) -> BinaryIO | mmap.mmap:
    """A recorder that loses power leaves a WAV header that states too few samples, or none.

    Then this gives a private copy of the file, with the sizes filled in.
    """

    def chunk_at(place: int) -> tuple[bytes, int]:
        file.seek(place)
        return _CHUNK.unpack(file.read(_CHUNK.size).ljust(_CHUNK.size, b"\0"))

    at, (name, size) = 12, chunk_at(12)
    for _ in range(_MOST_CHUNKS):
        if name != b"data":
            name, size = chunk_at(at := at + _CHUNK.size + size + size % 2)
    start = at + _CHUNK.size
    rest = length - (end := start + size + size % 2)
    (after, its_size), is_wav = chunk_at(end), chunk_at(0)[0] == b"RIFF" and name == b"data"
    is_chunk = after[:3] == b"ID3" or (re.fullmatch(rb"[\w ]{4}", after) and its_size <= rest)
    file.seek(0)
    if not is_wav or is_chunk or rest <= (_LONGEST_TRAILER if size else 0) or length >= 1 << 32:
        return file
    copy = _Copy(file.fileno(), 0, access=mmap.ACCESS_COPY)
    _CHUNK.pack_into(copy, 0, b"RIFF", length - _CHUNK.size)
    _CHUNK.pack_into(copy, at, name, length - start)
    return copy


def _blocks(path: Path, rate: int) -> Iterator[Array]:
    import soundfile
    import soxr

    class Stream(soundfile.SoundFile):  # type: ignore[misc]
        def seekable(self) -> bool:
            """Else soundfile seeks after each read, and an MP3's decoder then starts afresh."""
            return False

    with path.open("rb") as stream, Stream(_finished(stream, path.stat().st_size)) as file:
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
