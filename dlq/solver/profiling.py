"""Times each layer of generated float C on this machine."""

import tempfile
import time
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from dlq.core.graph import Graph, port_offsets
from dlq.emit.text import render
from dlq.engines.programs import flags_of
from dlq.quantizer.synthetic import synthetic_samples
from dlq.solver.code.listing import list_graph
from dlq.solver.native import ffi, joined, open_library
from dlq.solver.settings import Settings
from dlq.solver.sources import solver_files, template_values

_CACHED_BYTES, _MOST_SAMPLES = 1 << 17, 64
_FEWEST_REPEATS, _SECONDS = 5, 0.2


@dataclass(frozen=True)
class LayerTime:
    name: str
    kind: str
    shape: tuple[int, int, int]
    macs: int
    host_milliseconds: float


@dataclass(frozen=True)
class FloatProfile:
    engine: str
    method: str
    is_fused: bool
    macs: int
    host_milliseconds: float  # the sum of the layers
    ram_bytes: int  # the workspace
    constant_bytes: int
    layers: list[LayerTime]
    unfused: "FloatProfile | None" = None


def time_layers(settings: Settings, graph: Graph) -> FloatProfile:
    listing = list_graph(graph, settings.dtype)
    # Weights from a file run as fast as embedded ones, and compile much faster.
    settings = replace(
        settings, languages=("c",), has_weight_file=True, work_size=listing.caller_work_size
    )
    files = solver_files(settings, listing)
    harness = render("harness/timing.c", **template_values(settings, listing))
    with tempfile.TemporaryDirectory(prefix="dlq-") as folder:
        weights = Path(folder, f"{settings.name}.weights")
        weights.write_bytes(files.pop(weights.name))
        library = open_library(settings, "c", files, harness, weights)

    work_bytes = listing.work_size * settings.dtype.itemsize
    count = min(max(_CACHED_BYTES // work_bytes, 1), _MOST_SAMPLES)
    x = joined(
        synthetic_samples(graph, settings.input_ranges, count).read(range(count)), settings.dtype
    )
    y = np.zeros((count, port_offsets(graph.outputs)[-1]), x.dtype)
    work = np.zeros((count, listing.work_size), x.dtype)
    repeats, end = list[np.ndarray](), time.monotonic() + _SECONDS
    while len(repeats) < _FEWEST_REPEATS or time.monotonic() < end:
        repeats.append(np.zeros(len(graph.nodes)))
        library.dlq_host_time(count, *map(ffi.from_buffer, (x, y, work, repeats[-1])))

    medians = (np.median(repeats, axis=0) * 1000 / count).tolist()
    layers = [
        LayerTime(node.name, node.op.kind, graph.tensors[node.output].shape, each.call.macs, ms)
        for node, each, ms in zip(graph.nodes, listing.routines, medians, strict=True)
    ]
    return FloatProfile(
        "host",
        f"medians of the C form in {settings.precision} precision, built with "
        + " ".join(flags_of("c")),
        settings.fuse,
        sum(layer.macs for layer in layers),
        sum(medians),
        work_bytes,
        listing.weights.nbytes + listing.indices.nbytes,
        layers,
    )
