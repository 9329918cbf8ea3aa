"""Builds against stand-in headers. An upload copies the program to PORT.elf."""

import os
from pathlib import Path

from SCons.Script import AlwaysBuild, Copy, Default, DefaultEnvironment

env = DefaultEnvironment()
stand_ins = os.environ["STAND_INS"].split(os.pathsep)
env.Replace(PROGNAME="firmware", PROGSUFFIX=".elf", SIZETOOL="size")
env.Append(
    CPPDEFINES=["ESP_PLATFORM"],
    CPPPATH=stand_ins,
    CCFLAGS=["-Wall", "-Wextra", "-Werror", "-ffunction-sections", "-fdata-sections"],
    STAND_INS=stand_ins,
)
if env.BoardConfig().get("build.mcu") not in ("esp32", "esp32s2"):
    env.Append(CPPDEFINES=["STAND_IN_HAS_USB"])


def write_bootloader(target, source, env):
    """Of the sizes that ESP-IDF 5.5.3 gives it on the ESP32, with quad flash."""
    defaults = Path(env.subst("$PROJECT_DIR"), "sdkconfig.defaults")
    is_quiet = defaults.exists() and "CONFIG_BOOTLOADER_LOG_LEVEL_WARN=y" in defaults.read_text()
    is_for_speed = "-O2" in env.subst("$BUILD_FLAGS")
    Path(str(target[0])).write_bytes(
        bytes(30_720 if is_for_speed else 25_792 if is_quiet else 28_064)
    )


program = env.BuildProgram()
bootloader = AlwaysBuild(env.Command("$BUILD_DIR/bootloader.bin", [], write_bootloader))
image = env.Command("$BUILD_DIR/firmware.bin", program, Copy("$TARGET", "$SOURCE"))
AlwaysBuild(env.Alias("upload", program, Copy("${UPLOAD_PORT}.elf", "$SOURCE")))
Default(program, bootloader, image)
