"""Quantizes, measures the result, and mends it until it is accurate enough or cannot be."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

from dlq.core.accuracy import Accuracy, pooled_snr
from dlq.core.graph import Graph
from dlq.ops.boundary import Read, Write
from dlq.quantizer.calibration import FEWEST_TO_HOLD_OUT, Seen, observe, takes_frames
from dlq.quantizer.centring import centre_ports
from dlq.quantizer.error import db_as_the_file_rounds
from dlq.quantizer.formats import float_layers
from dlq.quantizer.repairs import mended, rescued
from dlq.quantizer.slack import quickened, with_headroom
from dlq.quantizer.states import one_sequence
from dlq.quantizer.stress import stress_samples
from dlq.quantizer.trials import Attempt, Recipe, Trials, merged

_FINER_THAN_THE_FILE_DB = 20.0


@dataclass(frozen=True)
class Quantized:
    reference: Graph
    graph: Graph
    without_floats: Graph  # before any layer was moved to float, to measure what that costs
    accuracy: Accuracy
    first: Graph  # before any mending, with the figure that it had
    first_db: float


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


class Guard(Trials):
    def run(
        self, source: Graph, store_weights: Callable[[Graph], Graph], file_bits: int = 0
    ) -> Quantized:
        """`store_weights` may give layers 8-bit codes, once nothing changes their weights.

        With `file_bits`, a result that is far finer than the file's own needs no float layer.
        """
        self.progress(f"calibrating on {len(self.samples)} samples")
        source, seen, others = self._centred(source)
        self.sequence = one_sequence(source, self.in_order) or []
        source = store_weights(source)
        self.rare = [*stress_samples(source, self.samples), *self.given_rare]
        first = self.attempt(Recipe(source, seen, self.stress(source)))
        best = mended(self, first)
        best = quickened(self, best) if best.db >= self.min_snr else best
        without_floats = best.graph
        file_db = math.inf
        if best.db < self.min_snr:
            if file_bits and self.is_synthetic and has_stated_ranges(source):
                file_db = db_as_the_file_rounds(
                    source, file_bits, self.checked, self.known(first.recipe)
                )
            best = best if best.db >= file_db + _FINER_THAN_THE_FILE_DB else rescued(self, best)
        elif self.holds_out and not self.is_synthetic:
            best = with_headroom(self, best)
        unseen = None
        # The model that is written knows every sample's range, so the worse figure counts.
        if others:
            if best.recipe.seen is not seen:
                others = observe(best.recipe.source, self.samples.without(self.held_out))
            unseen = self.measured(replace(best.recipe, seen=others), self.known(best.recipe))
        accuracy = self._accuracy(best, unseen)
        if best.db < self.min_snr:
            kept = (
                f"kept every layer in int16 below {self.min_snr:g} dB, since the file's own "
                f"rounding gives {file_db:.1f} dB here; --calibrate checks it on real data"
            )
            accuracy = replace(accuracy, mends=(*accuracy.mends, kept))
        return Quantized(best.reference, best.graph, without_floats, accuracy, source, first.db)

    def _centred(self, source: Graph) -> tuple[Graph, dict[str, Seen], dict[str, Seen]]:
        """Also gives what was seen on all samples, and on those that are not held out."""
        checked = observe(source, self.checked)
        # Pictures are slow to observe, and only their model's outputs can need centring.
        is_enough = (
            takes_frames(source)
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
        return merged(others, checked), others

    def _accuracy(self, best: Attempt, unseen: Attempt | None) -> Accuracy:
        figures, mends = best.figures, []
        basis = "synthetic" if self.is_synthetic else "held out" if unseen else "calibration"
        if self.is_synthetic and has_stated_ranges(best.recipe.source):
            basis = "file"
        if unseen and unseen.db >= min(self.min_snr, best.db):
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
