"""dlq verify"""

from pathlib import Path
from typing import Any

import click

import dlq
from dlq.cli.accuracy import decibels, describe
from dlq.cli.common import (
    PATH,
    Outcome,
    engine_option,
    load_model,
    progress,
    reporting,
    say,
    table,
    table_options,
)
from dlq.cli.run import lang_option
from dlq.measure.verifying import Verification
from dlq.solver.checks import FloatVerification


def show_checks(result: Verification) -> None:
    kind = "synthetic samples" if result.is_synthetic else "samples"
    as_it_is = result.as_it_is
    if as_it_is:
        say(f"onnxruntime ran {as_it_is.altered}.")
    for name, figures in result.outputs.items():
        say(f"{name}: {describe(figures, f' against onnxruntime, on {figures.samples} {kind}')}")
    for name, db in result.expected_snr_db.items():
        say(f"{name}: {decibels(db)} against the stored output")
    if as_it_is and as_it_is.skipped:
        say(f"Not compared with the file as it is: {as_it_is.skipped}")
    elif as_it_is:
        own = (
            ""
            if as_it_is.is_judged or as_it_is.first_departure
            else ", whose own rounding sets this figure"
        )
        for name, db in as_it_is.snr_db.items():
            say(f"{name}: {decibels(db)} against the file as it is, in {as_it_is.runtime}{own}")
    if result.slower_samples:
        say(
            f"{result.slower_samples:,} of {result.samples:,} samples leave the calibrated ranges. "
            f"They take up to {result.most_passes} slower passes; calibrate on data like them."
        )
    if result.saturated_samples:
        say(
            f"{result.saturated_samples:,} of {result.samples:,} {kind} end in "
            "DLQ_ERROR_SATURATED, and are left out of these figures."
        )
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
                f"The {check.engine} engine matches python {agreement}, on {check.samples} "
                "samples, on one core and on two."
            )
    for reason in result.skipped:
        say(f"Skipped {reason}")
    _show_verdict(result)


def _show_verdict(result: Verification | FloatVerification) -> None:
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
                decibels(layer.snr_db),
                layer.saturated,
            ]
            for layer in result.layers
        ),
    )
    say()
    show_checks(result)


def _show_float(result: FloatVerification) -> None:
    table(
        ["Language", "Output", "Against", "Error", "Limit"],
        (
            [c.language, c.output, c.against, f"{c.error:.1e}", f"{c.tolerance:.0e}"]
            for c in result.checks
        ),
        3,
    )
    kind = "synthetic samples" if result.is_synthetic else "samples"
    say(f"\nAn error is a share of the output's largest value, over {result.samples} {kind}.")
    _show_verdict(result)


@click.command("verify")
@click.argument("folder", type=PATH, metavar="DIR")
@click.option("--data", type=PATH, help="Real samples. [default: synthetic ones]")
@click.option("--cases", type=click.IntRange(1), metavar="N", help="How many samples to use.")
@table_options
@engine_option(None, "The engine to compare with python. [default: host and emulator]")
@lang_option
@reporting
def command(
    folder: Path,
    data: Path | None,
    cases: int | None,
    on: str | None,
    port: str | None,
    lang: str | None,
    **options: Any,
) -> Outcome:
    """Compare a model with onnxruntime or LiteRT, and its engines layer by layer."""
    model = load_model(folder, lang, port)
    if isinstance(model, dlq.GeneratedModel):
        floats = model.verify(data, cases, on, progress, lang, **options)
        return Outcome(floats, lambda: _show_float(floats), floats.passed)
    result = model.verify(data, cases, on, progress, port, **options)
    return Outcome(result, lambda: _show(result), result.passed)
