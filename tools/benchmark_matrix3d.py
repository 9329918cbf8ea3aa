"""Prints the matrix3d API's modelled cycles beside esp-face's."""

import sys

from tests.support.matrix3d_speed import measure, peer_cycles, wanted_speedup


def main() -> None:
    peers, misses = peer_cycles(), 0
    print("| Layer | esp-face | dlq | Speed-up | dlq with PReLU |\n|---|" + "--:|" * 4)
    for work, cycles, with_prelu in zip(
        peers, measure(list(peers)), measure(list(peers), prelu=True), strict=True
    ):
        speedup, wanted = peers[work] / cycles, wanted_speedup(work)
        misses += speedup < wanted
        last = "" if work.startswith("fc") else f"{with_prelu:,}"
        print(f"| `{work}` | {peers[work]:,} | {cycles:,} | {speedup:.2f} | {last} |")
    sys.exit(misses > 0)


if __name__ == "__main__":
    main()
