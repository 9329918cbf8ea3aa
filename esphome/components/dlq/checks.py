"""Refuses at `esphome config` what would not work on the board."""

import logging
import re

import esphome.config_validation as cv
import esphome.final_validate as fv
from esphome.components import esp32_camera, microphone
from esphome.core import CORE
from esphome.types import ConfigType

from . import entities
from .folders import Model, board_options, chip, model_of

_LOGGER = logging.getLogger(__name__)
_FLOAT_DIGITS = 7  # that a sensor's state holds exactly


def output_of(config: ConfigType, model: Model) -> int:
    """The one that is named, or else the only one with several values, or else the first."""
    names = list(model.facts["outputs"])
    if "output" in config:
        if config["output"] not in names:
            raise cv.Invalid(f"the model's outputs are {', '.join(names)}", ["output"])
        return names.index(config["output"])
    vectors = [number for number, size in enumerate(model.facts["outputs"].values()) if size > 1]
    if len(vectors) > 1 and not (model.facts["gives_boxes"] or model.facts["sample_rate"]):
        raise cv.Invalid(f"choose one of the model's outputs with `output:`: {', '.join(names)}")
    return vectors[0] if vectors else 0


def _output_size(config: ConfigType, model: Model) -> int:
    return list(model.facts["outputs"].values())[output_of(config, model)]


def classes_of(config: ConfigType, model: Model) -> list[str]:
    named = model.facts["classes"]
    if model.facts["gives_boxes"] or model.facts["sample_rate"]:
        return named
    size = _output_size(config, model)
    return [] if size == 1 else named if len(named) == size else list(map(str, range(size)))


def _camera() -> ConfigType:
    """A board has only one. CORE has the configuration once it is valid."""
    return (CORE.config or fv.full_config.get())["esp32_camera"]


def decoded_picture(config: ConfigType, model: Model) -> tuple[int, int, int]:
    """The camera's width and height, and how often to halve them: no zone gets smaller than the
    model's input."""
    size = str(esp32_camera.FRAME_SIZES[_camera()["resolution"]])
    width, height = map(int, re.findall(r"(\d+)X(\d+)", size)[0])
    zones = [(zone["width"], zone["height"]) for zone in config["zones"]] or [(width, height)]
    columns, rows = model.facts["picture"]
    room = min(min(across // columns, down // rows) for across, down in zones)
    return width, height, min(max(room.bit_length() - 1, 0), 3)


def _check_sensors(config: ConfigType, model: Model) -> None:
    features, (size,) = model.facts["features"], model.facts["inputs"].values()
    if len(config["sensors"]) != (needed := len(features) or size):
        names = f" ({', '.join(features)})" if features else ""
        given = len(config["sensors"])
        raise cv.Invalid(f"the model takes {needed} sensors{names}, not {given}", ["sensors"])


def _check_microphone(config: ConfigType, model: Model) -> None:
    rate = model.facts["sample_rate"]
    with cv.prepend_path("microphone"):
        microphone.final_validate_microphone_source_schema("dlq", rate)(config["microphone"])


def _check_camera(config: ConfigType, model: Model) -> None:
    camera = _camera()
    form = camera["pixel_format"]
    if form != "JPEG" and (form == "GRAYSCALE" or not camera["jpeg_quality"]):
        raise cv.Invalid("dlq needs colour JPEG: give the camera `pixel_format: JPEG`", ["camera"])
    width, height, _ = decoded_picture(config, model)
    for number, zone in enumerate(config["zones"]):
        if zone["x"] + zone["width"] > width or zone["y"] + zone["height"] > height:
            raise cv.Invalid(f"it lies outside the camera's {width}x{height}", ["zones", number])
    if len(config["zones"]) > 1 and model.facts["keeps_state"]:
        raise cv.Invalid("this model keeps state, so each zone needs an entry of its own")


def _check_source(config: ConfigType, model: Model, source: str) -> None:
    facts = model.facts
    wanted = "camera" if facts["picture"] else "microphone" if facts["sample_rate"] else "sensors"
    if source != wanted and not (source == "sensors" and facts["features"]):
        raise cv.Invalid(f"{model.name} takes its input from `{wanted}:`", [source])
    if len(facts["inputs"]) > 1:
        raise cv.Invalid(f"one source cannot feed the inputs {', '.join(facts['inputs'])}")
    check = {"sensors": _check_sensors, "microphone": _check_microphone, "camera": _check_camera}
    check[source](config, model)


def _obstacle(key: str, config: ConfigType, model: Model, zones: int) -> str | None:
    """Why this model cannot fill that entity. `zones` is how many results it would join."""
    classes, has_boxes = classes_of(config, model), model.facts["gives_boxes"]
    if key == "value":
        if has_boxes:
            return "a detector gives boxes; use `count:` or `score:`"
        return "with zones, each zone has values of its own" if zones else None
    if not classes:
        return "this model gives no classes; use `value:`"
    if key in ("count", "presence") and "microphone" in config:
        return "a sound is an event; use `on_detection:`"
    if key in ("count", "presence") and not (has_boxes or {"classes", "threshold"} & set(config)):
        return "say what counts as present, with `classes:` or `threshold:`"
    if key == "number":
        numbers = [name for name in classes if re.fullmatch(r"\d+", name)]
        if has_boxes or not numbers:
            return "it needs a classifier whose labels are digits; use `value:` or `count:`"
        if max(map(len, numbers)) * zones > _FLOAT_DIGITS:
            return f"a sensor holds only {_FLOAT_DIGITS} digits; `label:` holds them all"
    return None


def _check_entities(config: ConfigType, model: Model) -> None:
    classes, zones = classes_of(config, model), config.get("zones", [])
    for name in config.get("classes", []):
        if name not in classes:
            raise cv.Invalid(f"{name} is not one of {', '.join(classes)}", ["classes"])
    is_probability = model.facts["gives_boxes"] or "microphone" in config
    if is_probability and config.get("threshold", 1) <= 0:
        raise cv.Invalid("it must be above 0", ["threshold"])
    for path, shown in [([], config), *((["zones", n], zone) for n, zone in enumerate(zones))]:
        for key in entities.KEYS:
            if key in shown and (why := _obstacle(key, config, model, 0 if path else len(zones))):
                raise cv.Invalid(why, [*path, key])
        for value in shown.get("value", []):
            if value["index"] >= (size := _output_size(config, model)):
                raise cv.Invalid(f"`index` must be below {size}", [*path, "value"])


def _ram_bytes(config: ConfigType, model: Model) -> int:
    if "camera" not in config or not model.facts["picture"]:
        return model.facts["ram_bytes"]
    width, height, halvings = decoded_picture(config, model)
    return model.facts["ram_bytes"] + 3 * (width >> halvings) * (height >> halvings)


def _check_board(model: Model, entries: list[tuple[ConfigType, Model]]) -> None:
    whole, facts = fv.full_config.get(), model.facts
    if facts["chip"] != chip():
        raise cv.Invalid(
            f"{model.name} was quantized for the {facts['chip']}, and this is an {chip()}; "
            f"quantize it with {' '.join(board_options())}"
        )
    psram = whole.get("psram", {"disabled": True})
    ram, room = sum(_ram_bytes(*entry) for entry in entries), facts["board_internal_ram"]
    if ram > room or not facts["fits_internal_ram"]:
        needs = f"the models and their pictures need {ram:,} bytes of RAM"
        if not facts["fits_ram"]:
            raise cv.Invalid(f"{needs}, and {model.name} does not fit; see `dlq quantize --psram`")
        if psram["disabled"]:
            raise cv.Invalid(f"{needs}, which do not fit the {room:,} of this chip; add `psram:`")
        if psram["speed"] in ("20MHZ", "40MHZ"):
            _LOGGER.warning("%s uses PSRAM, and is faster with a higher `speed:` there", model.name)
    flash = sum({each.name: each.facts["flash_bytes"] for _, each in entries}.values())
    half = int(whole["esp32"]["flash_size"].removesuffix("MB")) << 19
    if flash > half and "partitions" not in whole["esp32"]:
        raise cv.Invalid(
            f"the models need {flash:,} bytes of flash, and the firmware gets less than half of "
            "`flash_size:`; raise that if the board has more, or quantize with --weights 8"
        )


def _entries() -> list[tuple[ConfigType, Model]]:
    found = []
    for config in fv.full_config.get()["dlq"]:
        try:
            found.append((config, model_of(config)))
        except cv.Invalid:
            continue  # which that entry's own check reports
    return found


def check(config: ConfigType, model: Model, source: str) -> None:
    _check_source(config, model, source)
    _check_entities(config, model)
    entries = _entries()
    with cv.prepend_path("model"):
        if any(other.name == model.name and other.folder != model.folder for _, other in entries):
            raise cv.Invalid(f"two models are called {model.name}; quantize one with --name")
        if CORE.is_esp32:
            _check_board(model, entries)
