"""The emulated machines, one for each kind of chip."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dlq.engines import qemu
from dlq.engines.building import WARNINGS, Toolchain
from dlq.engines.engine import EngineMissingError


@dataclass(frozen=True)
class Machine:
    """The ESP32."""

    method: str = "modelled cycles, metered on the emulator"
    flags: tuple[str, ...] = ()

    def toolchain(self, *extra: str) -> Toolchain:
        return qemu.xtensa_toolchain(*self.flags, *extra)

    def link(self, objects: Sequence[Path], *options: str) -> Path:
        return qemu.link_program(objects, *options)

    def command(self) -> list[str]:
        return qemu.qemu_command()

    def section_bytes(self, program: Path) -> dict[str, int]:
        return qemu.section_bytes(program)

    def run(self, program: Path, folder: Path, timeout: float) -> tuple[str, list[qemu.Reading]]:
        return qemu.run_program(program, folder, timeout, self.command())


class _Esp32s3(Machine):
    def toolchain(self, *extra: str) -> Toolchain:
        # The assembler cannot measure a macro that opens a loop. It aligns it rightly, but warns.
        macros = ("-Xassembler", str(qemu.vector_macros()), "-Wa,--no-warn")
        return super().toolchain("-DDLQ_PIE", *macros, *extra)

    def link(self, objects: Sequence[Path], *options: str) -> Path:
        trap = qemu.xtensa_toolchain().compile([qemu.KIT / "trap.S"], qemu.KIT)
        return super().link([*trap, *objects], "-Wl,--wrap=main", *options)

    def command(self) -> list[str]:
        return qemu.qemu_command("esp32s3")


class _RiscV(Machine):
    _PREFIX, _QEMU = "riscv64-unknown-elf-", "qemu-system-riscv32"

    def toolchain(self, *extra: str) -> Toolchain:
        compiler = self._PREFIX + "gcc"
        if missing := [name for name in (compiler, self._QEMU) if not shutil.which(name)]:
            raise EngineMissingError(
                f"the emulator needs {' and '.join(missing)}. On Debian 12 or 13, "
                "tools/install-emulator.sh in dlq's repository installs what it needs"
            )
        flags = ("--specs=picolibc.specs", "-O2", "-ffunction-sections", "-fdata-sections")
        return Toolchain((compiler,), (*flags, *self.flags, *WARNINGS, *extra))

    def link(self, objects: Sequence[Path], *options: str) -> Path:
        memory = {"flash": 0x8000_0000, "flash_size": 64 << 20, "stack_size": 1 << 20}
        memory |= {"ram": 0x8400_0000, "ram_size": 128 << 20}
        places = [f"-Wl,--defsym=__{name}={value}" for name, value in memory.items()]
        start = ["--oslib=semihost", "--crt0=semihost", "-Wl,--gc-sections"]
        return self.toolchain().link(objects, [*start, *places, *options, "-lm"], ".elf")

    def command(self) -> list[str]:
        return [self._QEMU, *f"-M virt -m 256M -bios none -icount shift=0 {qemu.HEADLESS}".split()]

    def section_bytes(self, program: Path) -> dict[str, int]:
        return qemu.section_bytes(program, self._PREFIX + "size")


def _risc_v(architecture: str, abi: str = "ilp32") -> Machine:
    method = f"instructions, counted on an emulated {architecture} core; there is no cycle model"
    return _RiscV(method, (f"-march={architecture}", f"-mabi={abi}"))


MACHINES = {
    "esp32": Machine(),
    "esp32s2": Machine(
        "modelled cycles of the portable C on the ESP32's core, whose float unit and hardware "
        "loop the S2 lacks",
        ("-DDLQ_PORTABLE",),
    ),
    "esp32s3": _Esp32s3(),
    "esp32c3": _risc_v("rv32im"),  # its compressed instructions change sizes, not counts
    "esp32c6": _risc_v("rv32imac"),
    "esp32p4": _risc_v("rv32imafc", "ilp32f"),
}
