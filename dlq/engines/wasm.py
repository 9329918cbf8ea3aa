"""Any generated model as a WebAssembly module, with its loader."""

import importlib.util
import sys
from collections.abc import Mapping, Sequence

from dlq.core.bundle import Bundle
from dlq.core.graph import Graph, Port, port_offsets
from dlq.emit.c_model import model_sources
from dlq.emit.library import library_files
from dlq.emit.model_file import link_model
from dlq.emit.text import render
from dlq.engines.engine import EngineMissingError
from dlq.engines.programs import build

MAIN = "dlq_wasm.c"
_FLAGS = ("-target", "wasm32-wasi", "-mexec-model=reactor", "-O2", "-msimd128", "-s")


def wasm_compiler() -> tuple[str, ...]:
    if not importlib.util.find_spec("ziglang"):
        raise EngineMissingError("WebAssembly needs the Zig compiler: run `pip install ziglang`")
    return sys.executable, "-m", "ziglang", "cc"


def _described(ports: Sequence[Port]) -> list[dict[str, object]]:
    return [
        {"name": p.name, "shape": p.shape, "offset": offset, "size": p.size, "isState": p.is_state}
        for p, offset in zip(ports, port_offsets(ports), strict=False)
    ]


def module_files(
    name: str, graph: Graph, sources: Mapping[str, bytes], arguments: list[str], **loader: object
) -> dict[str, bytes]:
    module = build(wasm_compiler(), [*_FLAGS, MAIN, *arguments], sources, ".wasm")
    ports = {"inputs": _described(graph.inputs), "outputs": _described(graph.outputs)}
    return {
        f"wasm/{name}.wasm": module.read_bytes(),
        f"wasm/{name}.mjs": render(
            "wasm/loader.mjs", name=name, keeps_state=graph.keeps_state, **ports, **loader
        ).encode(),
    }


def quantized_wasm(bundle: Bundle) -> dict[str, bytes]:
    """From the same C as the chip's, with the portable kernels."""
    name, graph = bundle.name, bundle.graph
    sources = library_files(name, model_sources(bundle, link_model(bundle)))
    arguments = ["-Isrc", *(file for file in sources if file.endswith(".c"))]
    offsets = {"x_offsets": port_offsets(graph.inputs), "y_offsets": port_offsets(graph.outputs)}
    sources[MAIN] = render(
        "wasm/int16.c", name=name, state_bytes=bundle.program.state_layout.bytes, **offsets
    ).encode()
    loader = {
        "labels": bundle.ends.labels,
        "image": bundle.ends.image,
        "array_type": "Float32Array",
    }
    return module_files(name, graph, sources, arguments, **loader)
