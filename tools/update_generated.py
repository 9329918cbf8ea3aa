"""Rewrites the generated files that the repository holds. Tests keep them current."""

from tests.support.generated import DIGITS, OPERATORS, operators_page, write_digits

if __name__ == "__main__":
    OPERATORS.write_text(operators_page())
    write_digits(DIGITS)
