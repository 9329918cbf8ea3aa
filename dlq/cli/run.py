"""dlq run"""

import math
import zipfile
from pathlib import Path
from typing import Any

import click
import numpy as np

import dlq
from dlq.api.base import Failure
from dlq.api.listening import Heard, stacked_outputs
from dlq.cli import detecting
from dlq.cli.common import (
    PATH,
    Outcome,
    dimensions,
    engine_option,
    load_model,
    reporting,
    say,
    table_options,
)
from dlq.cli.listening import detection_facts, show_heard
from dlq.core.errors import DlqError
from dlq.core.files import check_destination, replacing
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.table import TableOptions
from dlq.data.sources import Source, open_source
from dlq.measure.classes import find_classifier
from dlq.pipeline.ends import class_names
from dlq.solver.settings import LANGUAGES

_MOST_SHOWN, _MOST_LISTED_VALUES = 10, 1_000_000

lang_option = click.option(
    "--lang", type=click.Choice(LANGUAGES), help="The language to compile, of float code."
)
runner_option = engine_option(
    None, "The engine that runs it. [default: python; host for sound, boxes and float code]"
)


def save_arrays(path: Path, arrays: dict[str, Array]) -> None:
    """As np.savez, whose own parameter names are valid tensor names too."""
    with replacing(path) as staged, zipfile.ZipFile(staged, "w") as archive:
        for name, values in arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, values)


def _top_classes(
    graph: Graph, outputs: dict[str, Array], names: tuple[str, ...]
) -> list[list[dict[str, Any]]]:
    classifier = find_classifier(graph)
    if classifier is None or (classifier.threshold is not None and not names):
        return []
    arrays = list(outputs.values())
    scores = arrays[classifier.output].reshape(len(arrays[0]), -1)
    return [
        [
            {"class": int(c), "label": names[c] if c < len(names) else str(c)}
            | ({"score": float(row[c])} if len(row) == classifier.count else {})
            for c in best
            if not np.isnan(row).all()  # as after an error status
        ]
        for row, best in zip(scores, classifier.rank(arrays), strict=True)
    ]


def _first_values(values: Array) -> str:
    return np.array2string(values[0].ravel(), 1000, 5, threshold=16, edgeitems=4)


def show_outputs(engine: str, outputs: dict[str, Array]) -> None:
    say(f"{len(next(iter(outputs.values())))} sample(s) on the {engine} engine")
    for name, values in outputs.items():
        say(f"{name} ({dimensions(values.shape)}), first sample: {_first_values(values)}")


def _ranked(best: list[dict[str, Any]]) -> str:
    ranked = (c["label"] + (f" ({c['score']:.4g})" if "score" in c else "") for c in best)
    return f"top classes: {', '.join(ranked) or 'none'}"


def _sound_outcome(
    model: dlq.Model, results: list[Heard], on: str, names: tuple[str, ...]
) -> Outcome:
    assert model.sound
    graph, spotting = model.graph, model.sound.spotting

    def describe(sample: dict[str, Array]) -> str:
        top = _top_classes(graph, sample, names)
        means = (f"{name} {_first_values(values)}" for name, values in sample.items())
        return _ranked(top[0]) if top else f"mean outputs: {', '.join(means)}"

    def facts() -> dict[str, Any]:
        return outcome(graph, stacked_outputs(results), on, names).facts() | {
            "files": [heard.file for heard in results],
            "times": [seconds for heard in results for seconds in heard.times],
            "detections": detection_facts(results),
        }

    return Outcome(facts, lambda: show_heard(results, on, spotting, describe))


class _KeptOutputs:
    """A detector's raw outputs, unless they come to more than `most` values."""

    def __init__(self, graph: Graph, most: float) -> None:
        self._names, self._most = [port.name for port in graph.outputs], most
        self._batches: list[list[Array]] = []
        self.count = 0

    def add(self, outputs: list[Array]) -> None:
        self.count += sum(values.size for values in outputs)
        self._batches.append(outputs)
        if self.count > self._most:
            self._batches.clear()

    def joined(self) -> dict[str, Array]:
        return dict(
            zip(self._names, map(np.concatenate, zip(*self._batches, strict=True)), strict=False)
        )


def _box_outcome(found: detecting.Found, kept: _KeptOutputs, source: Source, on: str) -> Outcome:
    def facts() -> dict[str, Any]:
        raw = {"outputs": kept.joined()} if kept.count <= _MOST_LISTED_VALUES else {}
        files = list(map(str, source.pictures))
        return {"engine": on, "files": files, "detections": detecting.box_facts(found), **raw}

    return Outcome(facts, lambda: detecting.show_boxes(found, source, on))


def outcome(graph: Graph, outputs: dict[str, Array], on: str, names: tuple[str, ...]) -> Outcome:
    def show() -> None:
        show_outputs(on, outputs)
        first = {name: values[: _MOST_SHOWN + 1] for name, values in outputs.items()}
        top = _top_classes(graph, first, names)
        for number, best in enumerate(top[:_MOST_SHOWN]):
            say(f"sample {number}, {_ranked(best)}")
        if len(top) > _MOST_SHOWN:
            say("... use --csv, --save or --json for all samples")

    def facts() -> dict[str, Any]:
        return {"engine": on, "outputs": outputs, "top": _top_classes(graph, outputs, names)}

    return Outcome(facts, show)


def _with_failures(result: Outcome, failures: list[Failure]) -> Outcome:
    def show() -> None:
        result.show()
        for failure in failures:
            where = failure.message or f"sample {failure.sample}"
            say(f"error: {failure.status} for {where}", is_progress=True)

    more = {"error": failures[0].message, "failures": failures}
    return Outcome(lambda: result.facts() | more, show, passed=False)


@click.command("run")
@click.argument("folder", type=PATH, metavar="DIR")
@click.argument("data", type=PATH, metavar="INPUT")
@click.option("--save", type=PATH, metavar="FILE.npz", help="Write the outputs, by ONNX name.")
@click.option("--labels", type=PATH, metavar="FILE", help="Class names, one on each line.")
@click.option("--csv", type=PATH, metavar="FILE.csv", help="Write the predictions beside the rows.")
@click.option("--draw", type=PATH, metavar="FILE|DIR", help="Draw a detector's boxes into this.")
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1, min_open=True),
    help="The least score of a box. [default: the model's]",
)
@table_options
@runner_option
@lang_option
@reporting
def command(
    folder: Path,
    data: Path,
    save: Path | None,
    labels: Path | None,
    on: str | None,
    port: str | None,
    lang: str | None,
    csv: Path | None,
    draw: Path | None,
    min_score: float | None,
    **options: Any,
) -> Outcome:
    """Run a model on a picture, a sound, a folder, a table, or an .npy, .npz or .pb file."""
    if save:
        check_destination(save, ".npz", data)
    if csv:
        check_destination(csv, ".csv", data)
    model, source = load_model(folder, lang, port), open_source(data, TableOptions(**options))
    names = class_names(model.graph, labels) if labels else model.labels
    failures: list[Failure] = []
    if isinstance(model, dlq.Model) and model.bundle.ends.head:
        on, places = on or "host", detecting.drawing_places(draw, source) if draw else []
        kept = _KeptOutputs(model.graph, math.inf if save else _MOST_LISTED_VALUES)
        found = model.detect(source, on, port, min_score, labels, kept.add, failures)
        detecting.draw_all(places, found, source)
        if csv:
            detecting.write_boxes(csv, found, source)
        outputs, result = kept.joined(), _box_outcome(found, kept, source, on)
    elif draw or min_score:
        raise DlqError("--draw and --min-score are for a model that was quantized with --detect")
    elif isinstance(model, dlq.Model) and source.sounds:
        results = model.listen(source, on := on or "host", port, labels, csv, failures)
        outputs, result = stacked_outputs(results), _sound_outcome(model, results, on, names)
    else:
        on, where = (on or "python", port) if isinstance(model, dlq.Model) else (on or "host", lang)
        outputs = model.run(source, on, where, csv=csv, labels=labels, failures=failures)
        result = outcome(model.graph, outputs, on, names)
    if save:
        save_arrays(save, outputs)
    return _with_failures(result, failures) if failures else result
