"""The entities that show a model's result, or that of one zone."""

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome import automation
from esphome.components import binary_sensor, sensor, text_sensor
from esphome.types import ConfigType

namespace = cg.esphome_ns.namespace("dlq")
Entities = namespace.class_("Entities")

_KINDS = {
    "label": (text_sensor.text_sensor_schema(), text_sensor.new_text_sensor),
    "score": (sensor.sensor_schema(accuracy_decimals=2), sensor.new_sensor),
    "number": (sensor.sensor_schema(accuracy_decimals=0), sensor.new_sensor),
    "count": (sensor.sensor_schema(accuracy_decimals=0), sensor.new_sensor),
    "presence": (binary_sensor.binary_sensor_schema(), binary_sensor.new_binary_sensor),
}
_VALUE = sensor.sensor_schema(accuracy_decimals=2).extend(
    {cv.Optional("index", default=0): cv.positive_int}
)
KEYS = (*_KINDS, "value", "on_detection")
SCHEMA = cv.Schema(
    {
        cv.GenerateID("entities_id"): cv.declare_id(Entities),
        **{cv.Optional(key): schema for key, (schema, _) in _KINDS.items()},
        cv.Optional("value"): cv.ensure_list(_VALUE),
        cv.Optional("on_detection"): automation.validate_automation(single=True),
    }
)


async def to_code(config: ConfigType) -> cg.MockObj:
    entities = cg.new_Pvariable(config["entities_id"])
    for key, (_, create) in _KINDS.items():
        if key in config:
            cg.add(getattr(entities, f"set_{key}")(await create(config[key])))
    for value in config.get("value", []):
        cg.add(entities.add_value(value["index"], await sensor.new_sensor(value)))
    if "on_detection" in config:
        arguments = [(cg.std_string, "label"), (cg.float_, "score")]
        await automation.build_automation(entities.get_trigger(), arguments, config["on_detection"])
    return entities
