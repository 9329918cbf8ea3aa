"""Measures a pixel scaling and class names on labelled data. No other check can see wrong ones."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.image import ImageInput
from dlq.core.samples import Samples
from dlq.core.scaling import Scaling, usual_scalings
from dlq.data.datasets import bind
from dlq.data.sources import Source
from dlq.measure.class_tally import ClassTally, holds_classes
from dlq.measure.classes import Classifier, find_classifier
from dlq.pipeline.inputs import Inputs

_MOST_SAMPLES = 128
# As shares of the way from chance to no error.
_NEAR_CHANCE, _FAR_BETTER = 0.25, 0.3


def _true_classes(
    source: Source, count: int, at: Sequence[int], classifier: Classifier, names: Sequence[str]
) -> Array | None:
    """None unless the labels are this model's classes. Calibration itself needs no labels."""
    if source.labels is None:
        return None
    try:
        targets = source.labels.for_samples(count)
        if not holds_classes(targets, classifier, names):
            return None
        return ClassTally(targets, classifier, names).true_classes(at)
    except (DlqError, ValueError):
        return None


def _with_scaling(image: ImageInput, scaling: Scaling) -> ImageInput:
    mean, std = (tuple(np.resize(each, image.channels)) for each in (scaling.mean, scaling.std))
    return replace(image, mean=mean, std=std)


def _best_classes(graph: Graph, classifier: Classifier, samples: Samples) -> Array:
    batches = samples.batches(interpreter.batch_size(graph))
    return np.concatenate([classifier.rank(interpreter.run(graph, x))[:, 0] for x in batches])


def names_of_folders(
    inputs: Inputs, source: Source | None
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """Class names from labelled pictures, in the order that trainers give folders, and a note."""
    graph, classifier = inputs.graph, find_classifier(inputs.graph)
    if not (source and source.pictures and source.labels and classifier) or graph.keeps_state:
        return (), ()
    targets = source.labels.for_samples(len(inputs.samples))
    names, samples = targets.words, inputs.samples.spread(_MOST_SAMPLES)
    if len(names) != classifier.count or targets.has_numeric_words:
        return (), ()
    counts = np.zeros((len(names), len(names)))  # [true class][predicted class]
    truth = targets.read(samples.indices)[:, 0].astype(int)
    np.add.at(counts, (truth, _best_classes(graph, classifier, samples)), 1)
    luck = math.sqrt(len(names) / len(truth))
    if (counts.max(0).sum() - counts.trace()) / len(truth) > max(_FAR_BETTER, luck):
        return (), (
            "The model's classes are not the folders in sorted order, so they have no names. "
            "Give --labels FILE, in the order of training.",
        )
    return names, (
        "The classes are named after the calibration data's labels, in sorted order. For another "
        "order, give --labels FILE.",
    )


def check_scaling(inputs: Inputs, source: Source | None, names: Sequence[str]) -> tuple[str, ...]:
    """Refuses a scaling that plainly is not the model's. Returns what the user should know."""
    graph: Graph = inputs.graph
    classifier, at = find_classifier(graph), inputs.samples.spread(_MOST_SAMPLES).indices
    if not (source and classifier and inputs.image) or graph.keeps_state:
        return ()
    if (truth := _true_classes(source, len(inputs.samples), at, classifier, names)) is None:
        return ()

    def accuracy(image: ImageInput) -> float:
        samples = replace(bind(source, graph.inputs, image), indices=at)
        return float(np.mean(_best_classes(graph, classifier, samples) == truth))

    own, chance = accuracy(inputs.image), np.bincount(truth).max() / len(truth)
    measured = f"The float model gets {own:.0%} of {len(truth)} labelled calibration samples right"
    if source.has_pixels and own <= chance + _NEAR_CHANCE * (1 - chance):
        usual = usual_scalings(inputs.image.channels)
        others = {each: accuracy(_with_scaling(inputs.image, each)) for each in usual}
        best = max(others, key=lambda each: others[each])
        luck = 1 / math.sqrt(len(truth))  # two standard deviations, at most
        if others[best] > max(own, chance) + max(_FAR_BETTER * (1 - chance), luck):
            raise DlqError(
                f"{measured} with {Scaling(inputs.image.mean, inputs.image.std)}, which is near "
                f"chance. With {best} it gets {others[best]:.0%}. Give the scaling that the model "
                "was trained with. Nothing was written"
            )
    return (f"{measured}.",)
