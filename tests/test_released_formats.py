"""Folders that released versions wrote must open, run and be written over.

`python -m tests.test_released_formats` stores a new format. A released one is never rewritten.
"""

import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest

import dlq
from dlq.demo import MODEL
from dlq.folder.upgrades import FORMAT_VERSION
from tests.generate.test_operators import every_kernel
from tests.support import run_on_host
from tests.support.programs import TWO_CORE_SELF_TEST

FORMATS = Path(__file__).with_name("formats")


def concatenated(arrays):
    return np.hstack([values.reshape(len(values), -1) for values in arrays]).astype("<f4")


def samples(ports):
    random = np.random.default_rng(0)
    return {port.name: random.uniform(0, 1, (16, *port.sample_shape)) for port in ports}


def assert_gives_its_stored_bits(folder, model, data, work):
    """The folder's own C, with its own copy of the component, is the witness."""
    ports, name = model.graph.inputs + model.graph.outputs, model.bundle.name
    arrays = "".join(f"static float a{i}[{port.size}];" for i, port in enumerate(ports))
    count = len(model.graph.inputs)
    reads = " && ".join(f"fread(a{i}, sizeof a{i}, 1, file)" for i in range(count))
    prints = "".join(
        f'for (int j = 0; j < {ports[i].size}; j++) {{ printf("%.9g ", (double)a{i}[j]); }}'
        for i in range(count, len(ports))
    )
    source = f"""
    #include <stdio.h>
    #include "{name}.h"
    static uint32_t arena[{name.upper()}_ARENA_BYTES / 4 + 1]; {arrays}
    int main(void)
    {{
        FILE *file = fopen("samples", "rb");
        while ({reads}) {{
            dlq_context context = dlq_arena(arena, sizeof arena);
            printf("%d ", {name}_run(&context, {", ".join(f"a{i}" for i in range(len(ports)))}));
            {prints}
            puts("");
        }}
        return fclose(file);
    }}"""
    concatenated(list(data.values())).tofile(work / "samples")
    rows = np.loadtxt(run_on_host(source, folder, work, ()).splitlines(), np.float32)
    good, today = rows[:, 0] == 0, concatenated(list(model.run(data, on="host").values()))
    assert good.any()
    slack = 1e-4 * np.abs(today).max() * bool(model.graph.float_nodes)
    np.testing.assert_allclose(today[good], rows[good, 1:], rtol=0, atol=slack)


@pytest.mark.parametrize("kind", ["every_kernel", "streamed_image", "weight_file"])
@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
def test_it_opens_whole(tmp_path, version, kind):
    shutil.unpack_archive(FORMATS / f"{version}.tar.xz", tmp_path)
    model = dlq.load(tmp_path / kind)
    data = samples((model.graph if kind == "weight_file" else model.bundle.graph).inputs)
    assert model.verify(data, on="host").failures == []
    before = model.run(data, on="host")
    if kind != "weight_file":
        assert_gives_its_stored_bits(tmp_path / kind, model, data, tmp_path)

    model.save(tmp_path / kind)
    after = dlq.load(tmp_path / kind).run(data, on="host")
    has_floats = kind == "weight_file" or bool(model.graph.float_nodes)
    for name, values in before.items():
        slack = 1e-4 * np.abs(values).max() * has_floats
        np.testing.assert_allclose(after[name], values, rtol=0, atol=slack)
    if kind != "weight_file":
        assert (tmp_path / kind / f"{model.bundle.name}.bin").read_bytes() == model.file
        program = TWO_CORE_SELF_TEST.replace("NAME", model.bundle.name)
        assert run_on_host(program, tmp_path / kind, tmp_path) == "passed\n"


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        work, network = Path(folder, "folders"), every_kernel(Path(folder))
        data = samples(dlq.generate(network).graph.inputs)
        dlq.quantize(network, calibrate=data).save(work / "every_kernel")
        dlq.quantize(MODEL, std=255, ram_limit="10K").save(work / "streamed_image")
        dlq.generate(MODEL, weight_file=True, std=255).save(work / "weight_file")
        shutil.make_archive(str(FORMATS / str(FORMAT_VERSION)), "xztar", work)
