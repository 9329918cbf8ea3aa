"""What a model makes of whole sounds: detections, and one verdict for each file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.samples import Samples
from dlq.core.sound import SoundInput, Spotting
from dlq.data.cells import plain
from dlq.data.clips import Clip, Clips
from dlq.data.sources import Targets
from dlq.engines.sound import spot


@dataclass(frozen=True)
class SoundDetection:
    seconds: float  # from the start of the file to the end of the step that detected it
    number: int  # of the class
    label: str
    score: float


def clip_samples(clips: Clips, samples: Samples) -> Iterator[tuple[Clip, Samples]]:
    for clip, start in zip(clips.each, clips.starts, strict=False):
        yield clip, Samples(samples.read, range(start, start + clip.steps), samples.starts)


def detections_in(
    clips: Clips, clip: Clip, outputs: Sequence[Array], labels: Sequence[str]
) -> list[SoundDetection]:
    if not (spotting := clips.sound.spotting):
        return []
    detected, scores = spot(clips.sound, outputs[spotting.output])
    names = spotting.names(labels)
    return [
        SoundDetection(clips.seconds(clip, step), number, names[number], float(scores[step]))
        for step, number in enumerate(detected.tolist())
        if number >= 0
    ]


def summed_up(sound: SoundInput, outputs: Sequence[Array]) -> list[Array]:
    """One file's outputs as one sample: their mean over time.

    A short word would drown in that, so scores are taken at their best smoothed step where that
    is a detection, or where there is only one score.
    """
    means = [values.mean(0, keepdims=True) for values in outputs]
    if spotting := sound.spotting:
        scores = outputs[spotting.output]
        first = min(spotting.least_steps, len(scores)) - 1
        best = spot(sound, scores)[1]
        step = first + int(best[first:].argmax())
        if spotting.classes == 1 or best[step] > spotting.threshold:
            recent = scores[max(step + 1 - spotting.smoothing, 0) : step + 1]
            means[spotting.output] = np.mean(recent, 0, keepdims=True)
    return means


def word_or_other(
    targets: Targets, spotting: Spotting, names: Sequence[str]
) -> tuple[Targets, Sequence[str]]:
    """For a model with one score, the folder named after its word stands against all others."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, plain(text)))

    word = names[-1] if names else spotting.word
    is_word = np.array([letters(folder) == letters(word) for folder in targets.words], int)
    if not is_word.any():
        if not names and len(targets.words) != 2:
            raise DlqError(
                f"the model has one score, but no folder is named {word or 'after its word'}. "
                "Rename one, or sort the sounds into the folders 0 and 1"
            )
        return targets, names
    other = names[0] if names else f"not {word}"
    codes = is_word[targets.open()]
    return Targets(lambda: codes, (other, word)), (other, word)
