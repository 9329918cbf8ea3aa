"""The files of a generated model."""

import struct
import zlib

from dlq.core.graph import port_offsets
from dlq.emit.text import identifiers, render
from dlq.solver.code.listing import Listing, short_comment
from dlq.solver.code.syntax import C, Fortran
from dlq.solver.settings import Settings

WEIGHT_FILE_VERSION = 1
WEIGHT_FILE_MAGIC = b"DLQW"
_LONGEST_FORTRAN_NAME = 63

# What NAME_init returns, by number.
INIT_STATUSES = (
    ("OK", "the weights are loaded"),
    ("ERROR_OPEN", "the file cannot be opened"),
    ("ERROR_FORMAT", "it is not a weight file of this version and byte order"),
    ("ERROR_MODEL", "it belongs to another model or precision"),
    ("ERROR_LENGTH", "it is truncated, or too long"),
    ("ERROR_CHECKSUM", "it is damaged"),
    ("ERROR_DEVICE", "the copy to the GPU failed"),
)


def _header_words(listing: Listing) -> tuple[int, ...]:
    weights = listing.weights
    magic = int.from_bytes(WEIGHT_FILE_MAGIC, "little")
    return magic, WEIGHT_FILE_VERSION, weights.itemsize, weights.size, zlib.crc32(weights.data)


def _ports(name: str, listing: Listing) -> list[dict[str, object]]:
    room = _LONGEST_FORTRAN_NAME - len(f"{name}_output__000_offset")
    return [
        {
            "id": identifier,
            "offset": offset,
            "size": port.size,
            "text": f"{short_comment(port.name)}: {'x'.join(map(str, port.shape)) or 'scalar'}",
        }
        for side, ports in (("input", listing.graph.inputs), ("output", listing.graph.outputs))
        for port, identifier, offset in zip(
            ports,
            identifiers(side, (port.name[:room] for port in ports)),
            port_offsets(ports),
            strict=False,
        )
    ]


def template_values(settings: Settings, listing: Listing) -> dict[str, object]:
    name, loaded = settings.name, ["weights"] * settings.has_weight_file
    tables = [
        ("weights", f"{name}_real", listing.weights.size),
        ("indices", "int", listing.indices.size),
    ]
    return {
        "name": name,
        "NAME": name.upper(),
        "settings": settings,
        "listing": listing,
        "c": C(name, settings.dtype),
        "fortran": Fortran(name, settings.dtype),
        "ports": _ports(name, listing),
        "x_size": port_offsets(listing.graph.inputs)[-1],
        "y_size": port_offsets(listing.graph.outputs)[-1],
        "from_file": settings.has_weight_file,
        "header_words": _header_words(listing),
        "tables": [table for table in tables if table[2] or table[0] in loaded],
        "statuses": INIT_STATUSES,
    }


def solver_files(settings: Settings, listing: Listing) -> dict[str, bytes]:
    name, values = settings.name, template_values(settings, listing)
    templates = {"Makefile": "Makefile", "CMakeLists.txt": "CMakeLists.txt"}
    if "c" in settings.languages:
        templates |= {f"{name}.h": "model.h", f"{name}.c": "model.c"}
    if "fortran" in settings.languages:
        templates |= {f"{name}_model.f90": "model.f90"}
    files = {file: render(f"solver/{each}", **values).encode() for file, each in templates.items()}

    tables = {"indices": listing.indices}
    if settings.has_weight_file:
        header = struct.pack("<5I", *_header_words(listing))
        files[f"{name}.weights"] = header + listing.weights.tobytes()
    else:
        tables["weights"] = listing.weights
    for table, numbers in tables.items():
        if numbers.size and "c" in settings.languages:
            files[f"{name}_{table}.inc"] = C(name, settings.dtype).table(numbers).encode()
        if numbers.size and "fortran" in settings.languages:
            statements = Fortran(name, settings.dtype).data(table, numbers)
            files[f"{name}_{table}.fi"] = "".join(statements).encode()
    return files
