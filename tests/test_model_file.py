"""NAME.bin: what opens, what is refused, and what an opened model can do."""

import shutil
import subprocess

import numpy as np
import pytest

import dlq
from dlq.core import component
from dlq.engines import host_library
from tests.support import Net, cli, cli_json, run_on_host
from tests.support.model_files import READING, three_models


@pytest.fixture(scope="module")
def models(tmp_path_factory, digits):
    return three_models(tmp_path_factory.mktemp("models"), digits)


def run_on_files(source, models, work):
    for number, model in enumerate(models):
        (work / f"{number}.bin").write_bytes(model.file)
    return run_on_host(READING + source, models[0].folder, work)


def test_the_header_has_the_checksum_of_today_s_layout():
    """Run `python -m tools.update_generated`."""
    assert component.constants()["DLQ_LAYOUT"] == component.layout_checksum()


@pytest.mark.parametrize("on", ["host", "emulator"])
def test_the_file_is_the_compiled_model_and_gives_its_bits(emulator, models, on):
    for model in models:
        shapes = [port.sample_shape for port in model.graph.inputs]
        inputs = [np.random.default_rng(0).random((2, *shape), np.float32) for shape in shapes]
        opened, compiled = (getattr(model, on)(compiled_in=each) for each in (False, True))
        assert compiled.holds_the_file() and opened.self_test()
        for ours, theirs in zip(opened.run(inputs), compiled.run(inputs), strict=True):
            assert ours.tobytes() == theirs.tobytes()


def test_every_truncation_and_flipped_bit_is_refused(models, tmp_path):
    source = r"""
    int main(void)
    {
        long refused = 0;
        for (int number = 0; number < 3; number++) {
            size_t size;
            dlq_model model;
            dlq_context context;
            uint8_t *file = read_model(number, &size);
            for (size_t kept = 0; kept < size; kept++) {
                uint8_t *part = aligned(kept);
                assert(dlq_open(&model, memcpy(part, file, kept), kept) == DLQ_ERROR_MODEL);
                refused += !strcmp(model.error, "the file is cut short");
                free(part);
            }
            for (uint32_t i = 0, state = 1; i < 10000; i++) {
                state = state * 1664525u + 1013904223u;
                const size_t bit = i < 2000 ? i : (state >> 4) % (8 * size);
                file[bit / 8] ^= 1 << bit % 8;
                refused += dlq_open(&model, file, size) == DLQ_ERROR_MODEL && *model.error;
                file[bit / 8] ^= 1 << bit % 8;
            }
            assert(dlq_arena_alloc(&context, &model) == DLQ_ERROR_MODEL);
            assert(dlq_run(&model, &context, NULL, NULL, NULL) == DLQ_ERROR_MODEL);
            assert(dlq_open(&model, file, size) == DLQ_OK);
            free(file);
        }
        printf("%ld", refused);
    }"""
    assert int(run_on_files(source, models, tmp_path)) == sum(10_000 + len(m.file) for m in models)


def test_each_refusal_names_its_cause(models, tmp_path):
    source = r"""
    static void show(const void *bytes, size_t size)
    {
        dlq_model model;
        assert(dlq_open(&model, bytes, size) == DLQ_ERROR_MODEL);
        puts(model.error);
    }

    int main(void)
    {
        for (int fault = 0; fault < 7; fault++) {
            size_t size;
            uint8_t *bytes = read_model(0, &size), *moved = aligned(size + 4);
            dlq_file *file = (dlq_file *)bytes;
            dlq_layer *layer = (dlq_layer *)(bytes + file->layers);
            if (fault == 1) file->magic++;
            if (fault == 2) file->layout++;
            if (fault == 3) file->layer_count = 1 << 30;
            dlq_operand *operands = (dlq_operand *)(bytes + layer->operands);
            if (fault == 4) operands[1].offset = file->arena_bytes;
            if (fault == 5) ((dlq_step *)(bytes + file->steps))->layer = 999;
            if (fault == 6) *(dlq_import *)(bytes + file->imports) = (dlq_import){9999, 0};
            file->checksum = dlq_crc32(0, bytes + 8, size - 8);
            show(fault ? bytes : memcpy(moved + 4, bytes, size), size);
            free(bytes), free(moved);
        }
    }"""
    causes = "aligned", "not a NAME.bin", "another version", "a table", "a layer", "a step", "lacks"
    lines = run_on_files(source, models, tmp_path).splitlines()
    assert [cause for cause, line in zip(causes, lines, strict=True) if cause not in line] == []


def test_an_opened_model_describes_itself_and_takes_readings(models, tmp_path):
    source = r"""
    int main(void)
    {
        size_t size;
        dlq_model model;
        dlq_context context;
        void *file = read_model(0, &size);
        assert(!dlq_open(&model, file, size));
        dlq_facts facts = dlq_describe(&model);
        dlq_array input = dlq_input(&model, 0);
        printf("%s %s %zu %d %dx%d [%s] [%s] %s %d %d\n", facts.name, facts.chip, facts.arena_bytes,
               (int)facts.label_count, (int)facts.image_width, (int)facts.image_height,
               dlq_label(&model, 7), dlq_label(&model, 10), input.name, (int)input.rank,
               (int)input.shape[3]);
        free(file);

        assert(!dlq_open(&model, file = read_model(1, &size), 1 << 30));
        facts = dlq_describe(&model);
        void *fast = aligned(facts.fast_bytes);
        assert(facts.fast_bytes && !dlq_use_fast_memory(&model, fast, facts.fast_bytes));
        memset((char *)file + size - facts.fast_bytes, 0, facts.fast_bytes);
        assert(!dlq_arena_alloc(&context, &model) && !dlq_self_test_with(&model, &context));
        float values[12], result[2];
        int32_t count = 0;
        printf("%s %d %d", dlq_feature_name(&model, 2), (int)facts.window, (int)facts.hop);
        for (int i = 0; i < 8; i++) {
            const float reading[] = {i / 8.0f, 0, -i / 8.0f}, *input = values;
            if (!dlq_add_reading(&model, values, &count, reading)) continue;
            assert(!dlq_run(&model, &context, NULL, &input, (float *[]){result}));
            printf(" %.9g", result[0]);
        }
        dlq_arena_free(&context);
        free(file), free(fast);
    }"""
    first, second = run_on_files(source, models, tmp_path).splitlines()
    arena = models[0].bundle.program.plan.arena_bytes
    assert first == f"digits esp32 {arena} 10 28x28 [7] [] image 4 28"
    readings = np.outer(np.arange(8) / 8, [1, 0, -1])
    (expected,) = models[1].run(np.stack([readings[at : at + 4] for at in (0, 2, 4)])).values()
    assert second.split()[:3] == ['*/"z', "4", "2"]
    assert np.array_equal(np.array(second.split()[3:], np.float32), expected[:, 0])


def test_a_power_cut_at_any_write_of_an_update_leaves_a_model(models, tmp_path):
    source = r"""
    #include "dlq_store.h"

    enum { BYTES = 0x20000 };
    static uint8_t *cells;
    static int steps_left = -1; /* the one at 0 is done by half, and none after it */

    static size_t done(size_t count)
    {
        if (steps_left == -2) return 0;
        return steps_left < 0 || steps_left-- ? count : (steps_left = -2, count / 2);
    }
    static int read_cells(dlq_flash *self, size_t at, void *to, size_t count)
    {
        return (void)self, memcpy(to, cells + at, count) != NULL;
    }
    static int write_cells(dlq_flash *self, size_t at, const void *from, size_t count)
    {
        for (size_t i = 0, end = done(count); i < end; i++)
            cells[at + i] &= ((const uint8_t *)from)[i];
        return (void)self, steps_left != -2;
    }
    static int erase_cells(dlq_flash *self, size_t at, size_t count)
    {
        assert(at % 4096 == 0 && count % 4096 == 0);
        return (void)self, memset(cells + at, 0xff, done(count)), steps_left != -2;
    }
    static const void *map_cells(dlq_flash *self, int slot, size_t at, size_t count)
    {
        return (void)self, (void)slot, count ? cells + at : NULL;
    }
    static dlq_flash flash = {read_cells, write_cells, erase_cells, map_cells, BYTES};

    static dlq_status update(const uint8_t *file, size_t size)
    {
        dlq_store store;
        dlq_model model;
        dlq_store_open(&store, &flash, &model);
        dlq_store_begin(&store, size);
        for (size_t at = 0; at < size; at += 1000)
            dlq_store_write(&store, file + at, size - at < 1000 ? size - at : 1000);
        const dlq_status status = dlq_store_finish(&store, &model);
        assert(!status == !store.error);
        return status;
    }

    static char stored(void)
    {
        dlq_store store;
        dlq_model model;
        dlq_context context;
        if (dlq_store_open(&store, &flash, &model)) return '-';
        assert(!dlq_arena_alloc(&context, &model) && !dlq_self_test_with(&model, &context));
        dlq_arena_free(&context);
        return *dlq_describe(&model).name;
    }

    int main(void)
    {
        static uint8_t before[BYTES];
        size_t size;
        cells = memset(aligned(BYTES), 0xff, BYTES);
        for (int turn = 0; turn < 4; turn++, putchar('\n')) {
            uint8_t *file = read_model(turn % 3, &size);
            memcpy(before, cells, BYTES);
            for (int cut = 0, status = 1; status; cut++, putchar(stored())) {
                memcpy(cells, before, BYTES);
                steps_left = cut, status = update(file, size), steps_left = -1;
            }
            free(file);
        }
        uint8_t *file = read_model(1, &size);
        printf("%d", update(file, size - 1));
        ((dlq_file *)file)->self_test.checksum++;
        printf(" %d", update(file, size));
        ((dlq_file *)file)->checksum = dlq_crc32(0, file + 8, size - 8);
        printf(" %d", update(file, size));
        printf(" %d", update(before, BYTES / 2));
        printf(" %c", stored());
        free(file), free(cells);
    }"""
    *updates, refusals = run_on_files(source, models, tmp_path).splitlines()
    for seen, old, new in zip(updates, "-drm", "drmd", strict=True):
        assert len(seen) > 3 and seen == old * (len(seen) - 1) + new
    assert refusals == "10 10 6 10 d"


def test_a_new_model_runs_on_the_host_with_no_compiler(digits, tmp_path, monkeypatch):
    digits.host()
    host_library._shared_runtime.cache_clear()
    monkeypatch.setattr(subprocess, "run", lambda *_, **__: pytest.fail("a tool ran"))
    net, x = Net(), np.linspace(-1, 1, 15).reshape(5, 3)
    model = dlq.quantize(net.save(tmp_path, net.Tanh(net.input(1, 3))), calibrate=x)
    assert np.array_equal(*model.run(x, "host").values(), *model.run(x).values())


def test_a_damaged_file_in_a_folder_is_named(digits, tmp_path):
    folder = shutil.copytree(digits.folder, tmp_path / "damaged")
    (folder / "digits.bin").write_bytes(digits.file[:-200] + bytes(200))
    np.save(zeros := tmp_path / "zeros.npy", np.zeros((28, 28)))
    assert "checksum is wrong" in cli_json("run", folder, zeros, "--on", "host", status=1)["error"]
    failures = cli_json("verify", folder, "--on", "host", status=1)["failures"]
    assert failures == ["the host engine runs C whose constants are not those of digits.bin"]
    assert "damaged" in cli("info", folder / "digits.bin").output


def test_info_describes_a_model_s_file(digits):
    facts = cli_json("info", digits.folder / "digits.bin")
    assert (facts["name"], facts["labels"][3], facts["inputs"][0]["shape"]) == (
        "digits",
        "3",
        [1, 1, 28, 28],
    )
    assert "dlq_conv_q16" in facts["functions"]
