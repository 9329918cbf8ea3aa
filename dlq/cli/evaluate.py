"""dlq eval"""

import textwrap
from pathlib import Path
from typing import Any

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

import dlq
from dlq.cli.common import PATH, Outcome, load_model, reporting, say, table, table_options
from dlq.cli.detecting import show_precision
from dlq.cli.run import runner_option
from dlq.core.errors import DlqError
from dlq.measure.box_tally import DetectionEvaluation
from dlq.measure.class_tally import ClassEvaluation
from dlq.measure.error_tally import RegressionEvaluation
from dlq.measure.evaluating import Evaluation

_WIDEST_MATRIX = 20


def show_accuracy(result: Evaluation, kind: str = "int16") -> None:
    assert isinstance(result, ClassEvaluation)
    rows = [
        [f"{kind}, on {result.engine}", result.top1, result.top5, result.error_rate],
        ["float, on onnxruntime", result.float_top1, result.float_top5, result.float_error_rate],
    ]
    table(
        ["Model", "Top-1", "Top-5", "Error rate"],
        ([row[0], *(f"{x:.2%}" for x in row[1:])] for row in rows),
        1,
    )
    say(f"They agree on {result.agreement:.2%} of {result.samples:,} samples.")


def _show_classes(result: ClassEvaluation, kind: str) -> None:
    show_accuracy(result, kind)
    say()
    rows = list(zip(result.classes, result.confusion, strict=True))
    if len(rows) <= _WIDEST_MATRIX:
        say("Confusion matrix:")
        table(["true \\ predicted", *result.classes], ([name, *counts] for name, counts in rows), 1)
        return
    mistakes = [
        (name, result.classes[j], count)
        for i, (name, counts) in enumerate(rows)
        for j, count in enumerate(counts)
        if count and i != j
    ]
    say("The most frequent confusions (--json has the whole matrix):")
    table(["True", "Predicted", "Samples"], sorted(mistakes, key=lambda m: -m[2])[:_WIDEST_MATRIX])


def _show_errors(result: RegressionEvaluation, kind: str) -> None:
    rows = [
        [each.name, model, *(f"{error:.5g}" for error in errors)]
        for each in result.outputs[:_WIDEST_MATRIX]
        for model, errors in (
            (f"{kind}, on {result.engine}", (each.mae, each.rmse, each.max_error)),
            ("float, on onnxruntime", (each.float_mae, each.float_rmse, each.float_max_error)),
        )
    ]
    table(["Output", "Model", "MAE", "RMSE", "Largest error"], rows)
    if len(result.outputs) > _WIDEST_MATRIX:
        say("... use --json for all outputs")
    difference = max(each.max_difference for each in result.outputs)
    say(f"They differ by at most {difference:.3g}, over {result.samples:,} samples.")


def _show(result: Evaluation, kind: str) -> None:
    if result.table:
        targets = ", ".join(map(str, result.table.targets)) or "each file's name"
        say(f"Features: {result.table}\nTarget: {targets}\n")
    if isinstance(result, ClassEvaluation):
        _show_classes(result, kind)
        notes, fate = list(result.notes), "count as wrong"
    elif isinstance(result, DetectionEvaluation):
        show_precision(result)
        notes, fate = list(result.notes), "count as having no boxes"
    else:
        _show_errors(result, kind)
        notes, fate = [], "are left out of both models' errors"
    if result.saturated or result.out_of_range:
        notes.append(
            f"{result.saturated:,} samples saturated inside the model (DLQ_ERROR_SATURATED), and "
            f"{result.out_of_range:,} lie outside its input range (DLQ_ERROR_INPUT_RANGE). They "
            f"{fate}. Check the data's scale, or quantize again with --calibrate on data like it."
        )
    for note in notes:
        say("\n" + textwrap.fill(note, 100, break_on_hyphens=False))


@click.command("eval")
@click.argument("folder", type=PATH, metavar="DIR")
@click.argument("dataset", type=PATH)
@click.option("--csv", type=PATH, metavar="FILE.csv", help="Write each sample's result.")
@click.option("--labels", type=PATH, metavar="FILE", help="Class names, one on each line.")
@click.option(
    "--annotations", type=PATH, help="A COCO .json, or a folder of YOLO .txt files, for a detector."
)
@table_options
@runner_option
@reporting
def command(
    folder: Path,
    dataset: Path,
    csv: Path | None,
    labels: Path | None,
    annotations: Path | None,
    on: str | None,
    port: str | None,
    **options: Any,
) -> Outcome:
    """Measure accuracy or error on labelled pictures or sounds, a table, or an .npz file."""
    model = load_model(folder, None, port)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=True) as bar:
        task = bar.add_task("reading", total=None, visible=bar.console.is_terminal)

        def advance(done: int, total: int) -> None:
            bar.update(task, description="evaluating", completed=done, total=total, visible=True)

        if isinstance(model, dlq.Model):
            result = model.evaluate(dataset, on, labels, csv, advance, port, annotations, **options)
        elif annotations:
            raise DlqError(f"--annotations is for a quantized detector, not for {folder}")
        else:
            result = model.evaluate(dataset, on or "host", labels, csv, advance, **options)
    kind = "int16" if isinstance(model, dlq.Model) else "generated"
    return Outcome(result, lambda: _show(result, kind))
