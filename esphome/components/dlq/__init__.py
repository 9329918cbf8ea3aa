"""Runs dlq's models in ESPHome. docs/esphome.md is the guide."""

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome import automation
from esphome.components import esp32_camera, microphone, sensor
from esphome.types import ConfigType

from . import building, checks, entities, folders

MULTI_CONF = True
AUTO_LOAD = ["binary_sensor", "sensor", "text_sensor"]

Runner = entities.namespace.class_("Runner", cg.PollingComponent)
SensorRunner = entities.namespace.class_("SensorRunner", Runner)
MicrophoneRunner = entities.namespace.class_("MicrophoneRunner", Runner)
CameraRunner = entities.namespace.class_("CameraRunner", Runner)

_COMMON = entities.SCHEMA.extend(cv.COMPONENT_SCHEMA).extend(
    {
        cv.Required("model"): cv.string_strict,
        cv.Optional("quantize"): cv.string_strict,
        cv.Optional("output"): cv.string,
        cv.Optional("classes"): cv.ensure_list(cv.string),
        cv.Optional("threshold"): cv.float_,
    }
)
_ZONE = entities.SCHEMA.extend(
    {cv.Required(key): cv.int_range(min=0) for key in ("x", "y")},
    {cv.Required(key): cv.int_range(min=1) for key in ("width", "height")},
)
_BY_SOURCE = {
    "sensors": _COMMON.extend(
        {
            cv.GenerateID(): cv.declare_id(SensorRunner),
            cv.Required("sensors"): cv.ensure_list(cv.use_id(sensor.Sensor)),
        }
    ),
    "microphone": _COMMON.extend(
        {
            cv.GenerateID(): cv.declare_id(MicrophoneRunner),
            cv.Required("microphone"): microphone.microphone_source_schema(),
        }
    ),
    "camera": _COMMON.extend(cv.polling_component_schema("10s")).extend(
        {
            cv.GenerateID(): cv.declare_id(CameraRunner),
            cv.Required("camera"): cv.use_id(esp32_camera.ESP32Camera),
            cv.Optional("zones", default=[]): cv.ensure_list(_ZONE),
        }
    ),
}


def _source_of(config: ConfigType) -> str:
    return next(source for source in _BY_SOURCE if source in config)


CONFIG_SCHEMA = cv.All(
    cv.only_on(["esp32", "host"]),
    cv.has_exactly_one_key(*_BY_SOURCE),
    lambda config: _BY_SOURCE[_source_of(config)](config),
)


def _final_validate(config: ConfigType) -> None:
    with cv.prepend_path("model"):
        model = folders.model_of(config)
    checks.check(config, model, _source_of(config))
    building.choose_fast_flash()


FINAL_VALIDATE_SCHEMA = _final_validate

for _action in ("start", "stop"):
    automation.register_apply_action(
        f"dlq.{_action}_listening",
        automation.maybe_simple_id({cv.GenerateID(): cv.use_id(MicrophoneRunner)}),
        automation.ApplyCall(f"{_action}_listening()"),
    )


async def to_code(config: ConfigType) -> None:
    model, source = folders.model_of(config), _source_of(config)
    cg.add_define(f"USE_DLQ_{source.upper()}")
    runner = cg.new_Pvariable(config["id"], building.compile_in(model))
    await cg.register_component(runner, config)
    cg.add(runner.set_output(checks.output_of(config, model)))
    for name in config.get("classes", []):
        cg.add(runner.add_class(checks.classes_of(config, model).index(name)))
    if "threshold" in config:
        cg.add(runner.set_threshold(config["threshold"]))
    cg.add(runner.set_entities(await entities.to_code(config)))

    if source == "sensors":
        for each in config["sensors"]:
            cg.add(runner.add_sensor(await cg.get_variable(each)))
    elif source == "microphone":
        cg.add(runner.set_microphone(await microphone.microphone_source_to_code(config[source])))
    else:
        camera = await cg.get_variable(config["camera"])
        cg.add(runner.set_camera(camera, *checks.decoded_picture(config, model)))
        for zone in config["zones"]:
            place = (zone[key] for key in ("x", "y", "width", "height"))
            cg.add(runner.add_zone(*place, await entities.to_code(zone)))
