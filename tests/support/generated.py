"""The generated files that the repository holds."""

import re
from pathlib import Path

from dlq.core import component
from dlq.core.resources import COMPONENT, PACKAGE
from dlq.demo import quantize_digits
from dlq.folder import quantized
from dlq.ops.registry import IMPORTERS

DIGITS = PACKAGE.parent / "coefficients" / "digits"
OPERATORS = PACKAGE.parent / "docs" / "operators.md"

_INTRODUCTION = """\
# Operators

Any other operator is refused by name, unless all its inputs are constant.
[Models](models.md) lists what is folded at import.
`python -m tools.update_generated` writes this page.

| Operator | Runs in | Notes |
|---|---|---|
"""


def operators_page() -> str:
    alike = {}
    for name, importer in sorted(IMPORTERS.items()):
        alike.setdefault((importer.runs_in, importer.notes), []).append(name)
    rows = (
        f"| {', '.join(names)} | {kind} | {notes} |\n" for (kind, notes), names in alike.items()
    )
    return _INTRODUCTION + "".join(rows)


def write_digits(folder: Path) -> None:
    """Without a copy of the component, which lies beside it."""
    quantized.save(quantize_digits().bundle, folder, has_component=False)


def write_layout_checksum() -> None:
    header = COMPONENT / "include" / "dlq_file.h"
    line = f"#define DLQ_LAYOUT {component.layout_checksum():#010x}"
    header.write_text(re.sub(r"#define DLQ_LAYOUT \w+", line, header.read_text()))
    component.constants()["DLQ_LAYOUT"] = component.layout_checksum()
