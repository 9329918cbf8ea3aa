"""The component on other chips and compilers."""

import subprocess
import sys

import pytest

import dlq
from dlq.core.resources import COMPONENT
from dlq.demo import MODEL
from dlq.engines import qemu
from dlq.engines.building import WARNINGS, Toolchain, run_tool
from dlq.folder.quantized import compiled_sources
from tests.support import require


@pytest.mark.parametrize(("mac16", "loops"), [(1, 1), (0, 1), (1, 0)])
def test_the_core_decides_on_the_assembly(emulator, digits, tmp_path, mac16, loops):
    header = tmp_path / "xtensa" / "config" / "core-isa.h"
    header.parent.mkdir(parents=True)
    header.write_text(f"#define XCHAL_HAVE_MAC16 {mac16}\n#define XCHAL_HAVE_LOOPS {loops}\n")
    sources = [
        path
        for path in compiled_sources(digits.folder)
        if path.suffix == ".S" or path.stem == "digits"
    ]
    objects = qemu.xtensa_toolchain(f"-I{tmp_path}").compile(sources, digits.folder / "src")
    symbols = run_tool([qemu.tool("nm"), *objects])
    assert ("mac16" in symbols) == bool(mac16 and loops)
    assert ("U dlq_dots_wide_c" in symbols) != bool(mac16 and loops)


@pytest.mark.parametrize("names_the_unit", [True, False])
def test_the_core_s_headers_select_the_vector_kernels(emulator, tmp_path, names_the_unit):
    header = tmp_path / "xtensa" / "config" / "tie.h"
    header.parent.mkdir(parents=True)
    header.write_text("#define XCHAL_CP_ID_COP_AI 3\n" * names_the_unit)
    model = dlq.quantize(MODEL, name="digits", std=255, board="esp32s3")
    folder = model.folder
    sources = [path for path in compiled_sources(folder) if path.stem == "digits"]
    objects = qemu.xtensa_toolchain(f"-I{tmp_path}").compile(sources, folder / "src")
    assert ("_pie" in run_tool([qemu.tool("nm"), *objects])) == names_the_unit


def test_a_model_compiles_for_risc_v_with_clang(digits):
    pytest.importorskip("ziglang")
    flags = ("-target", "riscv32-linux-musl", "-std=c99", "-O2", *WARNINGS)
    toolchain = Toolchain((sys.executable, "-m", "ziglang", "cc"), flags)
    for compiled in toolchain.compile(compiled_sources(digits.folder), digits.folder / "src"):
        assert compiled.read_bytes()[18] == 243  # EM_RISCV


def test_the_portable_dot_products_vectorise(tmp_path):
    require("gcc")
    source = COMPONENT / "src" / "arch" / "dlq_dots_portable.c"
    command = ["gcc", "-O3", "-fopt-info-vec-optimized", f"-I{COMPONENT / 'include'}", "-c", source]
    report = subprocess.run(
        command, cwd=tmp_path, capture_output=True, text=True, check=True
    ).stderr
    lines = enumerate(source.read_text().splitlines(), 1)
    loops = [number for number, line in lines if "a[i] * b[i]" in line]
    assert len(loops) == 3
    assert all(f"{source}:{number}:" in report for number in loops)
