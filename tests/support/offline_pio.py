"""PlatformIO with no network. tests/board/platform takes the place of the pinned platform, so
projects build from their own, unchanged platformio.ini."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

from platformio.dependencies import get_core_dependencies

from dlq.engines import qemu
from dlq.engines.building import cache_folder
from tests.support.public_models import ROOT

STAND_INS = Path(__file__).parents[1] / "stand_ins"
_PLATFORM = Path(__file__).parents[1] / "board" / "platform"


def _mark_installed(folder, kind, version):
    spec = {"owner": "platformio", "id": None, "name": folder.name, "requirements": None}
    facts = {"type": kind, "name": folder.name, "version": version, "spec": spec | {"uri": None}}
    (folder / ".piopm").write_text(json.dumps(facts))


def pio_variables(work, stand_ins=()):
    """Sets PlatformIO up under `work`. `stand_ins` are folders in tests/stand_ins."""
    core = Path(work, "pio-core")
    platform, scons = core / "platforms" / "espressif32", core / "packages" / "tool-scons"
    shutil.copytree(_PLATFORM, platform, dirs_exist_ok=True)
    _mark_installed(
        platform, "platform", json.loads((platform / "platform.json").read_text())["version"]
    )
    version = get_core_dependencies()["tool-scons"].lstrip("~")
    scons.mkdir(parents=True, exist_ok=True)
    (scons / "package.json").write_text(json.dumps({"name": scons.name, "version": version}))
    (scons / "scons.py").write_text("import SCons.Script\nSCons.Script.main()\n")
    _mark_installed(scons, "tool", version)
    (kept := cache_folder() / "test objects").mkdir(parents=True, exist_ok=True)
    return {
        "KEPT_OBJECTS": str(kept),
        "PLATFORMIO_CORE_DIR": str(core),
        "PLATFORMIO_SETTING_ENABLE_TELEMETRY": "no",
        "PLATFORMIO_DISABLE_UPGRADE_CHECK": "true",
        "STAND_INS": os.pathsep.join(str(STAND_INS / name) for name in ("esp_idf", *stand_ins)),
        "XTENSA_TOOL": qemu.tool(""),
        "XTENSA_KIT": str(qemu.KIT),
    }


def pio(work, *arguments, stand_ins=(), **variables):
    done = subprocess.run(
        [sys.executable, "-m", "platformio", *map(str, arguments)],
        env=os.environ | pio_variables(work, stand_ins) | variables,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


def beside(library, project):
    """A copy of a project that finds the library where it would in a checkout."""
    copy = library.folder.parents[1] / project.relative_to(ROOT)
    local = shutil.ignore_patterns(".pio", "managed_components", "wifi_credentials.h")
    return shutil.copytree(project, copy, ignore=local, dirs_exist_ok=True)


def pio_run(project, environment, work, stand_ins=()):
    """Builds under `work`, and returns the program: an emulator's for ESP-IDF, and the host's
    for Arduino."""
    workspace = Path(work, "pio-workspace")
    arguments = ("run", "-d", project, "-e", environment)
    pio(work, *arguments, stand_ins=stand_ins, PLATFORMIO_WORKSPACE_DIR=str(workspace))
    return workspace / "build" / environment / "firmware.elf"
