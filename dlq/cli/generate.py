"""dlq generate"""

from pathlib import Path
from typing import Any

import click

import dlq
from dlq.cli.common import PATH, Outcome, model_options, reporting, say
from dlq.cli.info import describe_ports, show_ports
from dlq.cli.quantize import input_options, wasm_option
from dlq.solver.generating import LANG_CHOICES
from dlq.solver.settings import PRECISIONS, Settings


def _usage(settings: Settings) -> list[str]:
    name, work = settings.name, ", work" * bool(settings.work_size)
    init = [f'status = {name}_init("{name}.weights")'] * settings.has_weight_file
    forms = {
        "c": [f'#include "{name}.h"', *(f"{s};" for s in init), f"{name}_infer(x, y{work});"],
        "fortran": [f"use {name}_model", *init, f"call {name}_infer(x, y{work})"],
    }
    return [
        line
        for language in settings.languages
        for line in (f"\nCall it from {language.title()}:", *(f"  {s}" for s in forms[language]))
    ]


@click.command("generate")
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option("--lang", type=click.Choice(LANG_CHOICES), default="c", show_default=True)
@click.option(
    "--precision", type=click.Choice(list(PRECISIONS)), default="single", show_default=True
)
@click.option(
    "--weight-file",
    is_flag=True,
    help="Load the weights from a file. [default: from a million parameters]",
)
@wasm_option
@input_options
@model_options
@reporting
def command(model: Path, out: Path, **options: Any) -> Outcome:
    """Turn an ONNX model into float C or Fortran for a solver, a GPU or a browser."""
    generated = dlq.generate(model, **options)
    generated.save(out)
    settings = generated.settings
    facts = {
        "name": settings.name,
        "out": str(out),
        "languages": settings.languages,
        "precision": settings.precision,
        "weight_file": f"{settings.name}.weights" if settings.has_weight_file else None,
        "work_size": settings.work_size,
        **describe_ports(generated.graph),
    }

    def show() -> None:
        say(f"Wrote {settings.name} to {out}, in {settings.precision} precision")
        show_ports(facts)
        if settings.work_size:
            say(f"Each concurrent call needs a workspace of {settings.work_size:,} values.")
        say("\n".join(_usage(settings)))

    return Outcome(facts, show)
