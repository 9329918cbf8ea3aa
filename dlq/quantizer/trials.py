"""Quantizes a graph by one recipe, and measures the result."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import reduce

from dlq.core import interpreter
from dlq.core.accuracy import Figures
from dlq.core.chip import Chip
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.quantizer.calibration import (
    CENTRED_HEADROOM,
    FEWEST_TO_HOLD_OUT,
    Seen,
    choose_ranges,
    observe,
)
from dlq.quantizer.error import Comparison, Known, blame, compare, compare_sequence
from dlq.quantizer.formats import apply_formats
from dlq.quantizer.judging import judged_tensors
from dlq.quantizer.rescaling import rescale

_MOST_CALIBRATED, _MOST_CHECKED, _FEWEST_BLAMED = 2000, 64, 4
# How far a quiet channel is lifted. More is more exact, and clips sooner if it wakes up.
_FEWEST_FOR_CHANNELS, _USUAL_BOOST, _MENDING_BOOST = 16, 8.0, 1024.0
# A few samples measure roughly, so a repair aims this far above the minimum.
MARGIN_DB = 4.0
_MOST_WIDENINGS = 6
_SYNTHETIC_SPREAD = 0.25  # of a column's magnitude
_FLOAT32_DB = 120.0  # about what float kernels reach, whose sums run in another order


@dataclass(frozen=True)
class Recipe:
    source: Graph
    seen: Mapping[str, Seen]
    stress: tuple[Mapping[str, Seen], ...]  # on each kind of rare but legal input that must fit
    mended: frozenset[str] = frozenset()
    floats: frozenset[str] = frozenset()
    spare: float = 1.0
    centred_room: float = CENTRED_HEADROOM
    widened: Mapping[str, float] = field(default_factory=dict)  # by tensor: a factor on its range


@dataclass(frozen=True)
class Attempt:
    recipe: Recipe
    reference: Graph
    graph: Graph
    comparison: Comparison
    figures: dict[str, Figures]

    @property
    def db(self) -> float:
        return min(each.judged_db for each in self.figures.values())


def _capped(figures: Figures, most: float) -> Figures:
    judged, pooled = min(figures.judged_db, most), min(figures.pooled_db, most)
    return replace(figures, judged_db=judged, pooled_db=pooled)


def _for_the_caller(graph: Graph, figures: dict[str, Figures]) -> dict[str, Figures]:
    """A ring counts only by what it does to the outputs."""
    return {port.name: figures[port.name] for port in graph.closed().outputs}


def merged(first: Mapping[str, Seen], second: Mapping[str, Seen]) -> dict[str, Seen]:
    return {name: seen.merged(second[name]) for name, seen in first.items()}


class Trials:
    def __init__(
        self,
        samples: Samples,
        is_synthetic: bool,
        min_snr: float,
        chip: Chip,
        progress: Callable[[str], None],
        rare: Sequence[Samples] = (),
    ) -> None:
        self.chip = chip
        self.samples = samples.spread(_MOST_CALIBRATED)
        self.is_synthetic, self.min_snr, self.progress = is_synthetic, min_snr, progress
        self.holds_out = len(self.samples) >= FEWEST_TO_HOLD_OUT
        count = min(len(self.samples) // 4, _MOST_CHECKED) if self.holds_out else len(self.samples)
        self.held_out = self.samples.spread(count)
        self.checked = self.held_out.loaded()
        self.rare, self.given_rare = list[Samples](), rare
        self.wild_frames = 0
        self.in_order, self.sequence = samples, list[Array]()
        self._last_ranked: tuple[Attempt | None, list[tuple[str, float]]] = None, []

    def known(self, recipe: Recipe) -> Known:
        """Synthetic inputs may hardly move an output that real ones would move."""
        share = _SYNTHETIC_SPREAD * self.is_synthetic
        known = {name: recipe.seen[name].moments for name in judged_tensors(recipe.source).values()}
        return {name: each and each.with_least_spread(share) for name, each in known.items()}

    def stress(self, source: Graph) -> tuple[Mapping[str, Seen], ...]:
        return tuple(observe(source, samples) for samples in self.rare)

    def attempt(self, recipe: Recipe) -> Attempt:
        """A tensor that cancels to almost nothing in float must still hold its inputs' noise."""
        attempt = self.measured(recipe, self.known(recipe))
        for _ in range(_MOST_WIDENINGS):
            graph, counts = attempt.graph, attempt.comparison.saturated
            cut = [
                n
                for n in counts
                if counts[n] and graph.producers[n].inputs[0] not in graph.port_tensors
            ]
            if not cut or not math.isfinite(sum(e.signal for e in attempt.comparison.snr.values())):
                break
            widened = {name: recipe.widened.get(name, 2.0) ** 2 for name in cut}
            recipe = replace(recipe, widened={**recipe.widened, **widened})
            attempt = self.measured(recipe, self.known(recipe))
        return attempt

    def measured(self, recipe: Recipe, known: Known) -> Attempt:
        source, stress = recipe.source, reduce(merged, recipe.stress) if recipe.stress else None
        ranges = choose_ranges(
            source, recipe.seen, self.is_synthetic, stress, recipe.spare, recipe.centred_room
        )
        for name, factor in recipe.widened.items():
            ranges.limits[name] *= factor
        knows_channels = not self.is_synthetic and len(self.samples) >= _FEWEST_FOR_CHANNELS
        boosts = dict.fromkeys(source.tensors, _USUAL_BOOST if knows_channels else 1.0)
        for node in source.nodes:
            if node.name in recipe.mended:
                boosts |= dict.fromkeys((*node.inputs, node.output), _MENDING_BOOST)
        reference, limits = rescale(source, recipe.seen, ranges, boosts)
        graph = apply_formats(reference, limits, recipe.floats)
        comparison, figures = compare(reference, graph, self.checked, known)
        figures = _for_the_caller(graph, figures)
        if self.sequence and min(each.judged_db for each in figures.values()) >= self.min_snr:
            in_use = compare_sequence(reference, graph, self.sequence, known)
            figures = {
                name: min(each, in_use[name], key=lambda f: f.judged_db)
                for name, each in figures.items()
            }
        if graph.float_nodes:
            figures = {name: _capped(each, _FLOAT32_DB) for name, each in figures.items()}
        return Attempt(recipe, reference, graph, comparison, figures)

    def ranked(self, attempt: Attempt) -> list[tuple[str, float]]:
        """Layers by the noise that they cause, the worst first."""
        if self._last_ranked[0] is not attempt:
            self.progress(f"{attempt.db:.1f} dB so far; looking for the layers at fault")
            count = max(interpreter.batch_size(attempt.graph), _FEWEST_BLAMED)
            batch = next(self.checked.spread(count).batches(count))
            shares = blame(attempt.reference, attempt.graph, batch, self.known(attempt.recipe))
            self._last_ranked = attempt, sorted(shares.items(), key=lambda item: -item[1])
        return list(self._last_ranked[1])
