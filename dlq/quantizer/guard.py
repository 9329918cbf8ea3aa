"""Quantizes, measures the result, and mends it until it is accurate enough or cannot be."""

import math
import statistics
from bisect import bisect_left
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial, reduce

import numpy as np

from dlq.core import interpreter
from dlq.core.accuracy import Accuracy, Figures, pooled_snr
from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.fixed import Array, ceil_div
from dlq.core.graph import Graph
from dlq.core.program import lower
from dlq.core.samples import Samples
from dlq.core.snr import EXACT_DB
from dlq.core.weights import Arithmetic
from dlq.ops.boundary import Read, Write
from dlq.quantizer.calibration import FEWEST_TO_HOLD_OUT, Seen, choose_ranges, observe
from dlq.quantizer.centring import centre_ports
from dlq.quantizer.error import Comparison, Known, blame, compare, compare_sequence
from dlq.quantizer.formats import apply_formats, float_layers
from dlq.quantizer.judging import judged_tensors, scoring_node
from dlq.quantizer.mending import mend
from dlq.quantizer.rescaling import rescale
from dlq.quantizer.states import one_sequence
from dlq.quantizer.stress import stress_samples, tame_samples

_MOST_CALIBRATED, _MOST_CHECKED, _FEWEST_BLAMED = 2000, 64, 4
# How far a quiet channel is lifted. More is more exact, and clips sooner if it wakes up.
_FEWEST_FOR_CHANNELS, _USUAL_BOOST, _MENDING_BOOST = 16, 8.0, 1024.0
_MENDING_ROUNDS, _MOST_RETRIED, _RETRIED_MACS = 3, 16, 4_000_000_000
# A few samples measure roughly, so a repair aims this far above the minimum.
_MARGIN_DB = 4.0
_FLOAT_MARGIN_DB = 7.0  # of many trials, the one that is chosen has also been lucky
# A model with more MACs than this is refused when none of them can stay in int16.
_CHEAP_MACS = 100_000
# What lies above 50 dB is spent on headroom. The rest allows for samples that were not measured.
_ENOUGH_DB, _JUDGED_MARGIN_DB, _ENOUGH_LOGIT_ERROR = 53.0, 13.0, 0.006
_WORTH_OF_NOISE_DB = 3.0
_WORTH_OF_SPEED_DB = 1.5
_SYNTHETIC_PICTURE_SPARE = 0.25
_MOST_WIDENINGS = 6
_ENOUGH_NEAR_ZERO_DB = 70.0
_ENOUGH_LAYER_DB, _RARE_MARGIN_DB = 50.0, 8.0
_MOST_SPARE, _LEAST_SLACK_DB = 4.0, 2.0
_SYNTHETIC_SPREAD = 0.25  # of a column's magnitude
_FLOAT32_DB = 120.0  # about what float kernels reach, whose sums run in another order


@dataclass(frozen=True)
class Quantized:
    reference: Graph
    graph: Graph
    without_floats: Graph  # before any layer was moved to float, to measure what that costs
    accuracy: Accuracy
    first: Graph  # before any mending, with the figure that it had
    first_db: float


@dataclass(frozen=True)
class _Recipe:
    source: Graph
    seen: Mapping[str, Seen]
    stress: tuple[Mapping[str, Seen], ...]  # on each kind of rare but legal input that must fit
    mended: frozenset[str] = frozenset()
    floats: frozenset[str] = frozenset()
    spare: float = 1.0
    widened: Mapping[str, float] = field(default_factory=dict)  # by tensor: a factor on its range


@dataclass(frozen=True)
class _Attempt:
    recipe: _Recipe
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


def _merged(first: Mapping[str, Seen], second: Mapping[str, Seen]) -> dict[str, Seen]:
    return {name: seen.merged(second[name]) for name, seen in first.items()}


def has_stated_ranges(graph: Graph) -> bool:
    """Whether the file gives the range of each input, and of most layers with weights."""
    reads = [graph.readers[port.tensor][0] for port in graph.inputs if not port.is_state]
    recurrent = {n.inputs[0] for n in graph.nodes if n.op.is_state(1)}  # gates bound themselves
    layers = [
        node
        for node in graph.nodes
        if node.op.has_weights and recurrent.isdisjoint((node.output, node.inputs[0]))
    ]
    stated = [bool(graph.tensors[n.output].span) or n.op.bound < math.inf for n in layers]
    return all(graph.tensors[n.output].span for n in reads) and 2 * sum(stated) >= len(stated)


class Guard:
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
        self.rare, self._given_rare = list[Samples](), rare
        self.wild_frames = 0
        self._in_order, self._sequence = samples, list[Array]()
        self._last_ranked: tuple[_Attempt | None, list[tuple[str, float]]] = None, []

    def run(self, source: Graph, store_weights: Callable[[Graph], Graph]) -> Quantized:
        """`store_weights` may give layers 8-bit codes, once nothing changes their weights."""
        self.progress(f"calibrating on {len(self.samples)} samples")
        source, seen, others = self._centred(source)
        self._sequence = one_sequence(source, self._in_order) or []
        source = store_weights(source)
        self.rare = [*stress_samples(source, self.samples), *self._given_rare]
        first = self._attempt(_Recipe(source, seen, self._stress(source)))
        best = self._mended(first)
        best = self._quickened(best) if best.db >= self.min_snr else best
        without_floats = best.graph
        if best.db < self.min_snr:
            best = self._rescued(best)
        elif self.holds_out and not self.is_synthetic:
            best = self._with_headroom(best)
        unseen = None
        # The model that is written knows every sample's range, so the worse figure counts.
        if others:
            if best.recipe.seen is not seen:
                others = observe(best.recipe.source, self.samples.without(self.held_out))
            unseen = self._measured(replace(best.recipe, seen=others), self._known(best.recipe))
        accuracy = self._accuracy(best, unseen)
        return Quantized(best.reference, best.graph, without_floats, accuracy, source, first.db)

    def _centred(self, source: Graph) -> tuple[Graph, dict[str, Seen], dict[str, Seen]]:
        """Also gives what was seen on all samples, and on those that are not held out."""
        checked = observe(source, self.checked)
        # Pictures are slow to observe, and only their model's outputs can need centring.
        is_enough = (
            self._takes_frames(source)
            and len(source.inputs) == 1
            and len(self.checked) >= FEWEST_TO_HOLD_OUT
        )
        seen = None if is_enough else self._on_all(source, checked)
        centred = centre_ports(source, seen[0] if seen else checked, not self.is_synthetic)
        if centred is not source:
            seen, checked = None, observe(centred, self.checked)
        return centred, *(seen or self._on_all(centred, checked))

    def _on_all(
        self, source: Graph, checked: dict[str, Seen]
    ) -> tuple[dict[str, Seen], dict[str, Seen]]:
        if not self.holds_out:
            return checked, {}
        others = observe(source, self.samples.without(self.held_out))
        return _merged(others, checked), others

    def _known(self, recipe: _Recipe) -> Known:
        """Synthetic inputs may hardly move an output that real ones would move."""
        share = _SYNTHETIC_SPREAD * self.is_synthetic
        known = {name: recipe.seen[name].moments for name in judged_tensors(recipe.source).values()}
        return {name: each and each.with_least_spread(share) for name, each in known.items()}

    def _stress(self, source: Graph) -> tuple[Mapping[str, Seen], ...]:
        return tuple(observe(source, samples) for samples in self.rare)

    def _mended(self, best: _Attempt) -> _Attempt:
        """No camera delivers pure noise, so the room for it goes if it costs too much."""
        recipe = best.recipe
        if best.db >= self.min_snr:
            return best
        if self._takes_frames(recipe.source):
            recipe = self._without_wild_frames(recipe)
            # The odd frames bound a picture model well enough where all samples are synthetic.
            recipe = (
                replace(recipe, spare=_SYNTHETIC_PICTURE_SPARE) if self.is_synthetic else recipe
            )
            best = self._attempt(recipe) if self.wild_frames or self.is_synthetic else best
            if best.db >= self.min_snr:
                return best
            narrower = self._attempt(replace(recipe, stress=recipe.stress[:-1]))
            best = narrower if narrower.db > best.db + _WORTH_OF_NOISE_DB else best
        return self._mend(best) if best.db < self.min_snr else best

    @staticmethod
    def _takes_frames(graph: Graph) -> bool:
        return any(isinstance(node.op, Read) and node.op.image for node in graph.nodes)

    def _without_wild_frames(self, recipe: _Recipe) -> _Recipe:
        tame = list(map(partial(tame_samples, recipe.seen), self.rare, recipe.stress))
        self.wild_frames = sum(map(len, self.rare)) - sum(map(len, tame))
        pairs = zip(self.rare, tame, recipe.stress, strict=True)
        stress = [seen if new is old else observe(recipe.source, new) for old, new, seen in pairs]
        self.rare = tame
        return replace(recipe, stress=tuple(stress))

    def _rescued(self, start: _Attempt) -> _Attempt:
        """Rare inputs may saturate only where the model would otherwise be refused."""
        if (unshared := self._with_own_shifts(start)).db >= self.min_snr:
            return unshared
        try:
            return self._keep_in_float(start)
        except DlqError:
            if not start.recipe.stress:
                raise
        plain = self._attempt(replace(start.recipe, stress=()))
        return plain if plain.db >= self.min_snr else self._keep_in_float(plain)

    def _with_own_shifts(self, best: _Attempt) -> _Attempt:
        """A vector's channels share a shift. Leaving the vector unit still beats float by far."""
        source, count = best.recipe.source, 1
        ranked = [name for name, _ in self._ranked(best)] * (self.chip.arithmetic.lanes > 1)
        plain = replace(self.chip, arithmetic=Arithmetic(has_narrow_sums=False))
        while best.db < self.min_snr and count < 2 * len(ranked):
            nodes = tuple(
                replace(node, op=node.op.for_chip(plain))
                if node.name in ranked[:count] and node.op.has_weights
                else node
                for node in source.nodes
            )
            best, count = (
                self._attempt(replace(best.recipe, source=replace(source, nodes=nodes))),
                2 * count,
            )
        return best

    def _quickened(self, best: _Attempt) -> _Attempt:
        """Takes the layers' faster forms, if those cost next to no accuracy."""
        source, least = best.recipe.source, self._slack_db(best) - _WORTH_OF_SPEED_DB
        # A mended layer may have needed only its channels' scales, and not its wide sums.
        for kept in dict.fromkeys((frozenset[str](), best.recipe.mended)):
            nodes = [
                n if n.name in kept else replace(n, op=n.op.made_quick()) for n in source.nodes
            ]
            if all(new.op is old.op for new, old in zip(nodes, source.nodes, strict=True)):
                break
            quick = self._attempt(replace(best.recipe, source=replace(source, nodes=tuple(nodes))))
            after = pooled_snr(quick.figures)
            lost = [db - after[name] for name, db in pooled_snr(best.figures).items()]
            is_close = self._slack_db(quick) >= least and max(lost, default=0) <= _WORTH_OF_SPEED_DB
            if quick.db >= self.min_snr and is_close:
                return quick
        return best

    def _slack_db(self, attempt: _Attempt) -> float:
        """How much more noise the outputs can bear."""
        enough = max(_ENOUGH_DB, self.min_snr + _MARGIN_DB)
        slacks = [attempt.db - self.min_snr - _JUDGED_MARGIN_DB]
        slacks += [db - enough for db in pooled_snr(attempt.figures).values()]
        # With few samples the outputs' own figures vary widely, and the layers' do not.
        layers = [layer.db for layer in attempt.comparison.snr.values()]
        slacks.append(statistics.median(layers) - _ENOUGH_LAYER_DB)
        # A few confident samples hide a classifier's noise, which its logits always show.
        graph = attempt.reference
        for node in graph.nodes:
            if isinstance(node.op, Write) and (score := scoring_node(graph, node.inputs[0])):
                logits = attempt.comparison.snr[score.inputs[0]]
                noise = logits.noise / max(logits.count, 1) / _ENOUGH_LOGIT_ERROR**2
                slacks.append(-10 * math.log10(noise) if noise > 0 else EXACT_DB)
        # Quiet readings bring such an output close to zero, where it is coarse with no status.
        if not self._takes_frames(graph):
            known, judged = self._known(attempt.recipe), judged_tensors(graph)
            for name, each in attempt.figures.items():
                own = known[judged[name]]
                if (
                    own
                    and not each.is_score
                    and (np.maximum(own.low, -own.high) < own.spread).all()
                ):
                    slacks.append(each.judged_db - _ENOUGH_NEAR_ZERO_DB)
        # On a flat frame every pixel rounds alike, so errors add up that elsewhere cancel.
        for samples in self.rare[: len(attempt.recipe.stress)]:
            if min(slacks) >= 0:
                figures = compare(graph, attempt.graph, samples, self._known(attempt.recipe))[1]
                scores = [each.judged_db for each in figures.values() if each.is_score]
                slacks += [db - self.min_snr - _RARE_MARGIN_DB for db in scores]
        return min(slacks)

    def _with_headroom(self, best: _Attempt) -> _Attempt:
        """Each 6 dB that the outputs can spare doubles the ranges."""
        slack, ceiling = self._slack_db(best), _MOST_SPARE
        for _ in range(2):
            spare = min(best.recipe.spare * 10 ** (min(slack, 40) / 20), ceiling)
            spare = 2 ** (math.floor(4 * math.log2(spare)) / 4)
            if slack < _LEAST_SLACK_DB or spare <= best.recipe.spare:
                break
            attempt = self._attempt(replace(best.recipe, spare=spare))
            if (left := self._slack_db(attempt)) >= 0:
                best, slack = attempt, left
            else:
                ceiling = spare * 10 ** (max(left, -40) / 20) / 1.2
        return best

    def _attempt(self, recipe: _Recipe) -> _Attempt:
        """A tensor that cancels to almost nothing in float must still hold its inputs' noise."""
        attempt = self._measured(recipe, self._known(recipe))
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
            attempt = self._measured(recipe, self._known(recipe))
        return attempt

    def _measured(self, recipe: _Recipe, known: Known) -> _Attempt:
        source, stress = recipe.source, reduce(_merged, recipe.stress) if recipe.stress else None
        ranges = choose_ranges(source, recipe.seen, self.is_synthetic, stress, recipe.spare)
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
        if self._sequence and min(each.judged_db for each in figures.values()) >= self.min_snr:
            in_use = compare_sequence(reference, graph, self._sequence, known)
            figures = {
                name: min(each, in_use[name], key=lambda f: f.judged_db)
                for name, each in figures.items()
            }
        if graph.float_nodes:
            figures = {name: _capped(each, _FLOAT32_DB) for name, each in figures.items()}
        return _Attempt(recipe, reference, graph, comparison, figures)

    def _ranked(self, attempt: _Attempt) -> list[tuple[str, float]]:
        """Layers by the noise that they cause, the worst first."""
        if self._last_ranked[0] is not attempt:
            self.progress(f"{attempt.db:.1f} dB so far; looking for the layers at fault")
            count = max(interpreter.batch_size(attempt.graph), _FEWEST_BLAMED)
            batch = next(self.checked.spread(count).batches(count))
            shares = blame(attempt.reference, attempt.graph, batch, self._known(attempt.recipe))
            self._last_ranked = attempt, sorted(shares.items(), key=lambda item: -item[1])
        return list(self._last_ranked[1])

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
            recipe = replace(best.recipe, source=source, mended=mended | new)
            if source.tensors.keys() != best.recipe.source.tensors.keys():
                seen = observe(source, self.samples)
                recipe = replace(
                    recipe, seen=seen, stress=self._stress(source)[: len(recipe.stress)]
                )
            attempt = self._attempt(recipe)
            if attempt.db < best.db + 1:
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

        @lru_cache(maxsize=4)
        def with_floats(*names: str) -> _Attempt:
            return self._attempt(replace(start.recipe, floats=frozenset(names)))

        most = with_floats(*ranked)
        goal = max(self.min_snr, min(self.min_snr + _FLOAT_MARGIN_DB, most.db))
        if most.db < goal:
            raise DlqError(self._failure(most, "even with every layer in float", ranked))
        # Where each trial is slow, layers go to float several at a time.
        affordable = _RETRIED_MACS // max(sum(macs.values()) * len(self.checked), 1)
        step = ceil_div(len(ranked), _MOST_RETRIED) if affordable < _MOST_RETRIED else 1
        count = step * bisect_left(
            range(0, len(ranked), step), True, key=lambda n: with_floats(*ranked[:n]).db >= goal
        )
        chosen, retries = ranked[:count], min(affordable, _MOST_RETRIED) * (step == 1)
        for name in sorted(chosen, key=lambda name: -macs[name])[:retries]:
            fewer = [other for other in chosen if other != name]
            if macs[name] and with_floats(*fewer).db >= goal:
                chosen = fewer
        if sum(macs.values()) > _CHEAP_MACS and not any(macs[n] for n in ranked if n not in chosen):
            raise DlqError(self._failure(start, "unless all its weights stay in float", ranked))
        return with_floats(*chosen)

    def _failure(self, attempt: _Attempt, condition: str, ranked: list[str]) -> str:
        db, output = min((each.judged_db, name) for name, each in attempt.figures.items())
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
        figures, mends = best.figures, []
        basis = "synthetic" if self.is_synthetic else "held out" if unseen else "calibration"
        if self.is_synthetic and has_stated_ranges(best.recipe.source):
            basis = "file"
        if unseen and unseen.db >= self.min_snr:
            figures = {
                name: min(each, unseen.figures[name], key=lambda f: f.judged_db)
                for name, each in figures.items()
            }
        elif unseen:
            mends.append(
                f"widened ranges for the held-out samples, which reached {unseen.db:.1f} dB without"
            )
            basis = basis if self.is_synthetic else "calibration"
        if any(isinstance(n.op, Read | Write) and n.op.centring for n in best.graph.nodes):
            mends.append("gave the columns of an input or output their own offsets and scales")
        if len(best.recipe.stress) < len(self.rare):
            mends.append("narrowed ranges for accuracy, so extreme frames or states may saturate")
        if self.wild_frames:
            mends.append(
                f"left no room for {self.wild_frames} of its odd test frames, on which the float "
                "model itself runs wild; such a frame gives DLQ_ERROR_SATURATED"
            )
        if best.recipe.mended:
            count = len(best.recipe.mended)
            mends.append(f"gave {count} noisy layers wider sums or a scale for each channel")
        natural = float_layers(best.recipe.source, set())
        return Accuracy(
            pooled_snr(figures),
            self.min_snr,
            basis,
            len(self.samples),
            len(self.checked),
            {name: round(layer.db, 1) for name, layer in best.comparison.snr.items()},
            tuple(mends),
            tuple(node.name for node in best.graph.float_nodes if node.name not in natural),
            outputs=figures,
        )
