"""The host's compiler, because the emulator's has no C++. Tasks then really run side by side."""

from SCons.Script import DefaultEnvironment

env = DefaultEnvironment()
env.Replace(CC="gcc", CXX="g++", AS="as", LINK="g++")
env.Append(
    CPPDEFINES=["ARDUINO"],
    CCFLAGS=["-Os", "-ffp-contract=off"],
    LINKFLAGS=["-pthread", "-Wl,-z,noexecstack"],
    LIBS=["m"],
)
for number, folder in enumerate(env["STAND_INS"]):
    env.BuildSources(f"$BUILD_DIR/stand_in{number}", folder)
