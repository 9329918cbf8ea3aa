"""The emulator's Xtensa GCC, at ESP-IDF's default optimisation."""

import os
from pathlib import Path

from SCons.Script import DefaultEnvironment

env = DefaultEnvironment()
tool, kit = os.environ["XTENSA_TOOL"], Path(os.environ["XTENSA_KIT"])
env.Replace(CC=f"{tool}gcc", AS=f"{tool}as", AR=f"{tool}ar", RANLIB=f"{tool}ranlib", LINK="$CC")
env.Append(
    CFLAGS=["-Og", "-mlongcalls"],
    CPPPATH=[str(kit)],
    LINKFLAGS=["-nostdlib", "-Wl,--gc-sections,--no-warn-rwx-segments", f"-Wl,-T{kit}/sim.ld"],
    LIBS=["m", "c", "gcc"],
)
start_up = env.Clone()
start_up.Append(CCFLAGS=["-Wno-unused-parameter"])
start_up.BuildSources("$BUILD_DIR/kit", str(kit), "+<start.S> +<syscalls.c>")
for number, folder in enumerate(env["STAND_INS"]):
    env.BuildSources(f"$BUILD_DIR/stand_in{number}", folder)

# As with ESP-IDF, only the sources that the project's CMakeLists.txt names are built.
listed = Path(env.subst("$PROJECT_SRC_DIR"), "CMakeLists.txt").read_text()
names = [word for word in listed.replace('"', " ").replace(")", " ").split() if word.endswith(".c")]
env.Replace(SRC_FILTER=[f"+<{name}>" for name in names])
