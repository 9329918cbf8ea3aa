"""dlq coefficients"""

import textwrap
from pathlib import Path
from typing import Any

import click
from click.core import ParameterSource

from dlq.cli.common import PATH, Numbers, Outcome, model_options, reporting, say
from dlq.core.errors import DlqError
from dlq.core.image import COLORS, FITS
from dlq.matrix3d import converting
from dlq.matrix3d.coefficients import Coefficients
from dlq.matrix3d.header import layer_symbols
from dlq.pipeline.options import QuantizeOptions

_GRAPH_OPTIONS = ("shape", "outputs", "fuse")


def _summary(made: Coefficients, path: Path) -> Outcome:
    layers = [
        {
            "name": layer.name,
            "symbol": symbol,
            "summary": layer.summary,
            "constants": [f"{symbol}_{role}" for role in layer.constants],
            "exponent": layer.exponent,
        }
        for layer, symbol in zip(made.layers, layer_symbols(made), strict=True)
    ]

    def show() -> None:
        say(f"Wrote {path}")
        for layer in layers:
            exponent = "" if layer["exponent"] is None else f", exponent {layer['exponent']}"
            say(f"  {layer['symbol']}: {layer['summary']}{exponent}")
        if made.snr_db is not None:
            say(f"Simulated: {made.snr_db} dB SNR against float, on samples that set the exponents")
        for note in made.notes:
            say("\n" + textwrap.fill(note, 100, break_on_hyphens=False))

    facts = {"name": made.name, "header": str(path), "snr_db": made.snr_db}
    return Outcome(facts | {"layers": layers, "notes": made.notes}, show)


def _refuse_given(names: list[str], reason: str) -> None:
    context = click.get_current_context()
    for parameter in context.command.params:
        source = context.get_parameter_source(parameter.name or "")
        if parameter.name in names and source is not ParameterSource.DEFAULT:
            raise DlqError(f"{parameter.opts[0]} has no effect {reason}")


@click.command("coefficients")
@click.argument("model", type=PATH)
@click.option("--out", type=PATH, required=True, metavar="DIR", help="The folder to write.")
@click.option("--float", "is_float", is_flag=True, help="Write dl_matrix3d_t, not int16.")
@click.option("--calibrate", type=PATH, metavar="DATA", help="Real samples, as for `dlq quantize`.")
@click.option(
    "--input-range", type=Numbers(2), metavar="LO,HI", help="The range of the input's values."
)
@click.option(
    "--min-snr",
    type=float,
    default=40.0,
    show_default=True,
    metavar="DB",
    help="The least accuracy to accept.",
)
@click.option("--mean", type=Numbers(), metavar="M[,M,M]", help="Subtracted from 0..255 pixels.")
@click.option("--std", type=Numbers(), metavar="S[,S,S]", help="Divides the pixels after that.")
@click.option("--color", type=click.Choice(COLORS), help="The model's channel order.")
@click.option("--fit", type=click.Choice(FITS), help="How a picture meets the input's size.")
@click.option(
    "--epsilon",
    type=float,
    default=converting.KERAS_EPSILON,
    show_default=True,
    help="Of batch normalisation, for Keras weights.",
)
@model_options
@reporting
def command(
    model: Path, out: Path, is_float: bool, epsilon: float, name: str | None, **options: Any
) -> Outcome:
    """Write a header of matrix3d constants, from ONNX or a folder of Keras .npy weights."""
    if model.is_dir():
        _refuse_given(list(options), "on a folder of weights")
        made = converting.from_keras(model, name, is_float, epsilon)
    else:
        _refuse_given(["epsilon"], "on an ONNX model")
        _refuse_given(
            [key for key in options if is_float and key not in _GRAPH_OPTIONS], "with --float"
        )
        made = converting.from_onnx(model, QuantizeOptions(name=name, **options), is_float)
    return _summary(made, converting.save(made, out))
