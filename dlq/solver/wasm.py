"""A float model as a WebAssembly module."""

from dataclasses import replace

from dlq.emit.text import render
from dlq.engines.wasm import MAIN, module_files
from dlq.solver.code.listing import Listing
from dlq.solver.settings import Settings
from dlq.solver.sources import solver_files, template_values


def float_wasm(settings: Settings, listing: Listing) -> dict[str, bytes]:
    sources = solver_files(replace(settings, languages=("c",)), listing)
    sources[MAIN] = render("wasm/float.c", **template_values(settings, listing)).encode()
    array_type = f"Float{8 * settings.dtype.itemsize}Array"
    loader = {"labels": settings.labels, "image": None, "array_type": array_type}
    return module_files(settings.name, listing.graph, sources, [], **loader)
