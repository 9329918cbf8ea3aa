"""Times `dlq eval` and `dlq run --csv` on long tables, with their peak memory."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import dlq
from tests.support import Net

FEATURES, CLASSES, CHUNK = 10, ("idle", "walk", "run"), 10_000


def write_table(path, rows, delimiter):
    random = np.random.default_rng(0)
    names = ["time", *(f"f{i}" for i in range(FEATURES)), "label"]
    with path.open("w") as file:
        print(*names, sep=delimiter, file=file)
        for start in range(0, rows, CHUNK):
            text = "".join(
                delimiter.join([str(start + i), *(f"{x:.4f}" for x in row), CLASSES[i % 3]]) + "\n"
                for i, row in enumerate(random.normal(size=(CHUNK, FEATURES)).tolist())
            )
            file.write(text.replace(".", ",") if delimiter == ";" else text)


def measure(*arguments):
    """Seconds, and peak megabytes."""
    start = time.monotonic()
    command = [sys.executable, "-m", "dlq", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, command
    return time.monotonic() - start, usage.ru_maxrss / 1024


def main():
    random, net = np.random.default_rng(1), Net()
    values = net.input(1, FEATURES)
    for inputs, outputs in ((FEATURES, 16), (16, 16)):
        values = net.Relu(net.MatMul(values, random.normal(size=(inputs, outputs)) / 4))
    scores = net.Softmax(net.MatMul(values, random.normal(size=(16, len(CLASSES))) / 4))

    print("| Command | Rows | Table | Seconds | Peak memory |\n|---|--:|---|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        table, model = work / "table.csv", work / "model"
        write_table(table, CHUNK, ",")
        dlq.quantize(net.save(work, scores), calibrate=table, labels=CLASSES).save(model)
        for command, rows, delimiter in (
            ("eval", 100_000, ","),
            ("eval", 1_000_000, ";"),
            ("eval", 1_000_000, ","),
            ("run", 1_000_000, ","),
        ):
            if command == "eval":
                write_table(table, rows, delimiter)
            options = ["--csv", work / "out.csv"] * (command == "run")
            seconds, memory = measure(command, model, table, *options)
            style = "commas" if delimiter == "," else "semicolons, decimal commas"
            print(
                f"| `{command}` | {rows:,} | {style} | {seconds:.1f} | {memory:.0f} MB |",
                flush=True,
            )


if __name__ == "__main__":
    main()
