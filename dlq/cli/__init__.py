"""The command line: arguments and printing."""

import importlib
import pkgutil
import sys

import click

from dlq.cli import guide


@click.group(invoke_without_command=True, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="dlq")
@click.pass_context
def main(context: click.Context) -> None:
    """Runs ONNX and TFLite models on the ESP32. Try `dlq demo`."""
    if context.invoked_subcommand:
        return
    if sys.stdin.isatty() and sys.stdout.isatty():
        context.invoke(guide.command)
    else:
        click.echo(context.get_help(), err=True)
        context.exit(2)


# Every other module here that has a `command` adds it.
for found in pkgutil.iter_modules(__path__):
    module = importlib.import_module(f"{__name__}.{found.name}")
    if module is not guide and hasattr(module, "command"):
        main.add_command(module.command)
