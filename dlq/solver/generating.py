"""From an ONNX file to float C and Fortran."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dlq.core.call import Call, Table, leaves
from dlq.core.errors import DlqError
from dlq.core.graph import Graph, Site
from dlq.core.table import TableOptions
from dlq.pipeline.adapting import calibration_source
from dlq.pipeline.ends import class_names
from dlq.pipeline.importing import import_model
from dlq.pipeline.inputs import settle_inputs
from dlq.pipeline.options import ModelOptions, Numbers, QuantizeOptions
from dlq.solver.code.listing import Listing, list_graph
from dlq.solver.settings import LANGUAGES, PRECISIONS, Settings

LANG_CHOICES = (*LANGUAGES, "both")
FEWEST_PARAMETERS_IN_A_FILE = 1_000_000


@dataclass(frozen=True, kw_only=True)
class GenerateOptions(ModelOptions, TableOptions):
    lang: str = "c"
    precision: str = "single"
    weight_file: bool = False
    wasm: bool = False
    labels: str | os.PathLike[str] | Sequence[str] | None = None
    input_range: tuple[float, float] | None = None
    mean: Numbers | None = None
    std: Numbers | None = None
    color: str | None = None
    fit: str | None = None

    def __post_init__(self) -> None:
        ModelOptions.__post_init__(self)
        TableOptions.__post_init__(self)
        for name, choices in (("lang", LANG_CHOICES), ("precision", tuple(PRECISIONS))):
            if getattr(self, name) not in choices:
                raise DlqError(f"{name} must be one of {', '.join(choices)}")
        if (self.color or self.fit) and not self.takes_pictures:
            raise DlqError(
                "--color and --fit need --mean or --std, which say how pixels are scaled"
            )

    @property
    def takes_pictures(self) -> bool:
        return self.mean is not None or self.std is not None


def count_parameters(site: Site, call: Call) -> int:
    tables = [leaf.values for leaf in leaves(call.params) if isinstance(leaf, Table)]
    tables += [tensor.data for tensor in site.inputs if tensor.data is not None]
    return sum(values.size for values in tables if values.dtype.kind == "f")


def stored_graph(settings: Settings, fuse: bool) -> Graph:
    with tempfile.TemporaryDirectory(prefix="dlq-") as folder:
        Path(folder, "model.onnx").write_bytes(settings.onnx)
        return import_model(Path(folder, "model.onnx"), ModelOptions(fuse=fuse)).graph


def generate_model(path: Path, options: GenerateOptions) -> tuple[Settings, Listing]:
    meaning = QuantizeOptions(
        input_range=options.input_range,
        mean=options.mean,
        std=options.std,
        color=options.color,
        fit=options.fit,
    )
    imported = import_model(path, options)
    graph = imported.graph
    labels = imported.labels if options.labels is None else class_names(graph, options.labels)
    inputs = settle_inputs(graph, meaning)
    listing = list_graph(graph, np.dtype(PRECISIONS[options.precision]))
    pairs = zip(graph.nodes, listing.routines, strict=True)
    parameters = sum(count_parameters(graph.site(node), each.call) for node, each in pairs)
    settings = Settings(
        imported.name,
        imported.onnx,
        options.fuse,
        LANGUAGES if options.lang == "both" else (options.lang,),
        options.precision,
        options.weight_file or parameters >= FEWEST_PARAMETERS_IN_A_FILE,
        listing.caller_work_size,
        options.wasm,
        # A guessed scaling may serve synthetic samples, but never the user's pictures.
        inputs.image if options.takes_pictures else None,
        inputs.ranges,
        labels,
        table=calibration_source(None, graph, labels, options.table)[1],
    )
    return settings, listing
