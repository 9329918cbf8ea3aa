"""Starts the command line. It lies outside the package, whose import takes a second."""

import os
import signal


def _abort(*_: object) -> None:
    os.write(2, b"\nAborted!\n")
    os._exit(1)


def main() -> None:
    # An extension that is being imported would turn KeyboardInterrupt into another error.
    usual = signal.signal(signal.SIGINT, _abort)
    from dlq import cli

    signal.signal(signal.SIGINT, usual)
    cli.main()
