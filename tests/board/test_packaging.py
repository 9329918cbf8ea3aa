"""The component and generated folders as libraries, and as a bare-metal image."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tomllib
from pathlib import Path

import numpy as np
import pytest

import dlq
from dlq.core.errors import DlqError
from dlq.core.resources import COMPONENT
from dlq.demo import MODEL
from dlq.engines import qemu
from dlq.engines.building import WARNINGS, Toolchain, host_compiler, run_tool
from dlq.engines.host_library import host_toolchain
from dlq.folder.quantized import compiled_sources
from tests.support import Net, require
from tests.support.offline_pio import STAND_INS, pio, pio_run

ROOT = COMPONENT.parents[1]
SOURCES = {path.relative_to(COMPONENT).as_posix() for path in COMPONENT.rglob("*.[chS]")}
MATRIX_CALL = r"""
#include <stdio.h>
#include "dl_lib_matrix3dq.h"

static int convolves(void)
{
    dl_matrix3dq_t *in = dl_matrix3dq_alloc(1, 4, 4, 8, 0);
    dl_matrix3dq_t *out = dl_matrix3dq_alloc(1, 4, 4, 8, 0);
    dl_matrix3dq_t *filter = dl_matrix3dq_alloc(8, 1, 1, 8, 0);
    in->item[0] = 6, filter->item[0] = 7;
    dl_matrix3dqq_conv_1x1(out, in, filter, DL_XTENSA_IMPL, "layer");
    return out->item[0];
}
"""
COMPONENT_APP = MATRIX_CALL + 'void app_main(void) { printf("%d\\n", convolves()); }'
TWO_MODEL_APP = (
    MATRIX_CALL
    + r"""
#include "digits.h"
#include "net.h"

static uint32_t memory[(DIGITS_SELF_TEST_BYTES + NET_SELF_TEST_BYTES) / 4];

void app_main(void)
{
    printf("%d %d %d\n", convolves(), digits_self_test(memory, sizeof memory),
           net_self_test(memory, sizeof memory));
}
"""
)


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    net, random, folder = Net(), np.random.default_rng(0), tmp_path_factory.mktemp("second")
    output = net.Sigmoid(net.Conv(net.input(1, 8, 6, 5), random.normal(size=(8, 1, 3, 3)), group=8))
    model = dlq.quantize(net.save(folder, output))
    model.save(folder / "net")
    return model


def run_project(work, source, *libraries):
    (work / "app" / "src").mkdir(parents=True)
    (work / "app" / "src" / "main.c").write_text(source)
    (work / "app" / "src" / "CMakeLists.txt").write_text("idf_component_register(SRCS main.c)")
    settings = "platform = platformio/espressif32@6.13.0\nboard = esp32dev\nframework = espidf"
    dependencies = "".join(f"\n    {library}" for library in libraries)
    (work / "app" / "platformio.ini").write_text(f"[env:app]\n{settings}\nlib_deps ={dependencies}")
    program = pio_run(work / "app", "app", work)
    assert "dlq_dots" in run_tool([qemu.tool("nm"), program])
    assert "mula.dd" in run_tool([qemu.tool("objdump"), "-d", "-j", ".iram", program])
    return qemu.run_program(program, work, 120)[0]


def test_one_git_url_gets_the_fast_kernels(emulator, tmp_path):
    require("git")
    repository = tmp_path / "dlq"
    shutil.copytree(COMPONENT, repository / "components" / "esp-dl")
    shutil.copytree(ROOT / "coefficients" / "digits", repository / "coefficients" / "digits")
    shutil.copy(ROOT / "library.json", repository)
    identity = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    for command in (["init"], ["add", "."], [*identity, "commit", "-m", "All"]):
        run_tool(["git", *command], repository)
    assert run_project(tmp_path, COMPONENT_APP, f"git+{repository.as_uri()}") == "42\n"


def test_two_models_and_the_component_link_with_platformio(emulator, digits, second, tmp_path):
    libraries = (f"symlink://{folder}" for folder in (digits.folder, second.folder, COMPONENT))
    assert run_project(tmp_path, TWO_MODEL_APP, *libraries) == "42 0 0\n"


IDF_PROJECT = """
cmake_minimum_required(VERSION 3.16)
project(app C ASM)
# What ESP-IDF documents for the three arguments that dlq uses.
macro(idf_component_register)
    cmake_parse_arguments(given "" "" "SRCS;SRC_DIRS;INCLUDE_DIRS" ${ARGN})
    foreach(folder ${given_SRC_DIRS})
        file(GLOB found ${folder}/*.c ${folder}/*.S)
        list(APPEND given_SRCS ${found})
    endforeach()
    get_filename_component(COMPONENT_LIB ${CMAKE_CURRENT_BINARY_DIR} NAME)
    add_library(${COMPONENT_LIB} STATIC ${given_SRCS})
    target_include_directories(${COMPONENT_LIB} PUBLIC ${given_INCLUDE_DIRS})
endmacro()
add_subdirectory(${FIRST} first)
add_subdirectory(${SECOND} second)
add_subdirectory(${THIRD} third)
add_executable(app main.c)
target_link_libraries(app first second third m pthread)
"""


def test_they_link_as_cmake_components(digits, second, tmp_path):
    require("cmake", "make")
    (tmp_path / "CMakeLists.txt").write_text(IDF_PROJECT)
    (tmp_path / "main.c").write_text(TWO_MODEL_APP + "int main(void) { app_main(); }")
    folders = (f"-DFIRST={digits.folder}", f"-DSECOND={second.folder}", f"-DTHIRD={COMPONENT}")
    run_tool(["cmake", "-B", "build", *folders], tmp_path)
    run_tool(["cmake", "--build", "build"], tmp_path)
    assert run_tool([tmp_path / "build" / "app"]) == "42 0 0\n"


def test_two_folders_link_as_the_c_api_s_page_says(digits, second, tmp_path):
    app = TWO_MODEL_APP.removeprefix(MATRIX_CALL).replace("convolves()", "42")
    (tmp_path / "main.c").write_text(f"#include <stdio.h>\n{app}int main(void) {{ app_main(); }}")
    first, other, toolchain = digits.folder / "src", second.folder / "src", host_toolchain()
    objects = toolchain.compile(sorted(first.rglob("*.[cS]")), first)
    objects += toolchain.compile([other / "net.c", tmp_path / "main.c"], first, [f"-I{other}"])
    assert run_tool([toolchain.link(objects, ["-lm", "-pthread"], ".exe")]) == "42 0 0\n"


def test_the_arduino_layout_needs_only_src(tmp_path):
    """The IDE builds everything under src/, and puts only that folder on the include path."""
    for header in (COMPONENT / "include").glob("*.h"):
        assert f'"../include/{header.name}"' in (COMPONENT / "src" / header.name).read_text()
    (tmp_path / "main.c").write_text(COMPONENT_APP + "int main(void) { app_main(); }")
    sources = [tmp_path / "main.c", *(COMPONENT / "src").rglob("*.[cS]")]
    flags = ("-Os", *WARNINGS, f"-I{COMPONENT / 'src'}", "-lm", "-pthread")
    run_tool([*host_compiler(), *sources, *flags, "-o", tmp_path / "app"])
    assert run_tool([tmp_path / "app"]) == "42\n"


def test_models_of_different_abis_do_not_link(digits, second, tmp_path):
    require("ar")
    newer = shutil.copytree(second.folder, tmp_path / "newer")
    for path in (newer / "src" / "dlq_model.h", newer / "src" / "net.c"):
        path.write_text(re.sub(r"(DLQ_ABI (?:!= )?|_abi)\d+", r"\g<1>999", path.read_text()))
    toolchain, archives = Toolchain(host_compiler(), ()), [tmp_path / "a.a", tmp_path / "b.a"]
    for archive, folder in zip(archives, (digits.folder, newer), strict=True):
        run_tool(
            ["ar", "rcs", archive, *toolchain.compile(compiled_sources(folder), folder / "src")]
        )
    main = (
        "extern int digits_model, net_model;\nint main(void) { return digits_model + net_model; }"
    )
    (tmp_path / "main.c").write_text(main)
    with pytest.raises(DlqError, match="dlq_models_need_the_same_abi"):
        run_tool([*host_compiler(), "main.c", *archives, "-lm", "-pthread"], tmp_path)


def test_the_manifests_agree():
    version = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["version"]
    inner = (COMPONENT / "library.json").read_text()
    outer = (ROOT / "library.json").read_text().replace("components/esp-dl/", "")
    assert json.loads(inner) == json.loads(outer)
    assert json.loads(inner)["version"] == version
    assert f'version: "{version}"\n' in (COMPONENT / "idf_component.yml").read_text()
    assert f"version={version}\n" in (COMPONENT / "library.properties").read_text()


def packed(archive):
    with tarfile.open(archive) as files:
        return {name.removeprefix("./") for name in files.getnames()}


def test_the_packers_take_them(digits, tmp_path):
    component = shutil.copytree(COMPONENT, tmp_path / "component")
    subprocess.run(
        [sys.executable, "-m", "idf_component_manager", "component", "pack", "--name", "dlq"],
        cwd=component,
        env=os.environ | {"IDF_COMPONENT_CHECK_NEW_VERSION": "0"},
        check=True,
    )
    assert packed(next(component.glob("dist/*.tgz"))) > SOURCES

    # PlatformIO would download the list of licences.
    manifest = json.loads((component / "library.json").read_text())
    del manifest["license"]
    (component / "library.json").write_text(json.dumps(manifest))
    pio(tmp_path, "pkg", "pack", component, "-o", tmp_path / "component.tar.gz")
    assert packed(tmp_path / "component.tar.gz") > SOURCES
    pio(tmp_path, "pkg", "pack", digits.folder, "-o", tmp_path / "model.tar.gz")
    assert {"src/digits.c", "src/esp-dl/arch/dlq_dots_mac16.S"} < packed(tmp_path / "model.tar.gz")


BARE_METAL = """
#include "digits.h"
static uint32_t memory[DIGITS_SELF_TEST_BYTES / 4];
int main(void) { return digits_self_test(memory, sizeof memory); }
"""


def test_esptool_makes_an_image_within_the_memory_map(emulator, digits, tmp_path):
    from esptool.bin_image import LoadFirmwareImage

    (tmp_path / "main.c").write_text(BARE_METAL)
    toolchain = qemu.xtensa_toolchain("-Wno-unused-parameter")
    sources = [qemu.KIT / "start.S", qemu.KIT / "syscalls.c", tmp_path / "main.c"]
    objects = toolchain.compile(sources + compiled_sources(digits.folder), digits.folder / "src")
    options = ("-nostdlib", "-Wl,--gc-sections", "-lm", "-lc", "-lgcc")
    program = toolchain.link(objects, options, ".elf", Path(__file__).with_name("esp32.ld"))
    unmetered = qemu.qemu_command()[:-2]  # the meter knows only the emulator's own memory map
    subprocess.run([*unmetered, "-m", "1100M", "-kernel", program], check=True, timeout=120)

    run_tool([qemu.tool("objcopy"), "-R", ".reset", program, "app.elf"], tmp_path)
    esptool = [sys.executable, "-m", "esptool", "--chip", "esp32"]
    run_tool([*esptool, "elf2image", "-o", "app.bin", "app.elf"], tmp_path)
    image = LoadFirmwareImage("esp32", str(tmp_path / "app.bin"))
    assert image.checksum == image.calculate_checksum()

    iram, dram = range(0x40080400, 0x400A0000), range(0x3FFB0000, 0x3FFDC200)
    contents = {iram: b"", dram: b""}
    for segment in image.segments:
        (region,) = (region for region in contents if segment.addr in region)
        assert segment.addr + len(segment.data) <= region.stop
        contents[region] += segment.data
    sizes = qemu.section_bytes(program)
    assert image.entrypoint in iram
    assert len(contents[iram]) >= sizes[".iram"] + sizes[".text"]
    assert len(contents[dram]) > sum(call.constant_bytes for call in digits.bundle.program.calls)


def test_the_example_sketch_runs_also_beside_the_camera_s_sensor_h(tmp_path):
    require("g++")
    (tmp_path / "sdk").mkdir()
    (tmp_path / "sdk" / "sensor.h").write_text("#error the camera driver's header\n")
    net = Net()
    plain = net.save(tmp_path, net.Add(net.Relu(net.input(1, 3)), np.ones(3)), file="sensor.onnx")
    for model in (dlq.quantize(plain), dlq.quantize(MODEL, name="sensor", mean=0, std=255)):
        model.save(folder := tmp_path / "sensor")
        objects = host_toolchain().compile(compiled_sources(folder), folder / "src")
        (tmp_path / "main.cpp").write_text(ONE_ARDUINO_LOOP)
        (sketch,) = folder.glob("examples/*/*.ino")
        paths = (tmp_path / "sdk", STAND_INS / "arduino", folder / "src", sketch.parent)
        flags = (*WARNINGS, *(f"-I{path}" for path in paths), "-pthread")
        run_tool(["g++", *flags, "main.cpp", *objects, "-o", "sketch"], tmp_path)
        printed = [float(line.split()[1]) for line in run_tool([tmp_path / "sketch"]).splitlines()]
        (expected,) = model.run(np.zeros(model.graph.inputs[0].shape)).values()
        np.testing.assert_allclose(printed, expected[0], rtol=1e-4)


ONE_ARDUINO_LOOP = """
#include <cstdarg>
#include <cstdio>
#include "Arduino.h"
#include "run_model.ino"
HardwareSerial Serial;
void HardwareSerial::begin(unsigned long) {}
void HardwareSerial::println(const char *text) { puts(text), abort(); }
void HardwareSerial::printf(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    vprintf(format, values);
}
void delay(uint32_t) {}
int main() { setup(), loop(); }
"""
