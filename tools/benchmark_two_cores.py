"""Checks seeded random graphs on one core and on two, on each kind of emulated chip.

Usage: python -m tools.benchmark_two_cores [GRAPHS [BOARD...]]
"""

import sys

from tests.support.random_graphs import check_on_both_cores

if __name__ == "__main__":
    for board in sys.argv[2:] or ("esp32dev", "esp32s3", "esp32p4"):
        print(board, check_on_both_cores(board, int(sys.argv[1]) if sys.argv[1:] else 300))
