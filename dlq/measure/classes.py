"""Reads a model's output as a ranking of classes."""

from dataclasses import dataclass, replace

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.quantizer.readings import judged_tensors

TOP = 5


@dataclass(frozen=True)
class Classifier:
    output: int
    count: int
    is_index: bool = False  # the output is the class itself
    threshold: float | None = None  # one score decides between two classes
    is_probability: bool = False

    @property
    def gives_probabilities(self) -> bool:
        """Of several classes. One value within -1..1 may as well be a regression's."""
        return self.is_probability and self.threshold is None

    def rank(self, outputs: list[Array]) -> Array:
        """The best classes of each sample, best first."""
        values = outputs[self.output].reshape(len(outputs[self.output]), -1)
        if self.is_index:
            return np.nan_to_num(values).astype(int)
        if self.threshold is not None:
            return np.where(values > self.threshold, [1, 0], [0, 1])
        return np.argsort(-values, axis=1, kind="stable")[:, :TOP]


def find_classifier(graph: Graph) -> Classifier | None:
    """The output that is one vector. Of several, a probability is the likeliest."""
    judged, found = judged_tensors(graph), []
    for number, port in enumerate(graph.outputs):
        if port.size != max(port.shape, default=1):
            continue
        is_probability = graph.producers[graph.producers[port.tensor].inputs[0]].op.bound <= 1
        if port.is_integer and port.size == 1:
            classifier = Classifier(number, graph.tensors[judged[port.name]].size, is_index=True)
        elif port.size == 1:
            classifier = Classifier(number, 2, threshold=0.5 * is_probability)
        else:
            classifier = Classifier(number, port.size)
        found.append(
            (not is_probability, number, replace(classifier, is_probability=is_probability))
        )
    return min(found)[2] if found else None
