"""Every public model from its file, against the same model compiled in, on the emulator."""

import tempfile
from pathlib import Path

from tests.support import run_on_emulator, speed
from tests.support.public_models import MODELS, PUBLIC
from tools.printing import print_table

_OPENING = r"""
#include <stdio.h>
#include "meter.h"
#include "dlq_model.h"
extern const dlq_model NAME_model;
int main(void)
{
    static dlq_model model;
    const dlq_file *file = NAME_model.file;
    METER_START();
    const dlq_status status = dlq_open(&model, file, file->bytes);
    METER_STOP();
    METER_START();
    dlq_crc32(0, file, file->bytes);
    METER_STOP();
    printf("%d", (int)sizeof model);
    return status;
}"""


def _row(name, board):
    model = speed.model(f"public {name}", board)
    cache, engine = model.bundle.program.cache, model.emulator()
    opened, compiled = engine.self_test_run, model.emulator(compiled_in=True).self_test_run
    assert opened.passed and compiled.passed
    cycles, stalled = (
        [
            run.reading.cycles + stalls * run.reading.stall_cycles(cache)
            for run in (opened, compiled)
        ]
        for stalls in (0, 1)
    )
    iram = engine.machine.section_bytes(engine._program)[".iram"]
    ratios = (f"{first / second:.3f}" for first, second in (cycles, stalled))
    estimate = model.profile().cycles / opened.reading.cycles
    return [name, board, f"{len(model.file):,}", *ratios, f"{iram:,}", f"{estimate:.2f}"]


def _opening(board):
    model = speed.model("public vww", board)
    chip, source = model.bundle.program.chip, _OPENING.replace("NAME", model.bundle.name)
    with tempfile.TemporaryDirectory() as work:
        size, readings = run_on_emulator(source, model.folder, Path(work), chip.name)
    whole, summing = (
        chip.milliseconds(r.cycles + chip.cache.stall_cycles(r.flash_misses)) for r in readings
    )
    return [board, f"{summing:.2f}", f"{whole - summing:.2f}", size]


if __name__ == "__main__":
    assert MODELS.is_dir()
    boards = (speed.ESP32, speed.S3)
    print_table(
        "Model | Board | File | Cycles, file over compiled in | With stalls | IRAM | Estimate",
        [_row(name, board) for board in (*boards, speed.P4) for name in PUBLIC],
    )
    print_table(
        "vww on | Checksum, ms | The rest, ms | dlq_model, bytes", list(map(_opening, boards))
    )
