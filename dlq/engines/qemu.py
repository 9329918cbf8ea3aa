"""Builds and runs bare-metal programs on an emulated core, under the cycle meter."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dlq.chips.family import ESP32
from dlq.core.cache import Cache
from dlq.core.errors import DlqError
from dlq.engines.building import WARNINGS, Toolchain, cache_folder, cached, host_compiler, run_tool
from dlq.engines.engine import EngineMissingError

KIT, _METER = Path(__file__).parent / "xtensa", Path(__file__).parent / "meter"
_QEMU = "qemu-system-xtensa"
_LINK_OPTIONS = ("-nostdlib", "-Wl,--gc-sections,--no-warn-rwx-segments", "-lm", "-lc", "-lgcc")
HEADLESS = "-display none -monitor none -serial none -semihosting"
_FAULTS = {
    109: "an unaligned access",
    115: "a write to flash, or an access through NULL",
    116: "a misaligned vector access",
    117: "a vector result that nobody has confirmed on silicon",
    118: "an access to IRAM that is no 32-bit word",
}
_METERS = {
    "esp32": ("meter_esp32.c", "xtensa_core.c"),
    "esp32s3": ("meter_esp32s3.c", "xtensa_core.c", "vector_unit.c", "opcodes_esp32s3.c"),
    "riscv": ("meter_riscv.c", "riscv_core.c", "vector_unit.c", "opcodes_esp32p4.c"),
}


@dataclass(frozen=True)
class Reading:
    """One bracket of METER_START and METER_STOP. Cycles are modelled, and leave out the misses."""

    instructions: int
    cycles: int
    flash_misses: int
    psram_misses: int
    write_backs: int
    first_level_misses: int

    def stall_cycles(self, cache: Cache) -> int:
        return cache.stall_cycles(self.flash_misses, self.psram_misses, self.write_backs)


def tool(name: str) -> str:
    prefix = Path(os.environ.get("DLQ_XTENSA") or cache_folder() / "xtensa")
    return str(prefix / "bin" / f"xtensa-esp32sim-elf-{name}")


def xtensa_toolchain(*extra: str) -> Toolchain:
    if missing := [name for name in (tool("gcc"), _QEMU) if not shutil.which(name)]:
        raise EngineMissingError(
            f"the emulator needs {' and '.join(Path(name).name for name in missing)}. On Debian 12 "
            "or 13, tools/install-emulator.sh in dlq's repository installs what it needs"
        )
    sections = ("-ffunction-sections", "-fdata-sections")
    return Toolchain((tool("gcc"),), ("-O2", "-mlongcalls", *sections, *WARNINGS, *extra))


def link_program(objects: Sequence[Path], *options: str) -> Path:
    """Links objects with the start-up code and newlib."""
    toolchain = xtensa_toolchain("-Wno-unused-parameter")
    startup = toolchain.compile([KIT / "start.S", KIT / "syscalls.c"], KIT)
    return toolchain.link([*startup, *objects], [*options, *_LINK_OPTIONS], ".elf", KIT / "sim.ld")


def section_bytes(program: Path, size_tool: str = "") -> dict[str, int]:
    table = run_tool([size_tool or tool("size"), "-A", program])
    return {name: int(size) for name, size in re.findall(r"^(\.\S+)\s+(\d+)", table, re.M)}


def _host_build(sources: Sequence[str], options: Sequence[str], suffix: str, *flags: str) -> Path:
    host = Toolchain(host_compiler(), ("-O2", "-fPIC", *flags))
    return host.link(host.compile([_METER / name for name in sources], _METER), options, suffix)


@cache
def vector_macros(chip: str) -> Path:
    """Teaches the assembler a chip's vector instructions."""
    printer = _host_build(["vector_macros.c", "opcodes.c", f"opcodes_{chip}.c"], [], ".exe")
    return cached([printer.name], ".s", lambda path: path.write_text(run_tool([printer])))


@cache
def _major_version(program: str) -> int:
    return int(re.findall(r"version (\d+)", run_tool([program, "--version"]))[0])


@cache
def meter_options(program: str, meter: str, held: Cache) -> list[str]:
    sources = [*_METERS[meter], "pipeline.c", "caches.c"]
    sources += ["opcodes.c"] if "vector_unit.c" in sources else []
    version = f"-DPLUGIN_VERSION={1 if _major_version(program) < 9 else 2}"
    plugin = _host_build(sources, ["-shared", "-Wl,-Bsymbolic"], ".so", version)
    caches = {"data": held, "code": held.code, "first": held.first_level}
    arguments = [f"{name}={geometry}" for name, geometry in caches.items() if geometry]
    return ["-plugin", ",".join([str(plugin).replace(",", ",,"), *arguments])]


def qemu_command(meter: str = "esp32", held: Cache = ESP32.cache) -> list[str]:
    """For an Xtensa core: everything but `-kernel PROGRAM`."""
    # QEMU reads stale MAC16 registers within a translated block, so blocks hold one instruction.
    step = ["-singlestep"] if _major_version(_QEMU) < 9 else ["-accel", "tcg,one-insn-per-tb=on"]
    machine = f"-M sim -cpu de233_fpu -m 256M {HEADLESS}"
    return [_QEMU, *step, *machine.split(), *meter_options(_QEMU, meter, held)]


def run_program(
    program: Path, folder: Path, timeout: float, command: Sequence[str] = ()
) -> tuple[str, list[Reading]]:
    """Runs with `folder` as its working folder. Returns its output and the meter's readings."""
    try:
        done = subprocess.run(
            [*(command or qemu_command()), "-kernel", str(program)],
            cwd=folder,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise DlqError(f"the emulated program did not end within {timeout:.0f} s") from None
    pattern = r"meter:((?: \d+)+)\n"
    output = re.sub(pattern, "", done.stdout)
    if done.returncode:
        cause = _FAULTS.get(done.returncode, f"status {done.returncode}")
        raise DlqError(f"the emulated program stopped with {cause}\n{output[-2000:]}".strip())
    return output, [Reading(*map(int, found.split())) for found in re.findall(pattern, done.stdout)]
