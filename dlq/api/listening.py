"""Runs a model over sounds."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlq.api.base import Failures, SampleError, run_samples
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.data.results import results_table
from dlq.data.sources import Source
from dlq.engines.engine import Runner
from dlq.measure.listening import SoundDetection, clip_samples, detections_in, summed_up
from dlq.measure.predictions import prediction_rows


@dataclass(frozen=True)
class Heard:
    """One file's result. Outputs go by name."""

    file: str
    seconds: float
    detections: list[SoundDetection]
    times: list[float]  # when each step ends
    outputs: dict[str, Array]  # with the steps stacked
    summary: dict[str, Array]  # one sample that stands for the whole file


def listen(
    graph: Graph,
    runner: Runner,
    source: Source,
    samples: Samples,
    labels: Sequence[str],
    failures: Failures,
) -> list[Heard]:
    """With `failures`, a file in which a step fails is left out, unless every one is."""
    clips, names, results = source.clips, [port.name for port in graph.outputs], []
    assert clips
    for clip, steps in clip_samples(clips, samples):
        try:
            outputs = run_samples(graph, runner, source, steps)
        except SampleError as error:
            if failures is None or len(failures) + 1 == len(clips.each):
                raise
            failures.append(error.failure)
            continue
        results.append(
            Heard(
                clip.name,
                clip.length / clips.sound.rate,
                detections_in(clips, clip, outputs, labels),
                [clips.seconds(clip, step) for step in range(clip.own_steps)],
                {name: y[: clip.own_steps] for name, y in zip(names, outputs, strict=True)},
                dict(zip(names, summed_up(clips.sound, outputs), strict=True)),
            )
        )
    return results


def stacked_outputs(results: Sequence[Heard]) -> dict[str, Array]:
    return {name: np.concatenate([r.outputs[name] for r in results]) for name in results[0].outputs}


def write_steps(path: Path, graph: Graph, results: Sequence[Heard], labels: Sequence[str]) -> None:
    headings, rows = prediction_rows(graph, list(stacked_outputs(results).values()), labels)
    places = ((heard.file, seconds) for heard in results for seconds in heard.times)
    with results_table(path) as write:
        write([["file", "seconds", *headings]])
        write([*place, *row] for place, row in zip(places, rows, strict=True))
