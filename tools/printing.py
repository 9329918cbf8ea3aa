"""Tables in Markdown, for the benchmarks."""


def print_table(headings: str, rows: list[list[object]]) -> None:
    print(f"\n| {headings} |\n|---|{'--:|' * headings.count('|')}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)
