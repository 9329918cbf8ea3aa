"""A camera for the host platform, which sees the file camera.jpg."""

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome.core.entity_helpers import setup_entity

AUTO_LOAD = ["camera"]
FRAME_SIZES = {"640X480": "ESP32_CAMERA_SIZE_640X480"}
ESP32Camera = cg.esphome_ns.namespace("esp32_camera").class_(
    "FileCamera", cg.Component, cg.EntityBase
)
CONFIG_SCHEMA = cv.ENTITY_BASE_SCHEMA.extend(
    {
        cv.GenerateID(): cv.declare_id(ESP32Camera),
        cv.Optional("resolution", default="640X480"): cv.one_of(*FRAME_SIZES),
        cv.Optional("pixel_format", default="JPEG"): cv.one_of("JPEG"),
    }
)


async def to_code(config):
    cg.add_define("USE_CAMERA")
    camera = cg.new_Pvariable(config["id"])
    await setup_entity(camera, config, "camera")
    await cg.register_component(camera, config)
