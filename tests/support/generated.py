"""The generated files that the repository holds."""

from pathlib import Path

from dlq.core.resources import PACKAGE
from dlq.demo import quantize_digits
from dlq.ops.registry import IMPORTERS

DIGITS = PACKAGE.parent / "coefficients" / "digits"
OPERATORS = PACKAGE.parent / "docs" / "operators.md"

_INTRODUCTION = """\
# Operators

Generated from the registry by `python -m tools.update_generated`. Any other operator is refused by
name, unless all its inputs are constant. [Models](models.md) lists what is folded at import, and
[Adding an operator](adding-an-operator.md) shows how to extend this.

| Operator | Runs in | Notes |
|---|---|---|
"""


def operators_page() -> str:
    rows = (f"| {name} | {it.runs_in} | {it.notes} |\n" for name, it in sorted(IMPORTERS.items()))
    return _INTRODUCTION + "".join(rows)


def write_digits(folder: Path) -> None:
    quantize_digits().save(folder)
