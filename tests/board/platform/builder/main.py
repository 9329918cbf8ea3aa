"""Builds against stand-in headers. An upload copies the program to PORT.elf."""

import hashlib
import os
import shutil
import subprocess
import tempfile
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


def spawn_remembering(shell, escape, command, words, variables, spawn=env["SPAWN"]):
    """Every project holds the same component, so objects are kept by their preprocessed text."""
    if words[1:2] != ["-o"] or "-c" not in words or not words[-1].strip('"').endswith(".c"):
        return spawn(shell, escape, command, words, variables)
    expand = " ".join([words[0], *words[3:], "-E", "-P"])
    text = subprocess.run([shell, "-c", expand], env=variables, capture_output=True)
    flags = [
        word for word in (words[0], *words[3:-1]) if not word.strip('"').startswith(("-I", "-D"))
    ]
    key = hashlib.sha256(" ".join(flags).encode() + text.stdout).hexdigest()
    kept, target = Path(os.environ["KEPT_OBJECTS"], key), words[2].strip('"')
    if not text.returncode and kept.exists():
        shutil.copyfile(kept, target)
        return 0
    if not (status := spawn(shell, escape, command, words, variables)):
        with tempfile.NamedTemporaryFile(dir=kept.parent, delete=False) as copy:
            copy.write(Path(target).read_bytes())
        Path(copy.name).replace(kept)
    return status


env.Replace(SPAWN=spawn_remembering)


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
