"""Builds against stand-in headers. An upload copies the program to PORT.elf."""

import os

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
program = env.BuildProgram()
AlwaysBuild(env.Alias("upload", program, Copy("${UPLOAD_PORT}.elf", "$SOURCE")))
Default(program)
