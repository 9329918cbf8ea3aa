"""How sound becomes a model's input. The component's audio/ folder computes it."""

from collections.abc import Sequence
from dataclasses import dataclass

from dlq.core.stored import stored

KINDS = ("micro", "logmel", "mfcc", "spectrogram", "pcm")
MICRO_FFT, MICRO_MOST_BANDS = 512, 80  # as in dlq_audio.h
MOST_FRAMES_TO_NORMALIZE = 256  # likewise
MICRO_HIGHEST = 28.0  # no `micro` feature reaches it


@stored("MelScale")
@dataclass(frozen=True)
class MelScale:
    """What the kinds in float need beyond the framing. docs/sound.md explains the fields."""

    fft: int
    taper: str
    is_taper_centred: bool  # within the FFT's length, to which a frame then grows
    center: str
    mel: str
    norm: str
    power: int
    scale: float
    log: str
    floor: float
    offset: float
    top_db: float
    ref: str
    coefficients: int  # 0 for logmel
    dct: str
    preemphasis: float = 0.0
    is_taper_symmetric: bool = False
    is_power_by_fft: bool = False  # the power is divided by the FFT's length
    lifter: float = 0.0
    has_energy: bool = False  # a last band spans all bins, and becomes the first coefficient
    normalize: int = 0
    levels: int = 0


@stored("Spotting")
@dataclass(frozen=True)
class Spotting:
    """As dlq_spotting."""

    output: int
    classes: int
    smoothing: int
    least_steps: int
    hold_steps: int
    threshold: float
    ignored: tuple[int, ...]
    word: str = ""  # what a model with one score detects

    def names(self, labels: Sequence[str]) -> list[str]:
        """For each class."""
        if self.classes == 1:
            return [labels[-1] if labels else self.word or "0"]
        return list(labels if len(labels) == self.classes else map(str, range(self.classes)))


@stored("SoundInput")
@dataclass(frozen=True)
class SoundInput:
    kind: str
    rate: int
    window: int  # samples
    step: int
    bands: int
    low: float  # Hz
    high: float
    frames: int  # in one input
    hop_frames: int  # from one input to the next
    is_by_band: bool  # the input holds all of one band's values, then the next one's
    mean: float = 0.0
    std: float = 1.0
    mel: MelScale | None = None
    spotting: Spotting | None = None

    @property
    def span(self) -> int:
        """The samples that one frame covers."""
        return self.mel.fft if self.mel and self.mel.is_taper_centred else self.window

    @property
    def values(self) -> int:
        """In the model's input, for each frame."""
        return (self.mel and self.mel.coefficients) or self.bands

    @property
    def is_arranged(self) -> bool:
        """Whether the input is more than its frames, one after the other."""
        mel = self.mel
        needs_all = mel and (mel.coefficients or mel.top_db or mel.ref == "max")
        needs_all = needs_all or (mel and (mel.normalize or mel.levels))
        return bool(needs_all or self.is_by_band or (self.mean, self.std) != (0, 1))

    @property
    def margin(self) -> int:
        """The samples that are added at each end of a file."""
        return self.span // 2 if self.mel and self.mel.center != "no" else 0

    def end_of(self, step: int) -> int:
        """The samples that have been heard when that step runs, counting from step 0."""
        return self.span + (self.frames - 1 + step * self.hop_frames) * self.step

    def milliseconds(self, samples: int) -> str:
        return f"{1000 * samples / self.rate:.4g} ms"

    def __str__(self) -> str:
        return (
            f"{self.kind} at {self.rate:,} Hz: {self.frames} frame{'s' * (self.frames > 1)} of "
            f"{self.values} values, {self.milliseconds(self.window)} long and "
            f"{self.milliseconds(self.step)} apart. It runs every "
            f"{self.milliseconds(self.step * self.hop_frames)}"
        )
