"""Calls the C API in another process: on the host under the sanitizers, or on the emulator."""

import io
import os
import struct
import subprocess
import tempfile
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np

from dlq.engines import qemu
from dlq.engines.building import WARNINGS, Toolchain, host_compiler
from dlq.matrix3d import Quantized, declarations
from dlq.matrix3d.matrices import ITEM_TYPES, four_axes, items_of
from tests.support import ASAN

FUNCTIONS = {
    name: function
    for name, function in declarations.functions().items()
    if name != "dl_lib_set_error_handler"
}
_BY_SIZE = {dtype.itemsize: dtype for dtype in ITEM_TYPES.values()}


@dataclass
class Call:
    function: str
    arguments: list
    odd: int = 0  # bits: the arguments whose items lie one item past a word boundary


@dataclass
class Reply:
    result: object
    integer: int
    sizes: tuple  # what the padding functions store
    error: str
    after: list  # each matrix argument, or None if it was freed
    failures: int  # allocations that were made to fail
    stack_bytes: int
    cycles: int = 0


def _case(number, function):
    def argument(index, parameter):
        kind = parameter.type.cname
        if kind.replace(" ", "").endswith("**"):
            return f"({kind})&result.matrix"
        if kind == "int *":
            return f"&result.sizes[{index - 1}]"
        if kind.endswith("*"):
            return '"layer"' if kind == "char *" else f"a[{index}].matrix"
        return f"*(const {kind} *)copied(&({kind}){{0}}, &a[{index}], sizeof({kind}))"

    listed = ", ".join(argument(*pair) for pair in enumerate(function.parameters))
    call, kind = f"{function.name}({listed})", function.result.cname
    if function.name == "dl_lib_calloc":
        call = f"take_block({call}, a)"
    elif kind in ITEM_TYPES:
        call = f"result.type = {ITEM_TYPES[kind].itemsize}, result.matrix = {call}"
    elif kind != "void":
        call = f"result.type = {1 if 'uq' in function.name else 2}, result.integer = {call}"
    return f"static void call{number}(const argument *a) {{ {call}; }}\n"


def _objects(toolchain):
    cases = "".join(_case(*pair) for pair in enumerate(FUNCTIONS.values()))
    table = ", ".join(f"call{number}" for number in range(len(FUNCTIONS)))
    with tempfile.TemporaryDirectory() as work:
        Path(work, "calls.h").write_text(
            f"{cases}static void (*const calls[])(const argument *) = {{{table}}};\n"
            "static void call(int function, const argument *a) { calls[function](a); }\n"
        )
        main = Path(work, "driver.c")
        main.write_bytes(Path(__file__).with_suffix(".c").read_bytes())
        return toolchain.compile([main, *declarations.sources()], declarations.INCLUDE)


def _encode(call, fails, reads_stack=False):
    function = FUNCTIONS[call.function]
    number = list(FUNCTIONS).index(call.function)
    parts = [struct.pack("<4i", number, len(call.arguments), fails, reads_stack)]
    pairs = zip(function.parameters, call.arguments, strict=True)
    for index, (parameter, value) in enumerate(pairs):
        kind = parameter.type.cname
        if kind in ITEM_TYPES and value is not None:
            items = items_of(value)
            assert items.dtype == ITEM_TYPES[kind], (call.function, parameter.name)
            fields = (call.odd >> index & 1, *four_axes(items), getattr(value, "exponent", 0), 0)
            parts += [struct.pack("<8i", items.itemsize, *fields), items.tobytes()]
            continue
        if isinstance(value, dict):
            words = np.array([value[name] for name, _ in parameter.type.fields], "<i4").tobytes()
        elif value is None or isinstance(value, str):
            words = b""
        else:
            words = struct.pack({"float": "<f", "int64_t": "<q"}.get(kind, "<i"), value)
        parts.append((bytes(4) + words).ljust(32, b"\0"))
    return b"".join(parts)


def _decode(stream, call):
    def words(count):
        return struct.unpack(f"<{count}i", stream.read(4 * count))

    def matrix():
        size, _, *shape, exponent, _ = words(8)
        if not size:
            return None
        items = np.frombuffer(stream.read(size * np.prod(shape)), _BY_SIZE[size]).reshape(shape)
        return Quantized(items, exponent) if size == 2 else items

    stack_bytes, integer, height, width, length = words(5)
    error, result = stream.read(length).decode(), matrix()
    after = [matrix() for _ in call.arguments]
    return Reply(result, integer, (height, width), error, after, *words(1), stack_bytes)


def sanitizing_toolchain():
    flags = ("-std=c99", "-pedantic", "-O1", "-ffp-contract=off", *WARNINGS, *ASAN)
    return Toolchain(host_compiler(), flags)


@cache
def _host_program():
    toolchain = sanitizing_toolchain()
    return toolchain.link(_objects(toolchain), ["-lm"], ".exe")


class Host:
    """Repeats every call with each of its allocations failing. LeakSanitizer runs on closing."""

    process = None

    def run(self, call):
        if self.process is None:
            self.process = subprocess.Popen(
                [_host_program()],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env=os.environ | {"ASAN_OPTIONS": "detect_leaks=1"},
            )
        self.process.stdin.write(_encode(call, fails=True))
        self.process.stdin.flush()
        try:
            return _decode(self.process.stdout, call)
        except struct.error:
            self.close()
            raise

    def close(self):
        process, self.process = self.process, None
        if process:
            _, complaints = process.communicate()
            assert process.returncode == 0, complaints.decode()


@cache
def _emulator_program():
    return qemu.link_program(_objects(qemu.xtensa_toolchain(f"-I{qemu.KIT}")))


def run_on_emulator(calls, reads_stack=False):
    with tempfile.TemporaryDirectory() as work:
        requests = b"".join(_encode(call, False, reads_stack) for call in calls)
        Path(work, "requests").write_bytes(requests)
        _, readings = qemu.run_program(_emulator_program(), Path(work), 900)
        stream = io.BytesIO(Path(work, "replies").read_bytes())
    replies = [_decode(stream, call) for call in calls]
    for reply, reading in zip(replies, readings, strict=True):
        reply.cycles = reading.cycles
    return replies
