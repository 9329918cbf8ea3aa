"""Runs a detector over pictures."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from dlq.api.base import Failures, PathLike, run_samples
from dlq.core import interpreter
from dlq.core.bundle import Bundle
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.head import Box, Head
from dlq.core.image import Placement
from dlq.core.samples import Samples
from dlq.data.annotations import read_annotations
from dlq.data.datasets import picture_sizes
from dlq.data.sources import Data, Source
from dlq.engines.decoding import Decoder
from dlq.engines.engine import Runner
from dlq.measure.box_tally import BoxTally
from dlq.pipeline.detecting import class_labels
from dlq.pipeline.ends import class_names

Labels = PathLike | Sequence[str] | None


def _head_and_names(bundle: Bundle, labels: Labels) -> tuple[Head, tuple[str, ...]]:
    if bundle.ends.head is None:
        raise DlqError(f"{bundle.name} gives no boxes: quantize it with --detect KIND")
    if labels is None:
        return bundle.ends.head, bundle.ends.labels
    return bundle.ends.head, class_labels(
        bundle.ends.head, class_names(bundle.graph, labels), are_given=True
    )


def _placements(bundle: Bundle, source: Source, count: int) -> list[Placement]:
    assert bundle.ends.image
    sizes = picture_sizes(source, bundle.graph.inputs, bundle.ends.image, count)
    return [bundle.ends.image.place(*size) for size in sizes]


def detect(
    bundle: Bundle,
    runner: Runner,
    source: Source,
    samples: Samples,
    min_score: float | None,
    labels: Labels,
    on_outputs: Callable[[list[Array]], None],
    failures: Failures,
) -> Iterator[list[Box]]:
    """A batch at a time, since a detector's outputs are large."""
    (head, names), graph = _head_and_names(bundle, labels), bundle.graph
    if not 0 < (least := head.min_score if min_score is None else min_score) <= 1:
        raise DlqError("the least score must be above 0, and at most 1")
    decoder, placements = Decoder(head, graph, names), _placements(bundle, source, len(samples))
    for at in samples.chunks(interpreter.batch_size(graph)):
        outputs = run_samples(graph, runner, source, Samples(samples.read, at), failures)
        on_outputs(outputs)
        failed = {failure.sample for failure in failures or ()}
        for index, *own in zip(at, *outputs, strict=True):
            yield [] if index in failed else decoder.boxes(own, placements[index], least)


def annotated(
    bundle: Bundle, data: Data, annotations: PathLike | None, labels: Labels
) -> tuple[Source, BoxTally]:
    head, names = _head_and_names(bundle, labels)
    if not isinstance(data, str | os.PathLike):
        raise DlqError("a detector is judged on a folder of pictures, a COCO .json or a data.yaml")
    given = None if annotations is None else Path(annotations)
    truths, notes = read_annotations(
        Path(data), given, names, head.class_count, head.point_count > 0
    )
    source = Source(str(data), [truth.picture for truth in truths])
    placements = _placements(bundle, source, len(truths))
    return source, BoxTally(head, Decoder(head, bundle.graph, names), truths, placements, notes)
