"""Reads a NAME.bin back."""

import zlib
from typing import Any

import numpy as np

from dlq.core.component import constants, layout_of, registry
from dlq.core.errors import DlqError

SUMMED_FROM = 8  # the checksum covers all bytes from here on


def read_header(content: bytes) -> dict[str, Any]:
    """The numbers of a dlq_file, or nothing if these bytes do not begin with one."""
    layout = layout_of("dlq_file")
    header = np.frombuffer(content[: layout.itemsize].ljust(layout.itemsize), layout)[0]
    is_ours = header["magic"] == constants()["DLQ_MAGIC"]
    return {name: header[name].tolist() for name in layout.names or () if is_ours}


def describe_file(content: bytes, file_name: str) -> dict[str, Any]:
    header = read_header(content)
    if not header:
        raise DlqError(f"{file_name} is not a model file that `dlq quantize` wrote")
    if header["checksum"] != zlib.crc32(content[SUMMED_FROM : header["bytes"]]):
        raise DlqError(f"{file_name} is damaged or cut short")
    if header["layout"] != constants()["DLQ_LAYOUT"]:
        raise DlqError(f"{file_name} was made for the kernels of another version of dlq")

    def text(at: int) -> str:
        return content[at : content.index(0, at)].decode()

    def records(c_type: str, field: str, count: int) -> Any:
        return np.frombuffer(content, layout_of(c_type), count, header[field])

    inputs, names = header["input_count"], list(registry())
    ports = [
        {"name": text(port["name"]), "size": int(port["size"])}
        | {"shape": np.frombuffer(content, "<i4", port["rank"], port["shape"]).tolist()}
        for port in records("dlq_port", "ports", inputs + header["output_count"])
    ]
    imports = records("dlq_import", "imports", header["import_count"])["function"]
    return {
        **{field: text(header[field]) for field in ("name", "chip")},
        **{field: header[field] for field in ("id", "bytes", "arena_bytes", "state_bytes")},
        "inputs": ports[:inputs],
        "outputs": ports[inputs:],
        "labels": [text(at) for (at,) in records("dlq_text", "labels", header["label_count"])],
        "functions": sorted({names[place - 1] for place in imports}),
    }
