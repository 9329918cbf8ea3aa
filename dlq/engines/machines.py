"""The emulated machines, one for each kind of chip."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dlq.chips.family import ESP32, ESP32C3, ESP32C6, ESP32P4, ESP32S2, ESP32S3
from dlq.core.cache import Cache
from dlq.engines import qemu
from dlq.engines.building import WARNINGS, Toolchain
from dlq.engines.engine import EngineMissingError


@dataclass(frozen=True)
class Machine:
    """The ESP32."""

    cache: Cache
    method: str = "modelled cycles, metered on the emulator"
    flags: tuple[str, ...] = ()

    def toolchain(self, *extra: str) -> Toolchain:
        return qemu.xtensa_toolchain(*self.flags, *extra)

    def link(self, objects: Sequence[Path], *options: str) -> Path:
        return qemu.link_program(objects, *options)

    def command(self) -> list[str]:
        return qemu.qemu_command("esp32", self.cache)

    def section_bytes(self, program: Path) -> dict[str, int]:
        return qemu.section_bytes(program)

    def run(self, program: Path, folder: Path, timeout: float) -> tuple[str, list[qemu.Reading]]:
        return qemu.run_program(program, folder, timeout, self.command())


def _with_vectors(chip: str) -> tuple[str, ...]:
    return "-DDLQ_PIE", "-Xassembler", str(qemu.vector_macros(chip))


class _Esp32s3(Machine):
    def toolchain(self, *extra: str) -> Toolchain:
        # The assembler cannot measure a macro that opens a loop. It aligns it rightly, but warns.
        return super().toolchain(*_with_vectors("esp32s3"), "-Wa,--no-warn", *extra)

    def link(self, objects: Sequence[Path], *options: str) -> Path:
        trap = qemu.xtensa_toolchain().compile([qemu.KIT / "trap.S"], qemu.KIT)
        return super().link([*trap, *objects], "-Wl,--wrap=main", *options)

    def command(self) -> list[str]:
        return qemu.qemu_command("esp32s3", self.cache)


class _RiscV(Machine):
    _PREFIX, _QEMU = "riscv64-unknown-elf-", "qemu-system-riscv32"
    _KIT = Path(__file__).parent / "riscv"

    def toolchain(self, *extra: str) -> Toolchain:
        compiler = self._PREFIX + "gcc"
        if missing := [name for name in (compiler, self._QEMU) if not shutil.which(name)]:
            raise EngineMissingError(
                f"the emulator needs {' and '.join(missing)}. On Debian 12 or 13, "
                "tools/install-emulator.sh in dlq's repository installs what it needs"
            )
        flags = ("--specs=picolibc.specs", "-O2", "-ffunction-sections", "-fdata-sections")
        return Toolchain((compiler,), (*flags, *self.flags, "-DDLQ_EMULATED", *WARNINGS, *extra))

    def link(self, objects: Sequence[Path], *options: str) -> Path:
        toolchain, sources = self.toolchain(), [self._KIT / "trap.S", self._KIT / "memory.c"]
        start = ["--oslib=semihost", "--crt0=semihost", "-Wl,--gc-sections,--no-warn-rwx-segments"]
        objects = [*toolchain.compile(sources, self._KIT), *objects]
        return toolchain.link(objects, [*start, *options, "-lm"], ".elf", self._KIT / "sim.ld")

    def command(self) -> list[str]:
        machine = f"-M virt -m 256M -bios none {qemu.HEADLESS}".split()
        return [self._QEMU, *machine, *qemu.meter_options(self._QEMU, "riscv", self.cache)]

    def section_bytes(self, program: Path) -> dict[str, int]:
        return qemu.section_bytes(program, self._PREFIX + "size")


class _Esp32p4(_RiscV):
    def toolchain(self, *extra: str) -> Toolchain:
        return super().toolchain(*_with_vectors("esp32p4"), *extra)


_AS_THE_P4 = "modelled cycles, metered with the P4's core standing in for this chip's simpler one"
MACHINES = {
    "esp32": Machine(ESP32.cache),
    "esp32s2": Machine(
        ESP32S2.cache,
        "modelled cycles of the portable C on the ESP32's core, whose float unit and hardware "
        "loop the S2 lacks",
        ("-DDLQ_PORTABLE",),
    ),
    "esp32s3": _Esp32s3(ESP32S3.cache),
    # picolibc has no build with the C3's compressed instructions and without atomic ones.
    "esp32c3": _RiscV(ESP32C3.cache, _AS_THE_P4, ("-march=rv32im", "-mabi=ilp32")),
    "esp32c6": _RiscV(ESP32C6.cache, _AS_THE_P4, ("-march=rv32imac", "-mabi=ilp32")),
    "esp32p4": _Esp32p4(ESP32P4.cache, flags=("-march=rv32imafc", "-mabi=ilp32f")),
}
