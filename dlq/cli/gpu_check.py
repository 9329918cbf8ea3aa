"""dlq gpu-check"""

import shlex
from pathlib import Path

import click

from dlq.api.loading import load_generated
from dlq.cli.common import PATH, Outcome, progress, reporting, say, table
from dlq.cli.run import lang_option
from dlq.solver.checks import FormCheck, GpuCheck
from dlq.solver.gpu import FORMS


def _row(check: FormCheck) -> list[object]:
    if check.compiler is None:
        result = "no compiler found"
    elif check.failure:
        result = "FAILED"
    else:
        result = f"ran on the {check.ran_on}" if check.ran_on else "compiled; no device to run it"
    error = "" if check.error is None else f"{check.error:.1e}"
    return [check.language, check.form, check.compiler or "", result, error]


def _show(result: GpuCheck) -> None:
    table(["Language", "Form", "Compiler", "Result", "Against CPU"], map(_row, result.forms), 4)
    for check in result.forms:
        if check.failure:
            say(f"\nFAILED: {check.form} with {check.compiler}: {check.failure}")
    say("\nA device ran the model." if result.device_ran else "\nNo device ran the model.")


def _read_flags(_: click.Context, __: click.Parameter, text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


@click.command("gpu-check")
@click.argument("folder", type=PATH, metavar="DIR")
@click.option(
    "--form",
    "forms",
    type=click.Choice(FORMS["c"]),
    multiple=True,
    help="A form to check. [default: each that has a compiler]",
)
@click.option(
    "--flags", default="", callback=_read_flags, help="More compiler flags, such as -arch=sm_80."
)
@click.option("--require-device", is_flag=True, help="Fail unless a device ran the model.")
@lang_option
@reporting
def command(
    folder: Path, forms: tuple[str, ...], flags: list[str], require_device: bool, lang: str | None
) -> Outcome:
    """Call generated float code in OpenMP, OpenACC, CUDA and HIP loops, and compare the CPU."""
    result = load_generated(folder).gpu_check(forms, flags, lang, require_device, progress)
    return Outcome(result, lambda: _show(result), result.passed)
