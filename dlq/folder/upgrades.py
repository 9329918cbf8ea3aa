"""Brings the JSON of an older model.dlq up to date, before any class is made from it."""

from collections.abc import Callable
from typing import Any

from dlq.core.scaling import list_usual_scalings

Fields = dict[str, Any]

FORMAT_VERSION = 3


def _from_1(name: str, fields: Fields) -> None:
    if name == "Program":
        fields["chip"] = {"chip": "esp32"}  # format 1 lowered every board's model for the ESP32


def _from_2(name: str, fields: Fields) -> None:
    if name == "Port" and fields.pop("likely_scaling", ""):  # a guess from the weights
        fields["usual_scalings"] = list_usual_scalings(3 if 3 in fields["shape"] else 1, None)
    if name == "Bundle":
        own = ("image", "sound", "table", "head", "labels")
        ends = {field: fields.pop(field) for field in own if field in fields}
        fields["ends"] = {"class": "Ends", "fields": ends}
    # These only steered the quantizer or the planner. The integers hold what came of them.
    for field in ("is_fed_back", "is_quick", "is_frugal"):
        fields.pop(field, None)


# By the format that each step reads. A step changes the fields of one record in place.
_STEPS: dict[int, Callable[[str, Fields], None]] = {1: _from_1, 2: _from_2}


def _visit(item: Any, step: Callable[[str, Fields], None]) -> None:
    if isinstance(item, list | dict):
        for entry in item if isinstance(item, list) else item.values():
            _visit(entry, step)
    if isinstance(item, dict) and isinstance(item.get("class"), str) and "fields" in item:
        step(item["class"], item["fields"])


def upgraded(record: Fields) -> Fields:
    for version in range(record.get("format", 1), FORMAT_VERSION):
        _visit(record, _STEPS[version])
    return record
