"""Where each sample of some sound files lies."""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

from dlq.core.sound import SoundInput


@dataclass(frozen=True)
class Clip:
    name: str
    length: int  # in samples of PCM
    steps: int
    own_steps: int  # without those of the silence that follows it


@dataclass(frozen=True)
class Clips:
    sound: SoundInput
    each: Sequence[Clip]

    @cached_property
    def starts(self) -> list[int]:
        """Each clip's first sample, and then the number of all."""
        return list(accumulate((clip.steps for clip in self.each), initial=0))

    def locate(self, sample: int) -> tuple[int, int]:
        """The number of its clip, and its step there."""
        number = bisect_right(self.starts, sample) - 1
        return number, sample - self.starts[number]

    def seconds(self, clip: Clip, step: int) -> float:
        """When that step's input ends."""
        return min(self.sound.end_of(step) - self.sound.margin, clip.length) / self.sound.rate

    def place_of(self, sample: int) -> str:
        number, step = self.locate(sample)
        return f"{self.each[number].name} at {self.seconds(self.each[number], step):.2f} s"
