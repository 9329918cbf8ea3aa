"""Adds a model to the build, with the settings that dlq's times assume."""

import shutil

import esphome.codegen as cg
import esphome.final_validate as fv
from esphome.components import esp32
from esphome.core import CORE

from .folders import Model


def choose_fast_flash() -> None:
    """Weights are read from flash. What the YAML says of it stays."""
    config = fv.full_config.get()
    if CORE.is_esp32:
        config["esp32"].setdefault("flash_mode", "qio")
        if config.get("psram", {}).get("speed") != "120MHZ":  # which sets the flash's clock too
            config["esp32"].setdefault("flash_frequency", "80MHZ")


def compile_in(model: Model) -> cg.RawExpression:
    """Returns the model's address. Its folder brings the kernels, and asks for -O2."""
    # ESP-IDF names a component after its folder, and the user's might hide one of its own.
    library = CORE.data_dir.resolve() / "dlq" / CORE.name / f"dlq_model_{model.name}"
    shutil.rmtree(library, ignore_errors=True)
    unused = ["model.dlq", ".*"]
    if CORE.is_host and CORE.data.setdefault("dlq_kernels_from", model.name) != model.name:
        unused.append("esp-dl")  # its linker looks for kernels in every library
    shutil.copytree(model.folder, library, ignore=shutil.ignore_patterns(*unused))
    if CORE.is_esp32:
        esp32.add_idf_component(name=library.name, path=str(library))
    else:
        cg.add_library(library.name, None, library.as_uri())
    for line in model.facts["sdkconfig"] if CORE.is_esp32 else ():
        # PSRAM is the YAML's to set. 32 KB is the default, and must not undo another model's 64.
        if "CACHE" in line and "32KB" not in line:
            esp32.set_idf_sdkconfig_default(line.removesuffix("=y"), True)
    cg.add_global(cg.RawStatement(f'extern "C" const ::dlq_model {model.name}_model;'))
    return cg.RawExpression(f"&::{model.name}_model")
