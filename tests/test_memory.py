"""The arena, the stack, yielding, and two cores."""

import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

import dlq
from dlq.engines.building import WARNINGS, Toolchain, host_compiler
from dlq.folder.quantized import compiled_sources
from dlq.schedule.cost import TILE_CYCLES
from tests.support import ASAN, Net, cli, cli_json, require, run_on_emulator, run_on_host

RANDOM = np.random.default_rng(0)


def chain(folder, shape, *widths):
    net = Net()
    x, channels = net.input(*shape), shape[1]
    for number, width in enumerate(widths):
        weights = RANDOM.normal(size=(width, channels, 3, 3)) / np.sqrt(9 * channels)
        x, channels = net.Relu(net.Conv(x, weights, pads=[1] * 4, name=f"conv{number}")), width
    return net.save(folder, x)


FRAGMENTED_HEAP = r"""
#include <stdio.h>
#include <stdlib.h>
#include "esp_heap_caps.h"
#include "net.h"

static size_t room[3]; /* two internal blocks, then PSRAM */
static int in_psram;

void *heap_caps_malloc(size_t size, uint32_t caps)
{
    int is_psram = (caps & MALLOC_CAP_SPIRAM) != 0;
    if (!(caps & MALLOC_CAP_8BIT)) abort();
    for (int i = 2 * is_psram; i < 2 + is_psram; i++)
        if (room[i] >= size) return room[i] -= size, in_psram += is_psram, malloc(size);
    return NULL;
}

void heap_caps_free(void *block) { free(block); }

static void attempt(size_t first, size_t second, size_t psram)
{
    static float x[NET_INPUT_X_SIZE], y[NET_INPUT_X_SIZE];
    dlq_context context;
    room[0] = first, room[1] = second, room[2] = psram, in_psram = 0;
    dlq_status status = dlq_arena_alloc(&context, &net_model);
    if (status == DLQ_OK) status = net_run(&context, x, y);
    printf("%d blocks, %d in PSRAM: %s\n", (int)context.block_count, in_psram,
           dlq_status_text(status));
    dlq_arena_free(&context);
}

int main(void)
{
    attempt(200000, 0, 0);
    attempt(100000, 100000, 0);
    attempt(100000, 9000, 4000000);
    attempt(100000, 9000, 0);
    return 0;
}
"""


def test_two_large_tensors_on_a_fragmented_heap(tmp_path):
    model = dlq.quantize(chain(tmp_path, (1, 8, 64, 70), 8), stream=False)
    assert sorted(buffer.bytes for buffer in model.bundle.program.plan.buffers)[-2:] == [71680] * 2
    (tmp_path / "main.c").write_text(FRAGMENTED_HEAP)
    include = f"-I{Path(__file__).parent / 'stand_ins' / 'esp_idf'}"
    toolchain = Toolchain(host_compiler(), ("-O1", "-DESP_PLATFORM", include, *WARNINGS, *ASAN))
    sources = [path for path in compiled_sources(model.folder) if "helper" not in path.name]
    program = toolchain.link(
        toolchain.compile([tmp_path / "main.c", *sources], model.folder / "src"), ["-lm"], ".exe"
    )
    assert subprocess.run(
        [program], capture_output=True, text=True, check=True
    ).stdout.splitlines() == [
        "1 blocks, 0 in PSRAM: ok",
        "3 blocks, 0 in PSRAM: ok",
        "3 blocks, 1 in PSRAM: ok",
        "0 blocks, 0 in PSRAM: there is not enough free memory for the arena",
    ]


YIELDING = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include "net.h"
#ifdef __XTENSA__
#include "meter.h"
#else
#define METER_START()
#define METER_STOP()
#endif

static void count(void *calls)
{
    METER_STOP();
    ++*(int *)calls;
    METER_START();
}

int main(void)
{
    static float x[NET_INPUT_X_SIZE], y[2][NET_INPUT_X_SIZE];
    static uint32_t arena[NET_ARENA_BYTES / 4];
    int calls = 0;
    for (int i = 0; i < NET_INPUT_X_SIZE; i++) x[i] = (float)(i % 7) / 7;
    dlq_context context = dlq_arena(arena, sizeof arena);
    context.yield = count, context.user = &calls;
    METER_START();
    if (net_run(&context, x, y[0])) return 1;
#ifndef __XTENSA__
    context.yield = NULL;
    if (net_run(&context, x, y[1]) || memcmp(y[0], y[1], sizeof x)) return 2;
#endif
    printf("%d\n", calls);
    return 0;
}
"""


def test_a_long_layer_yields_and_gives_the_same_output(tmp_path):
    model = dlq.quantize(
        chain(tmp_path, (1, 128, 37, 37), 128),
        calibrate=RANDOM.random((2, 128, 37, 37)),
        stream=False,
    )
    assert model.profile().macs > 200e6
    assert int(run_on_host(YIELDING, model.folder, tmp_path, flags=())) > 200


def test_the_time_between_yields_is_bounded(emulator, tmp_path):
    model = dlq.quantize(
        chain(tmp_path, (1, 48, 2, 160), 48), calibrate=RANDOM.random((2, 48, 2, 160))
    )
    _, readings = run_on_emulator(YIELDING, model.folder, tmp_path)
    assert sum(reading.cycles for reading in readings) > 6 * TILE_CYCLES
    assert max(reading.cycles for reading in readings) < 1.1 * TILE_CYCLES


@pytest.mark.parametrize("op_type", ["Softmax", "LogSoftmax"])
def test_ten_thousand_classes_need_little_stack(emulator, tmp_path, op_type):
    net = Net()
    path = net.save(tmp_path, getattr(net, op_type)(net.input(1, 10_000)))
    run = dlq.quantize(path, calibrate=RANDOM.normal(0, 5, (8, 10_000))).emulator().self_test_run
    assert run.passed
    assert 100 < run.stack_bytes <= 2048


DEEPEST_STACK = r"""
#include <stdio.h>
#include "digits.h"
static uint32_t arena[DIGITS_ARENA_BYTES / 4];
static uint8_t pixels[64 * 48 * 2];
static void run_here(dlq_helper *self, void (*work)(void *), void *it) { (void)self, work(it); }
static void done(dlq_helper *self) { (void)self; }
int main(void)
{
    volatile uint32_t *stack;
    float scores[10];
    dlq_helper helper = {run_here, done};
    dlq_context context = dlq_arena(arena, sizeof arena);
    dlq_frame frame = dlq_frame_of(pixels, sizeof pixels, 64, 48, DLQ_YUV422);
    int depth = 2000;
    context.helper = &helper;
    __asm__ volatile("mov %0, sp" : "=r"(stack));
    for (int i = 5; i <= depth; i++) stack[-i] = 0x5a5aa5a5;
    if (digits_run_image(&context, &frame, scores)) return 1;
    while (stack[-depth] == 0x5a5aa5a5) depth--;
    printf("%d\n", 4 * depth);
    return 0;
}
"""


def test_the_deepest_path_resizes_a_frame_on_two_cores(emulator, digits, tmp_path):
    assert 1000 < int(run_on_emulator(DEEPEST_STACK, digits.folder, tmp_path)[0]) <= 2048


TWO_CORES = r"""
#include <stdio.h>
#include <string.h>
#include "dlq_model.h"
#include "net.h"
int main(void)
{
    static float y[2][8 * 24 * 40];
    static uint8_t pixels[50 * 30 * 3];
    int splits = 0;
    for (size_t i = 0; i < sizeof pixels; i++) pixels[i] = (uint8_t)(i * i);
    dlq_frame frame = dlq_frame_of(pixels, sizeof pixels, 50, 30, DLQ_BGR888);
    dlq_context context;
    if (dlq_arena_alloc(&context, &net_model) || net_run_image(&context, &frame, y[0])) return 1;
    if (!(context.helper = dlq_helper_create()) || net_run_image(&context, &frame, y[1])) return 2;
    dlq_helper_destroy(context.helper);
    dlq_arena_free(&context);
    for (uint32_t i = 0; i < net_model.file->step_count; i++)
        splits |= 1 << DLQ_IN(net_model.file, dlq_step, steps)[i].split;
    printf("%d\n", splits);
    return memcmp(y[0], y[1], sizeof y[0]) != 0;
}
"""


def test_two_cores_give_the_same_bits_without_a_race(tmp_path):
    path, splits = chain(tmp_path, (1, 3, 24, 40), 16, 64, 8), 0
    for options in ({"stream": False}, {"ram_limit": "40K"}):
        model = dlq.quantize(path, std=255, **options)
        splits |= int(run_on_host(TWO_CORES, model.folder, tmp_path, ["-fsanitize=thread"]))
    assert splits & 0b1110 == 0b1110  # by rows, by columns and by channels


def test_a_limit_that_is_too_low_names_the_least_that_works(tmp_path):
    command = ("quantize", chain(tmp_path, (1, 3, 40, 40), 8, 32, 8), "--out", tmp_path / "out")
    for options in ([], ["--no-stream"]):
        message = cli(*command, "--ram-limit", "2K", *options).stderr
        least = int(re.search(r"--ram-limit (\d+), set by layer 'conv1'", message)[1])
        assert cli(*command, "--ram-limit", least - 4, *options).exit_code == 1
        assert cli_json(*command, "--ram-limit", least, *options)["ram_bytes"] == least


def test_the_board_decides_on_streaming(tmp_path):
    path = chain(tmp_path, (1, 3, 50, 50), 8, 24, 8)
    assert dlq.quantize(path).bundle.program.plan.is_streamed
    assert dlq.quantize(path).bundle.verdict.fits_internal_ram
    assert not dlq.quantize(path, board="esp32s3").bundle.program.plan.is_streamed


def test_a_model_that_cannot_fit_is_written_with_what_it_needs(tmp_path):
    net = Net()
    x = net.Relu(net.input(1, 16, 100, 100))
    path = net.save(tmp_path, net.Mul(x, net.ReduceMax(x)))
    for board, verdict in (("esp32dev", "does NOT fit"), ("esp32cam", "needs its PSRAM")):
        facts = cli_json("quantize", path, "--out", tmp_path / board, "--board", board)
        assert verdict in facts["verdict"]["text"]
        assert re.search("(at least|PSRAM for) 320,", facts["verdict"]["text"])
        assert (tmp_path / board / "src" / "net.c").exists()


def test_the_headers_suit_cpp(digits, tmp_path):
    require("g++")
    includes = "".join(
        f'#include "{path.name}"\n'
        for path in (digits.folder / "src").glob("d[li]*.h")
        if "coeff" not in path.name and path.name != "dlq_partition.h"  # that one needs ESP-IDF
    )
    (tmp_path / "sketch.cpp").write_text(
        includes
        + "#include <algorithm>\nint main() { return std::min(digits_self_test(0, 0), DLQ_OK); }\n"
    )
    toolchain = Toolchain(host_compiler(), ("-O1", *WARNINGS))
    objects = toolchain.compile(compiled_sources(digits.folder), digits.folder / "src")
    command = ["g++", *WARNINGS, f"-I{digits.folder / 'src'}", "sketch.cpp", *objects, "-pthread"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 0
