"""Builds and runs bare-metal programs on an emulated Xtensa core, under the cycle meter."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from dlq.core.errors import DlqError
from dlq.engines.building import WARNINGS, Toolchain, cache_folder, host_compiler, run_tool
from dlq.engines.engine import EngineMissingError

KIT = Path(__file__).parent / "xtensa"
_QEMU = "qemu-system-xtensa"
_LINK_OPTIONS = ("-nostdlib", "-Wl,--gc-sections,--no-warn-rwx-segments", "-lm", "-lc", "-lgcc")
_FAULTS = {109: "an unaligned access", 115: "a write to flash, or an access through NULL"}


@dataclass(frozen=True)
class Reading:
    """One bracket of METER_START and METER_STOP. Cycles are modelled, and leave out the misses."""

    instructions: int
    cycles: int
    flash_misses: int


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


def section_bytes(program: Path) -> dict[str, int]:
    table = run_tool([tool("size"), "-A", program])
    return {name: int(size) for name, size in re.findall(r"^(\.\S+)\s+(\d+)", table, re.M)}


@cache
def qemu_command() -> list[str]:
    """Everything but `-kernel PROGRAM`."""
    major = int(re.findall(r"version (\d+)", run_tool([_QEMU, "--version"]))[0])
    host = Toolchain(host_compiler(), ("-O2", "-fPIC", f"-DPLUGIN_VERSION={1 if major < 9 else 2}"))
    meter = host.link(host.compile([KIT / "meter.c"], KIT), ["-shared"], ".so")
    # QEMU reads stale MAC16 registers within a translated block, so blocks hold one instruction.
    step = ["-singlestep"] if major < 9 else ["-accel", "tcg,one-insn-per-tb=on"]
    machine = "-M sim -cpu de233_fpu -m 256M -display none -monitor none -serial none -semihosting"
    return [_QEMU, *step, *machine.split(), "-plugin", str(meter).replace(",", ",,")]


def run_program(program: Path, folder: Path, timeout: float) -> tuple[str, list[Reading]]:
    """Runs with `folder` as its working folder. Returns its output and the meter's readings."""
    command = [*qemu_command(), "-kernel", str(program)]
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout,
        )
    except subprocess.TimeoutExpired:
        raise DlqError(f"the emulated program did not end within {timeout:.0f} s") from None
    pattern = r"meter: instructions=(\d+) cycles=(\d+) flash_misses=(\d+)\n"
    if done.returncode:
        cause = _FAULTS.get(done.returncode, f"status {done.returncode}")
        output = (done.stdout + re.sub(pattern, "", done.stderr))[-2000:]
        raise DlqError(f"the emulated program stopped with {cause}\n{output}".strip())
    return done.stdout, [Reading(*map(int, found)) for found in re.findall(pattern, done.stderr)]
