"""Turns sounds into a model's samples. Their frames wait in a temporary file."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import accumulate
from threading import Lock

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array, Interval
from dlq.core.graph import Graph
from dlq.core.sound import MICRO_HIGHEST, SoundInput
from dlq.data.clips import Clip, Clips
from dlq.data.sounds import read_pcm
from dlq.data.sources import Feed, Source
from dlq.engines.sound import frames_of, input_of

_TAIL_SECONDS = 0.5  # a streaming model answers some steps after a word has ended
_BEYOND_EXTREMES = 1.25


class _Padded:
    """One sound's pieces, lengthened to one input, with its margins, and then `tail` zeros."""

    def __init__(self, sound: SoundInput, pieces: Iterable[Array], tail: int) -> None:
        self._sound, self._pieces, self._tail = sound, pieces, tail
        self.length = 0  # known once it has been read

    def _lengthened(self) -> Iterator[Array]:
        for piece in self._pieces:
            self.length += len(piece)
            yield piece
        yield np.zeros(max(self.least_length - self.length, 0), np.int16)

    @property
    def least_length(self) -> int:
        return max(self._sound.end_of(0) - 2 * self._sound.margin, self._sound.margin + 1)

    def __iter__(self) -> Iterator[Array]:
        margin, mel = self._sound.margin, self._sound.mel
        is_reflected = int(bool(mel and mel.center == "reflect"))
        pieces, held = self._lengthened(), np.zeros(0, np.int16)
        while len(held) <= margin:
            held = np.concatenate([held, next(pieces)])
        yield held[margin:0:-1] * is_reflected
        yield held
        for piece in pieces:
            yield piece
            held = np.concatenate([held[-margin - 1 :], piece])
        yield held[::-1][1 : margin + 1] * is_reflected
        yield np.zeros(self._tail, np.int16)


class _Frames:
    def __init__(self, sound: SoundInput, sounds: Iterable[tuple[str, Iterable[Array]]], tail: int):
        self._sound, self._lock = sound, Lock()
        self._file = tempfile.TemporaryFile(prefix="dlq-")  # noqa: SIM115
        weakref.finalize(self, self._file.close)
        clips, sizes = [], []
        for name, pieces in sounds:
            padded = _Padded(sound, pieces, tail)
            sizes.append(sum(self._file.write(f.tobytes()) for f in frames_of(sound, padded)))
            own = max(padded.length, padded.least_length) + 2 * sound.margin
            clips.append(Clip(name, padded.length, self._steps_in(own + tail), self._steps_in(own)))
        self.clips, self._offsets = Clips(sound, clips), list(accumulate(sizes, initial=0))

    def _steps_in(self, length: int) -> int:
        sound = self._sound
        return (length - sound.end_of(0)) // (sound.step * sound.hop_frames) + 1

    def _input(self, sample: int) -> Array:
        sound, (number, step) = self._sound, self.clips.locate(sample)
        with self._lock:
            self._file.seek(self._offsets[number] + step * sound.hop_frames * 4 * sound.bands)
            frames = self._file.read(sound.frames * 4 * sound.bands)
        return input_of(sound, np.frombuffer(frames, np.float32))

    def read(self, at: Sequence[int]) -> Array:
        return np.stack([self._input(sample) for sample in at])


def compute_features(source: Source, graph: Graph, sound: SoundInput | None) -> Source:
    """A source of sounds, with a feed for the model's input."""
    if sound is None:
        raise DlqError(
            f"{source.name} gives sound, but nothing says which features the model was trained on. "
            "Quantize it with --audio, such as --audio micro,step=10; docs/sound.md has the kinds"
        )
    sounds = (
        (source.name, [each])
        if isinstance(each, np.ndarray)
        else (str(each), read_pcm(each, sound.rate))
        for each in source.sounds
    )
    tail = int(_TAIL_SECONDS * sound.rate) if graph.keeps_state and sound.spotting else 0
    frames = _Frames(sound, sounds, tail)
    feeds = {graph.inputs[0].name: Feed(frames.clips.starts[-1], frames.read)}
    return replace(source, feeds=feeds, clips=frames.clips)


def feature_range(sound: SoundInput, extremes: Source) -> Interval:
    """What the input must hold, so that no sound is refused."""
    if not sound.mel:
        ends = np.array([0, MICRO_HIGHEST] if sound.kind == "micro" else [-1, 1])
        low, high = (ends - sound.mean) / sound.std
        return float(low), float(high)
    if sound.mel.levels:
        return 0.0, 1.0
    (feed,) = extremes.feeds.values()
    values = feed.read(range(feed.count))
    largest = max(_BEYOND_EXTREMES * float(np.abs(values).max()), 1e-20)
    return -largest * bool(values.min() < 0), largest
