"""Things that pairs join into groups."""

from collections.abc import Iterable


def find_leaders(count: int, pairs: Iterable[tuple[int, int]]) -> list[int]:
    """For each number below `count`, the lowest one in its group."""
    leaders = list(range(count))

    def leader(number: int) -> int:
        while leaders[number] != number:
            leaders[number] = leaders[leaders[number]]
            number = leaders[number]
        return number

    for pair in pairs:
        lower, higher = sorted(map(leader, pair))
        leaders[higher] = lower
    return list(map(leader, range(count)))
