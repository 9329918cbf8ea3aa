"""Every stored class with its fields, as tests/formats/schema.json has them."""

import dataclasses
from pathlib import Path

import dlq.cli  # noqa: F401  (imports every module that registers a class)
from dlq.core.stored import STORED
from dlq.folder.upgrades import FORMAT_VERSION

SNAPSHOT = Path(__file__).resolve().parents[1] / "formats" / "schema.json"


def _described(field):
    is_required = field.default is field.default_factory is dataclasses.MISSING
    return field.name + "?" * (not is_required)


def current_schema():
    """A field with a question mark has a default, and may be missing from a file."""
    classes = {
        name: " ".join(map(_described, dataclasses.fields(STORED[name]))) for name in sorted(STORED)
    }
    return {"format": FORMAT_VERSION, "classes": classes}
