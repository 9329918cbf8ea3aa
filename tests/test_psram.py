"""An ESP32 before revision 3 can lose the assembly's writes to PSRAM, so dlq makes none there."""

import pytest

from dlq.chips.boards import BOARDS
from dlq.core.errors import DlqError
from tests.support import ASAN, run_on_emulator, run_on_host
from tests.support.public_models import ROOT

WITH_PSRAM = r"""
#include <stdio.h>
#include <stdlib.h>
#include "digits.h"
#include "esp_chip_info.h"
#include "esp_heap_caps.h"
#include "soc/soc.h"

uint8_t stand_in_psram[1 << 22] __attribute__((aligned(4)));
void esp_chip_info(esp_chip_info_t *info) { info->revision = REVISION; }
void heap_caps_free(void *block) { (void)block; }

void *heap_caps_malloc(size_t size, uint32_t caps)
{
    static size_t used;
    return caps & MALLOC_CAP_SPIRAM ? stand_in_psram + (used += size) - size : NULL;
}

int main(void)
{
    static float input[28 * 28], output[10], internal[DIGITS_ARENA_BYTES / 4 + 1];
    dlq_context spilled, own = dlq_arena(stand_in_psram, DIGITS_ARENA_BYTES);
    dlq_context inside = dlq_arena(internal, sizeof internal);
    printf("%d", dlq_arena_alloc(&spilled, &digits_model));
    printf(" %d", digits_run(&own, input, output));
    printf(" %d", digits_run(&inside, input, output));
    return 0;
}
"""


@pytest.mark.parametrize(("revision", "status"), [(1, 9), (101, 9), (3, 0), (301, 0)])
def test_an_arena_in_psram_needs_revision_3(digits, tmp_path, revision, status):
    flags = ("-DESP_PLATFORM", "-DCONFIG_IDF_TARGET_ESP32", f"-I{ROOT}/tests/stand_ins/esp_idf")
    flags += ("-ffunction-sections", "-Wl,--gc-sections")
    program = WITH_PSRAM.replace("REVISION", str(revision))
    assert run_on_host(program, digits.folder, tmp_path, ASAN + flags) == f"{status} {status} 0"


def test_psram_takes_from_the_largest_block():
    assert BOARDS["esp32s3"].with_memory(8 << 20, None).largest_block < 241_664  # as IDF leaves it


@pytest.mark.parametrize("chip", ["esp32", "esp32s3"])
@pytest.mark.parametrize("kind", ["char", "short", "int"])
def test_the_meter_stops_on_a_narrow_load_from_iram(emulator, digits, tmp_path, chip, kind):
    program = f"""
        const volatile {kind} table[4] __attribute__((section(".iram1.table"))) = {{0, 1, 2, 3}};
        int main(void) {{ return table[0]; }}
    """
    if kind == "int":
        assert run_on_emulator(program, digits.folder, tmp_path, chip) == ("", [])
    else:
        with pytest.raises(DlqError, match="an access to IRAM that is no 32-bit word"):
            run_on_emulator(program, digits.folder, tmp_path, chip)
