"""Prints what each int16 operator costs for each value that it writes."""

from tests.support.operator_speed import ELEMENTWISE, LARGE, OTHERS, SMALL, cycles_for_a_value
from tests.support.speed import ESP32, RISC_V, S3
from tools.printing import print_table


def main() -> None:
    operators = ELEMENTWISE | OTHERS
    cases = [(board, shape) for board in (ESP32, S3, RISC_V) for shape in (LARGE, SMALL)]
    columns = [cycles_for_a_value(board, shape, operators) for board, shape in cases]
    print_table(
        "Operator | ESP32 | small | S3 | small | RISC-V | small",
        [
            [name, *(f"{column[name]:.{int(column[name] < 100)}f}" for column in columns)]
            for name in operators
        ],
    )


if __name__ == "__main__":
    main()
