"""What is particular to the P4: its CFG register, and a shift for each lane."""

import numpy as np
import pytest

import dlq
from dlq.core.errors import DlqError
from dlq.engines.machines import MACHINES
from tests.support import Net, run_on_emulator


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    """Its channels differ in size, and its windows are not aligned."""
    net, random = Net(), np.random.default_rng(0)
    x, sizes = net.input(1, 3, 12, 12), 2.0 ** -(np.arange(16) % 5)[:, None, None, None]
    x = net.Relu(net.Conv(x, random.normal(size=(16, 3, 3, 3)) * sizes))
    x = net.Conv(x, random.normal(size=(16, 1, 3, 3)) * sizes, group=16, pads=[1] * 4)
    x = net.Conv(x, random.normal(size=(16, 16, 3, 3)) * sizes)
    path = net.save(tmp_path_factory.mktemp("p4"), x)
    return dlq.quantize(path, input_range=(-1, 1), board="esp32p4")


def test_channels_have_their_own_shifts_and_an_s3_still_gets_them_right(model, emulator):
    shifts = [node.op.integers.shift for node in model.graph.nodes if node.op.has_weights]
    assert all(np.ptp(each[:8]) for each in shifts)
    for chip in ("esp32p4", "esp32s3"):
        assert model.emulator(chip=chip).self_test()
        assert model.emulator(chip=chip, compiled_in=True).self_test()


def test_a_convolution_that_another_task_disturbs_starts_again(model, emulator, monkeypatch):
    machine, quiet = type(MACHINES["esp32p4"]), model.emulator().self_test_run
    *command, plugin = MACHINES["esp32p4"].command()
    monkeypatch.setattr(machine, "command", lambda _: [*command, f"{plugin},disturbed=9001"])
    disturbed = model.emulator().self_test_run
    assert disturbed.passed
    assert disturbed.reading.instructions > quiet.reading.instructions


WITH_CFG = r"""
#include <stdio.h>
#include "net.h"
static uint32_t memory[NET_SELF_TEST_BYTES / 4];
int main(void)
{
    register int cfg __asm__("a5");
    const dlq_status status = net_self_test(memory, sizeof memory);
    __asm__ volatile("esp.movx.r.cfg a5" : "=r"(cfg));
    printf("%d %#x %s", status, cfg, dlq_kernels());
    return 0;
}
"""


def test_kernels_leave_cfg_as_espressif_s_libraries_set_it(model, emulator, tmp_path):
    assert run_on_emulator(WITH_CFG, model.folder, tmp_path, "esp32p4")[0] == "0 0x62 pie"


def test_the_emulator_stops_a_kernel_that_does_not_clear_cfg(model, emulator, tmp_path):
    source = 'int main(void) { __asm__ volatile("esp.srcmb.s16.qacc q0, a5, 1"); }'
    with pytest.raises(DlqError, match="depends on CFG"):
        run_on_emulator(source, model.folder, tmp_path, "esp32p4")
