"""How an inference ends."""

from enum import IntEnum


class Status(IntEnum):
    """As dlq_status."""

    OK = 0
    ERROR_ARGUMENT = 1
    ERROR_ARENA = 2
    ERROR_INPUT_RANGE = 3
    ERROR_FRAME = 4
    ERROR_NO_MEMORY = 5
    ERROR_SELF_TEST = 6
    ERROR_SATURATED = 7
    ERROR_STATE = 8
    ERROR_PSRAM = 9
    ERROR_MODEL = 10
