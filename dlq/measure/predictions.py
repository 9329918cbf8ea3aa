"""A model's outputs as the columns of a table."""

from collections.abc import Iterator, Sequence

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.data.results import Cell
from dlq.measure.classes import find_classifier
from dlq.measure.error_tally import value_names


def prediction_rows(
    graph: Graph, outputs: list[Array], class_names: Sequence[str]
) -> tuple[list[str], Iterator[list[Cell]]]:
    """Headings, and a row for each sample. It begins with the class if the model surely has any."""
    classifier = find_classifier(graph)
    if classifier and not (class_names or classifier.gives_probabilities or classifier.is_index):
        classifier = None
    best: list[int] = classifier.rank(outputs)[:, 0].tolist() if classifier else []

    def rows() -> Iterator[list[Cell]]:
        for sample, values in enumerate(zip(*outputs, strict=True)):
            row: list[Cell] = [value for each in values for value in each.ravel().tolist()]
            if classifier:
                number = best[sample]
                name = class_names[number] if number < len(class_names) else number
                row.insert(0, "" if np.isnan(values[0]).all() else name)
            yield row

    headings = [f"predicted {name}" for name in value_names(graph.outputs)]
    return ["predicted"] * bool(classifier) + headings, rows()
