"""Quantizes, measures the result, and mends it until it is accurate enough or cannot be."""

import math
from bisect import bisect_left
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

from dlq.core import interpreter
from dlq.core.accuracy import Accuracy
from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.graph import Graph
from dlq.core.program import lower
from dlq.core.samples import Samples
from dlq.quantizer.calibration import FEWEST_TO_HOLD_OUT, Seen, choose_limits, observe
from dlq.quantizer.error import Comparison, blame, compare, judged_tensors
from dlq.quantizer.formats import apply_formats, float_layers
from dlq.quantizer.mending import mend
from dlq.quantizer.rescaling import rescale

_MOST_CALIBRATED, _MOST_CHECKED, _FEWEST_BLAMED = 2000, 64, 4
# How far a quiet channel is lifted. More is more exact, and clips sooner if it wakes up.
_FEWEST_FOR_CHANNELS, _USUAL_BOOST, _MENDING_BOOST = 16, 8.0, 1024.0
_MENDING_ROUNDS, _MOST_RETRIED = 3, 16
# A few samples measure roughly, so a repair aims this far above the minimum.
_MARGIN_DB = 4.0
# A model with more MACs than this is refused when none of them can stay in int16.
_CHEAP_MACS = 100_000
_FLOAT32_DB = 120.0  # about what float kernels reach, whose sums run in another order


@dataclass(frozen=True)
class Quantized:
    reference: Graph
    graph: Graph
    without_floats: Graph  # before any layer was moved to float, to measure what that costs
    accuracy: Accuracy


@dataclass(frozen=True)
class _Recipe:
    source: Graph
    seen: Mapping[str, Seen]
    mended: frozenset[str] = frozenset()
    floats: frozenset[str] = frozenset()


@dataclass(frozen=True)
class _Attempt:
    recipe: _Recipe
    reference: Graph
    graph: Graph
    comparison: Comparison

    @property
    def output_db(self) -> dict[str, float]:
        most = _FLOAT32_DB if self.graph.float_nodes else math.inf
        return {n: min(db, most) for n, db in self.comparison.output_db(self.reference).items()}

    @property
    def db(self) -> float:
        return min(self.output_db.values())


class Guard:
    def __init__(
        self,
        samples: Samples,
        is_synthetic: bool,
        min_snr: float,
        chip: Chip,
        progress: Callable[[str], None],
    ) -> None:
        self.chip = chip
        self.samples = samples.spread(_MOST_CALIBRATED)
        self.is_synthetic, self.min_snr, self.progress = is_synthetic, min_snr, progress
        self.holds_out = len(self.samples) >= FEWEST_TO_HOLD_OUT
        count = min(len(self.samples) // 4, _MOST_CHECKED) if self.holds_out else len(self.samples)
        self.held_out = self.samples.spread(count)
        self.checked = self.held_out.loaded()

    def run(self, source: Graph) -> Quantized:
        self.progress(f"calibrating on {len(self.samples)} samples")
        seen, unseen = observe(source, self.checked), None
        if self.holds_out:
            others = observe(source, self.samples.without(self.held_out))
            unseen = self._attempt(_Recipe(source, others))
            seen = {name: others[name].merged(seen[name]) for name in seen}
        # The model that is written knows every sample's range, so the worse figure counts.
        first = best = self._attempt(_Recipe(source, seen))
        if first.db < self.min_snr:
            best = self._mend(first)
        without_floats = best.graph
        if best.db < self.min_snr:
            best = self._keep_in_float(best)
        if best is not first and self.holds_out:
            others = observe(best.recipe.source, self.samples.without(self.held_out))
            unseen = self._attempt(replace(best.recipe, seen=others))
        return Quantized(best.reference, best.graph, without_floats, self._accuracy(best, unseen))

    def _attempt(self, recipe: _Recipe) -> _Attempt:
        source = recipe.source
        limits = choose_limits(source, recipe.seen, self.is_synthetic)
        knows_channels = not self.is_synthetic and len(self.samples) >= _FEWEST_FOR_CHANNELS
        boosts = dict.fromkeys(source.tensors, _USUAL_BOOST if knows_channels else 1.0)
        for node in source.nodes:
            if node.name in recipe.mended:
                boosts |= dict.fromkeys((*node.inputs, node.output), _MENDING_BOOST)
        reference, limits = rescale(source, recipe.seen, limits, boosts)
        graph = apply_formats(reference, limits, recipe.floats)
        return _Attempt(recipe, reference, graph, compare(reference, graph, self.checked))

    def _ranked(self, attempt: _Attempt) -> list[tuple[str, float]]:
        """Layers by the noise that they cause, the worst first."""
        self.progress(f"{attempt.db:.1f} dB so far; looking for the layers at fault")
        count = max(interpreter.batch_size(attempt.graph), _FEWEST_BLAMED)
        batch = next(self.checked.spread(count).batches(count))
        shares = blame(attempt.reference, attempt.graph, batch)
        return sorted(shares.items(), key=lambda item: -item[1])

    def _mend(self, best: _Attempt) -> _Attempt:
        goal = self.min_snr + _MARGIN_DB
        for _ in range(_MENDING_ROUNDS):
            ranked, mended = self._ranked(best), best.recipe.mended
            # The mildest layers may stay, while their noise together leaves room for the goal.
            allowed = 10 ** (-goal / 10) / 2
            while ranked and (allowed := allowed - ranked[-1][1]) > 0:
                ranked.pop()
            if not (new := {name for name, _ in ranked} - mended):
                break
            source = mend(best.recipe.source, new)
            seen = observe(source, self.samples)
            attempt = self._attempt(_Recipe(source, seen, mended | new))
            if attempt.db < best.db + 0.5:
                break
            best = attempt
            if best.db >= goal:
                break
        return best

    def _keep_in_float(self, start: _Attempt) -> _Attempt:
        ranked = [name for name, _ in self._ranked(start)]
        source = start.recipe.source
        calls = lower(source, self.chip)
        macs = {node.name: call.macs for node, call in zip(source.nodes, calls, strict=True)}

        def with_floats(names: list[str]) -> _Attempt:
            return self._attempt(replace(start.recipe, floats=frozenset(names)))

        most = with_floats(ranked)
        goal = max(self.min_snr, min(self.min_snr + _MARGIN_DB, most.db))
        if most.db < goal:
            raise DlqError(self._failure(most, "even with every layer in float", ranked))
        count = bisect_left(
            range(len(ranked)), True, key=lambda n: with_floats(ranked[:n]).db >= goal
        )
        chosen = ranked[:count]
        for name in sorted(chosen, key=lambda name: -macs[name])[:_MOST_RETRIED]:
            fewer = [other for other in chosen if other != name]
            if macs[name] and with_floats(fewer).db >= goal:
                chosen = fewer
        if sum(macs.values()) > _CHEAP_MACS and not any(macs[n] for n in ranked if n not in chosen):
            raise DlqError(self._failure(start, "unless all its weights stay in float", ranked))
        return with_floats(chosen)

    def _failure(self, attempt: _Attempt, condition: str, ranked: list[str]) -> str:
        output, db = min(attempt.output_db.items(), key=lambda o: o[1])
        if not math.isfinite(
            attempt.comparison.snr[judged_tensors(attempt.reference)[output]].signal
        ):
            return (
                f"the float model itself gives NaN or infinity for output {output!r} on these "
                "samples. Check --calibrate or --input-range"
            )
        advice = (
            "Calibrate on real data with --calibrate, or"
            if self.is_synthetic
            else "Check the data's scale, or"
        )
        return (
            f"output {output!r} reaches only {db:.1f} dB, below --min-snr {self.min_snr:g}, "
            f"{condition}. The noisiest layers are {', '.join(map(repr, ranked[:5]))}. "
            f"{advice} lower --min-snr. Nothing was written"
        )

    def _accuracy(self, best: _Attempt, unseen: _Attempt | None) -> Accuracy:
        snr, mends = best.output_db, []
        basis = "synthetic" if self.is_synthetic else "held out" if unseen else "calibration"
        if unseen and unseen.db >= self.min_snr:
            others = unseen.output_db
            snr = {name: min(db, others[name]) for name, db in snr.items()}
        elif unseen:
            mends.append(
                f"widened ranges for the held-out samples, which reached {unseen.db:.1f} dB without"
            )
            basis = basis if self.is_synthetic else "calibration"
        if best.recipe.mended:
            count = len(best.recipe.mended)
            mends.append(f"gave {count} noisy layers wider sums or a scale for each channel")
        natural = float_layers(best.recipe.source, set())
        return Accuracy(
            {name: round(db, 1) for name, db in snr.items()},
            self.min_snr,
            basis,
            len(self.samples),
            len(self.checked),
            {name: round(layer.db, 1) for name, layer in best.comparison.snr.items()},
            tuple(mends),
            tuple(node.name for node in best.graph.float_nodes if node.name not in natural),
        )
