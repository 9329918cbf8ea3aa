"""Runs labelled data through a model and its float original, and tallies both."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np

from dlq.core import interpreter
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.core.status import Status
from dlq.data.clips import Clips
from dlq.data.results import results_table
from dlq.data.sources import Source
from dlq.engines.engine import Attempt, Runner
from dlq.measure.box_tally import DetectionEvaluation
from dlq.measure.class_tally import ClassEvaluation, ClassTally, holds_classes
from dlq.measure.classes import find_classifier
from dlq.measure.error_tally import ErrorTally, RegressionEvaluation
from dlq.measure.listening import clip_samples, summed_up, word_or_other
from dlq.measure.oracle import Oracle
from dlq.measure.stepping import chunks_for
from dlq.measure.tally import Counts, Tally

Item = TypeVar("Item")
Result = TypeVar("Result")
Evaluation = ClassEvaluation | RegressionEvaluation | DetectionEvaluation
Batch = tuple[Sequence[int], Attempt, list[Array]]  # samples, our results, and the float model's

_LARGEST_BATCH = 64
# Small models run in large batches on this machine, or Python's own work would be most of it.
_QUICK_ENGINES, _QUICK_BATCH_ELEMENTS, _LARGEST_QUICK_BATCH = ("python", "host"), 1 << 18, 4096
_COUNTED = (Status.OK, Status.ERROR_SATURATED, Status.ERROR_INPUT_RANGE)


class Evaluated(Protocol):
    """What evaluation needs of a model, int16 or float."""

    @property
    def graph(self) -> Graph: ...
    @property
    def onnx(self) -> bytes: ...


def quick_batch_size(graph: Graph, runner: Runner) -> int:
    """For a model so small that threads would only contend. Otherwise 0."""
    size = _QUICK_BATCH_ELEMENTS // sum(tensor.size for tensor in graph.tensors.values())
    is_quick = runner.name in _QUICK_ENGINES and size > 256
    return min(size, _LARGEST_QUICK_BATCH) if is_quick else 0


def _in_parallel(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """Results in order. Few are in flight, so memory stays flat."""
    cores = os.cpu_count() or 1
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(cores) as pool:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > 2 * cores:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _tally(graph: Graph, source: Source, count: int, names: Sequence[str]) -> Tally[Evaluation]:
    if source.labels is None:
        raise DlqError(
            f"{source.name} has no labels. Give a folder for each class with no files beside "
            "them, a CSV of files and labels, a table of readings, or an .npz with x and y"
        )
    found = source.labels.open()
    if found.shape[:1] != (count,) and found.size != count and count != 1:
        raise DlqError(f"{source.name} has {count} samples but {len(np.atleast_1d(found))} labels")
    targets, classifier = source.labels.for_samples(count), find_classifier(graph)
    spotting = source.clips and source.clips.sound.spotting
    if classifier and spotting and spotting.classes == 1:
        classifier = replace(classifier, threshold=spotting.threshold)
        targets, names = word_or_other(targets, spotting, names)
    if classifier and holds_classes(targets, classifier, names):
        return ClassTally(targets, classifier, names)
    return ErrorTally(targets, graph.outputs, source.name)


def _whole_clips(
    clips: Clips, samples: Samples, work: Callable[[Samples], Iterator[Batch]]
) -> Iterator[Batch]:
    """Each file counts as one sample, whose status is the first error among its steps."""
    for number, (_, steps) in enumerate(clip_samples(clips, samples)):
        _, attempts, floats = zip(*work(steps), strict=True)
        ours, theirs = (
            summed_up(clips.sound, list(map(np.concatenate, zip(*batches, strict=True))))
            for batches in ([attempt.outputs for attempt in attempts], floats)
        )
        statuses = np.concatenate([attempt.statuses for attempt in attempts])
        yield [number], Attempt(ours, statuses[[np.argmax(statuses != Status.OK)]]), theirs


def evaluate(
    model: Evaluated,
    runner: Runner,
    source: Source,
    samples: Samples,
    names: Sequence[str],
    results_path: Path | None,
    advance: Callable[[int, int], None],
    tally: Tally[Evaluation] | None = None,
) -> Evaluation:
    """Without a `tally`, the source's labels choose one."""
    graph = model.graph
    count = len(source.clips.each) if source.clips else len(samples)
    tally, oracle = tally or _tally(graph, source, count, names), Oracle(model.onnx, graph)

    def work(at: Sequence[int]) -> Batch:
        batch = samples.read(at)
        return at, runner.attempt(batch), oracle.run(batch)

    def in_order(some: Samples) -> Iterator[Batch]:
        return map(
            work, chunks_for(graph, some, runner, oracle, size=quick_batch_size(graph, runner))
        )

    results: Iterator[Batch]
    if source.clips:
        results = _whole_clips(source.clips, samples, in_order)
    elif graph.keeps_state or quick_batch_size(graph, runner):
        results = in_order(samples)
    else:
        size = min(interpreter.batch_size(graph), _LARGEST_BATCH)
        results = _in_parallel(work, samples.chunks(size))

    def name_of(index: int) -> str | int:
        return source.clips.each[index].name if source.clips else source.name_of(index)

    statuses = np.zeros(len(Status), int)
    with results_table(results_path) if results_path else nullcontext() as write:
        if write:
            write([["sample", *tally.headings, "status"]])
        for at, attempt, floats in results:
            for status in set(attempt.statuses.tolist()) - set(_COUNTED):
                raise DlqError(f"the {runner.name} engine returned DLQ_{Status(status).name}")
            statuses += np.bincount(attempt.statuses, minlength=len(Status))
            rows = tally.add(at, attempt.outputs, floats, attempt.statuses == Status.OK)
            if write:
                write(
                    [name_of(index), *row, f"DLQ_{Status(status).name}"]
                    for index, row, status in zip(at, rows, attempt.statuses, strict=True)
                )
            advance(at[-1] + 1, count)

    saturated, out_of_range = statuses[[Status.ERROR_SATURATED, Status.ERROR_INPUT_RANGE]].tolist()
    read = source.recordings.layout if source.recordings else None
    return tally.result(Counts(runner.name, count, saturated, out_of_range, read))
