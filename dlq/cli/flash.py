"""dlq flash"""

from pathlib import Path

import click

import dlq
from dlq.chips.boards import BOARDS
from dlq.cli.common import PATH, Outcome, port_option, progress, reporting, say
from dlq.core.errors import DlqError
from dlq.engines.flashing import FRAMEWORKS


@click.command("flash")
@click.argument("folder", type=PATH, metavar="DIR")
@port_option
@click.option(
    "--board", type=click.Choice(list(BOARDS)), help="[default: the one it was quantized for]"
)
@click.option("--framework", type=click.Choice(FRAMEWORKS), default="espidf", show_default=True)
@click.option("--build-only", is_flag=True, help="Build the firmware, and touch no board.")
@click.option(
    "--model-only", is_flag=True, help="Replace only the model, on a board that has the runner."
)
@reporting
def command(
    folder: Path,
    port: str | None,
    board: str | None,
    framework: str,
    build_only: bool,
    model_only: bool,
) -> Outcome:
    """Put a model on a board with PlatformIO, replacing the board's firmware."""
    model = dlq.load(folder)
    if not isinstance(model, dlq.Model):
        raise DlqError(f"{folder} holds float code; boards take what `dlq quantize` writes")
    result = model.flash(port, board, framework, build_only, progress, model_only)

    def show() -> None:
        if result.project:
            say(f"Built {result.environment} in {result.project}")
        if result.port:
            say(f"{model.bundle.name} is on {result.port}, and its self-test passed there.")
            if result.kernels:
                say(f"It runs on the {result.kernels} kernels.")
            say("Next: `dlq run`, `verify`, `eval` or `profile`, with `--on board`.")

    return Outcome(result, show)
