"""Rewrites the generated files that the repository holds. Tests keep them current."""

import json

from tests.support.generated import (
    DIGITS,
    OPERATORS,
    operators_page,
    write_digits,
    write_layout_checksum,
)
from tests.support.schema import SNAPSHOT, current_schema

if __name__ == "__main__":
    write_layout_checksum()
    OPERATORS.write_text(operators_page())
    write_digits(DIGITS)
    SNAPSHOT.write_text(json.dumps(current_schema(), indent=1) + "\n")
