"""dlq eval"""

from pathlib import Path

import click
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

import dlq
from dlq.cli.common import PATH, Outcome, load_model, reporting, say, table
from dlq.cli.run import runner_option
from dlq.measure.evaluating import Evaluation

_WIDEST_MATRIX = 20


def show_accuracy(result: Evaluation, kind: str = "int16") -> None:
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


def _show(result: Evaluation, kind: str) -> None:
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


@click.command("eval")
@click.argument("folder", type=PATH, metavar="DIR")
@click.argument("dataset", type=PATH)
@click.option("--csv", type=PATH, metavar="FILE.csv", help="Write each sample's result.")
@click.option("--labels", type=PATH, metavar="FILE", help="Class names, one on each line.")
@runner_option
@reporting
def command(
    folder: Path,
    dataset: Path,
    csv: Path | None,
    labels: Path | None,
    on: str | None,
    port: str | None,
) -> Outcome:
    """Measure accuracy on a folder per class, a labels CSV, or an .npz with x and y."""
    model = load_model(folder, None, port)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(*columns, console=Console(stderr=True), auto_refresh=True) as bar:
        task = bar.add_task("evaluating", visible=False)

        def advance(done: int, total: int) -> None:
            bar.update(task, completed=done, total=total, visible=True)

        if isinstance(model, dlq.Model):
            result = model.evaluate(dataset, on or "python", labels, csv, advance, port)
        else:
            result = model.evaluate(dataset, on or "host", labels, csv, advance)
    kind = "int16" if isinstance(model, dlq.Model) else "generated"
    return Outcome(result, lambda: _show(result, kind))
