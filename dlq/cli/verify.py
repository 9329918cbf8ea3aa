"""dlq verify"""

from pathlib import Path

import click

import dlq
from dlq.cli.common import PATH, Outcome, engine_option, progress, reporting, say, table
from dlq.core.snr import EXACT_DB
from dlq.measure.verifying import Verification


def _decibels(db: float) -> str:
    return "exact" if db >= EXACT_DB else f"{db:.1f} dB"


def show_checks(result: Verification) -> None:
    kind = "synthetic samples" if result.is_synthetic else "samples"
    for against, figures in (
        ("onnxruntime", result.snr_db),
        ("the stored output", result.expected_snr_db),
    ):
        for name, db in figures.items():
            say(f"{name}: {_decibels(db)} against {against}, on {result.samples} {kind}")
    if result.is_synthetic:
        say("Accuracy is judged only on real samples: pass --data.")
    agreement = (
        "in every bit"
        if result.bit_exact
        else "in every int16 layer's bits, and closely in float layers"
    )
    for check in result.engines:
        if check.first_difference is None and check.samples:
            say(
                f"The {check.engine} engine matches python {agreement}, on {check.samples} samples."
            )
    for reason in result.skipped:
        say(f"Skipped {reason}")
    for failure in result.failures:
        say(f"FAILED: {failure}")
    if result.passed:
        say("Passed.")


def _show(result: Verification) -> None:
    table(
        ["Layer", "Kind", "Exponent", "SNR", "Saturated"],
        (
            [
                layer.name,
                layer.kind,
                "float" if layer.exponent is None else layer.exponent,
                _decibels(layer.snr_db),
                layer.saturated,
            ]
            for layer in result.layers
        ),
    )
    say()
    show_checks(result)


@click.command("verify")
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--data", type=PATH, help="Real samples. [default: synthetic ones]")
@click.option("--cases", type=click.IntRange(1), metavar="N", help="How many samples to use.")
@engine_option(None, "The engine to compare with python. [default: each that is installed]")
@reporting
def command(folder: Path, data: Path | None, cases: int | None, on: str | None) -> Outcome:
    """Compare a model with onnxruntime, and its engines layer by layer."""
    result = dlq.load(folder).verify(data, cases, on, progress)
    return Outcome(result, lambda: _show(result), result.passed)
