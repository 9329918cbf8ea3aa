"""What the planner puts in which memory, and what that costs."""

import re
from dataclasses import replace

import numpy as np
import pytest

import dlq
from dlq.measure.verifying import first_difference
from dlq.schedule.estimate import fetched_bytes
from dlq.schedule.footprint import constant_bytes
from dlq.schedule.planner import Planner
from dlq.schedule.pricing import Spilling
from tests.support import Net, run_on_host
from tests.support.networks import Network
from tests.support.programs import GUARDED_RUN
from tests.support.public_models import ROOT


def widening(folder, side, *channels, name="net.onnx"):
    """Each pair of layers widens and narrows again, and a shortcut spans them all."""
    net, random = Net(), np.random.default_rng(0)
    x = first = net.Relu(net.input(1, channels[0], side, side))
    for inputs, outputs in zip(channels, [*channels[1:], channels[0]], strict=True):
        x = net.Relu(net.Conv(x, random.normal(size=(outputs, inputs, 1, 1)) / inputs**0.5))
        x = net.Conv(x, random.normal(size=(outputs, 1, 3, 3)) / 3, group=outputs, pads=[1] * 4)
    return net.save(folder, net.ReduceMean(net.Add(x, first), [2, 3]), file=name)


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    path = widening(tmp_path_factory.mktemp("large"), 40, 80, 256, 192)
    return dlq.quantize(path, input_range=(0, 1), board="esp32s3", psram="8M")


def test_the_meter_and_the_estimate_agree_on_psram(large, emulator):
    program, run = large.bundle.program, large.emulator().self_test_run
    assert run.passed and program.plan.psram_blocks == 1 and program.plan.is_copied
    assert program.plan.block_bytes[0] <= 217_000
    assert run.reading.write_backs and run.reading.flash_misses < 600 < run.reading.psram_misses
    metered = run.reading.cycles + run.reading.stall_cycles(program.cache)
    profile = large.profile()
    assert profile.milliseconds_with_stalls == pytest.approx(metered / 240e3, rel=0.1)
    assert profile.psram_stall_cycles == pytest.approx(
        run.reading.stall_cycles(program.cache), rel=0.25
    )
    assert "octal PSRAM" in profile.settings and "64 KB" in profile.settings
    assert "CONFIG_ESP32S3_DATA_CACHE_64KB=y" in (large.folder / "sdkconfig.defaults").read_text()


PLACES = r"""
#include <stdio.h>
#include <stdlib.h>
#include "esp_heap_caps.h"
#include "net.h"

static int has_psram = 1;
void heap_caps_free(void *block) { free(block); }

void *heap_caps_malloc(size_t size, uint32_t caps)
{
    const int is_psram = (caps & MALLOC_CAP_SPIRAM) != 0;
    if (is_psram && !has_psram) return NULL;
    putchar(is_psram ? 'p' : 'i');
    return malloc(size);
}

int main(void)
{
    for (; has_psram >= 0; has_psram--) {
        dlq_context context;
        if (dlq_arena_alloc(&context, &net_model)) return 1;
        printf(" %d ", dlq_self_test_with(&net_model, &context));
        dlq_arena_free(&context);
    }
}
"""


def test_blocks_go_where_they_were_planned_and_else_where_they_can(large, tmp_path):
    flags = (
        "-DESP_PLATFORM",
        f"-I{ROOT}/tests/stand_ins/esp_idf",
        "-ffunction-sections",
        "-Wl,--gc-sections",
    )
    with_psram, passed, without, passed_too = run_on_host(
        PLACES, large.folder, tmp_path, flags
    ).split()
    assert (with_psram[:3], without[:2], passed, passed_too) == ("ipp", "ii", "0", "0")


def test_several_rows_a_step_fetch_weights_less_often(tmp_path):
    path = widening(tmp_path, 24, 16, 192, 128, 192)
    model = dlq.quantize(path, input_range=(0, 1), board="esp32s3", ram_limit="320K")
    program = model.bundle.program
    assert any(program.plan.rounds)
    least = Planner(program.graph, program.chip)
    row_by_row = sum(fetched_bytes(least.program(least.smallest)))
    assert sum(fetched_bytes(program)) < min(row_by_row / 2, 6 * constant_bytes(program))


@pytest.mark.parametrize("rounds", [2, 3, 5])
def test_any_rounds_and_spills_give_the_same_bits(tmp_path, rounds):
    model = dlq.quantize(widening(tmp_path, 11, 8, 24, 16), input_range=(0, 1), board="esp32s3")
    planner, count = Planner(model.graph, model.bundle.program.chip), len(model.graph.nodes)
    cuts = (
        (0, 4, rounds),
        (4, count - 2, rounds),
        (count - 2, count - 1, 0),
        (count - 1, count, 0),
    )
    plan = planner.plan(cuts, Spilling.of(planner.flows, 3000, 99))
    assert plan.psram_blocks and any(buffer.ring_rows for buffer in plan.buffers)
    model = dlq.Model(replace(model.bundle, program=planner.program(plan)))
    inputs = [np.random.default_rng(0).random((2, 8 * 11 * 11), np.float32)]
    assert first_difference(model.graph, inputs, model.host(two_cores=True).trace(inputs)) is None
    assert run_on_host(GUARDED_RUN, model.folder, tmp_path) == "clean\n"


@pytest.mark.parametrize("length", [250, 601, 1000])
def test_the_least_limit_that_a_refusal_names_fits(tmp_path, length):
    net, random = Net(), np.random.default_rng(length)
    x = net.input(1, 3, length)
    for inputs, outputs, taps in ((3, 12, 7), (12, 20, 5), (20, 9, 3)):
        x = net.Relu(net.Conv(x, random.normal(size=(outputs, inputs, taps)) / 6))
        x = net.MaxPool(x, kernel_shape=[2], strides=[2])
    path, options = net.save(tmp_path, x), {"input_range": (-1, 1), "board": "esp32s3"}
    with pytest.raises(dlq.DlqError, match="The least is") as refusal:
        dlq.quantize(path, ram_limit=64, **options)
    least = int(re.findall(r"--ram-limit (\d+)", str(refusal.value))[0])
    assert dlq.quantize(path, ram_limit=least, **options).bundle.program.plan.arena_bytes <= least


@pytest.mark.parametrize("channels", [256, 520])
def test_filters_that_outgrow_the_cache_are_still_fetched_once(emulator, tmp_path, channels):
    net = Network()
    outputs = net.conv(net.conv(net.picture(8, 4, 5), channels), 16, 3)
    x = net.random.normal(size=(16, 8, 4, 5)).astype(np.float32)
    model = dlq.quantize(net.save(tmp_path, outputs), calibrate=x, board="esp32s3", prune=False)
    profile = model.profile("emulator")
    assert 32 * profile.flash_misses <= 1.3 * profile.constant_bytes
    assert min(model.verify(x, on="host").snr_db.values()) > 60


def test_a_streamed_segment_gets_the_ram_that_the_arena_leaves(tmp_path):
    path = widening(tmp_path, 48, 8, 96, 96, 96)
    plain, default = (
        dlq.quantize(path, input_range=(0, 1), board="esp32s3", fast_weights=size).bundle.program
        for size in ("0", None)
    )
    assert sum(fetched_bytes(plain)) > 5 * constant_bytes(plain)
    assert sum(fetched_bytes(default)) < 1.3 * constant_bytes(default)
