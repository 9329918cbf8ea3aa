"""A microphone for the host platform, which hears the file microphone.pcm once."""

import esphome.codegen as cg
import esphome.config_validation as cv
from esphome.components import audio, microphone

FileMicrophone = cg.esphome_ns.class_("FileMicrophone", microphone.Microphone, cg.Component)


def _with_limits(config):
    rates = {"min_sample_rate": 16000, "max_sample_rate": 16000}
    audio.set_stream_limits(min_channels=1, max_channels=1, **rates)(config)
    return config


CONFIG_SCHEMA = cv.All(
    microphone.MICROPHONE_SCHEMA.extend({cv.GenerateID(): cv.declare_id(FileMicrophone)}),
    _with_limits,
)


async def to_code(config):
    made = cg.new_Pvariable(config["id"])
    await cg.register_component(made, config)
    await microphone.register_microphone(made, config)
