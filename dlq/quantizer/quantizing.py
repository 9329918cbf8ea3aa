"""From a float graph and samples to an int16 graph that reaches the minimum, or to a refusal."""

import math
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

from dlq.core import interpreter
from dlq.core.accuracy import Accuracy, pooled_snr
from dlq.core.chip import Chip
from dlq.core.errors import DlqError
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.head import Head
from dlq.core.precision import Precision
from dlq.ops.boundary import Read, Write
from dlq.quantizer.calibration import observe, takes_frames
from dlq.quantizer.centring import centre_inputs, centre_outputs
from dlq.quantizer.error import Comparison, as_ordinary_int8, with_grain
from dlq.quantizer.formats import float_layers
from dlq.quantizer.judging import Judge
from dlq.quantizer.ladder import Ladder, Steps
from dlq.quantizer.sampling import Split, takes_pictures
from dlq.quantizer.search import WORTH_OF_MARGIN, Attempt, Check, Result, Search
from dlq.quantizer.states import one_sequence, slow_layers

USUAL_MIN_SNR, _LEAST_DEFAULT = 40.0, 25.0  # below the second, answers start to change
_SAMPLES_FOR_LAYERS, _MARGIN_WITHOUT_DATA = 4, 12.0
_STEP_WORDS = {
    Precision.FULL_SUMS: "16-bit weights or wider sums",
    Precision.OWN_SCALES: "a scale for each channel",
    Precision.OWN_SHIFTS: "a shift for each channel",
    Precision.TWO_WORDS: "two int16 words for each value",
}


@dataclass(frozen=True)
class Goal:
    chip: Chip
    head: Head | None
    min_snr: float | None
    accepts_int8: bool  # then the default is what an ordinary int8 conversion reaches
    store_weights: Callable[[Graph], Graph]  # may give layers 8-bit codes
    progress: Callable[[str], None]


@dataclass(frozen=True)
class Quantized:
    best: Attempt
    first: Attempt  # with every layer on its lowest step
    accuracy: Accuracy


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


def _ladder(source: Graph, split: Split, goal: Goal) -> Ladder:
    goal.progress(f"calibrating on {len(split.steering)} samples")
    source = centre_inputs(source, split)
    seen = observe(source, split.steering)
    if (centred := centre_outputs(source, seen)) is not source:
        seen = observe(centred, split.steering)
    return Ladder(goal.store_weights(centred), seen, split, goal.chip)


def _db_with(check: Check, step: Callable[..., Array], **more: object) -> float:
    """What the float graph reaches when `step` runs its layers."""
    judge = check.judge.anew()
    for batch, exact in zip(check.batches, check.exact, strict=True):
        trace = interpreter.trace(judge.graph, batch, partial(step, judge.graph, **more))
        judge.add(exact, {node.output: each for node, each in trace if node.output in exact})
    return min(judge.figures()[port.name].judged_db for port in judge.graph.closed().outputs) // 1


def _best_and_minimum(first: Attempt, start: Attempt, goal: Goal) -> tuple[Attempt, float]:
    search, minimum = first.search, USUAL_MIN_SNR if goal.min_snr is None else goal.min_snr
    check, least, is_default = search.check, _LEAST_DEFAULT, goal.min_snr is None
    if is_default and goal.accepts_int8:
        if not search.ladder.is_lifelike:  # made-up signals overstate what 8-bit weights cost
            least = min(least, _db_with(check, as_ordinary_int8, seen={}))
        least = max(least, _db_with(check, as_ordinary_int8, seen=search.ladder.seen))
        return search.run(start, min(least, minimum)), min(least, minimum)
    may_settle = is_default and start.result.db < minimum and takes_frames(first.graph)
    if not may_settle or (least := max(least, _db_with(check, with_grain))) >= minimum:
        return search.run(start, minimum), minimum
    # An error below what a camera's grain causes is worth only a few more cycles.
    thrifty = replace(search, most_cycles=first.total_cycles * (1 + WORTH_OF_MARGIN))
    best = thrifty.run(start, minimum)
    best = best if best.result.db >= least else search.run(best, least)
    return best, minimum if best.result.db >= minimum else least


def _refusal(first: Attempt, best: Attempt, minimum: float, is_synthetic: bool) -> DlqError:
    figures, pooled = best.result.figures, best.search.check.judge.pooled
    for name in (name for name, snr in pooled.items() if not math.isfinite(snr.signal)):
        return DlqError(
            f"the float model itself gives NaN or infinity for output {name!r} on these samples. "
            "Check --calibrate or --input-range"
        )
    worst = min(figures, key=lambda name: figures[name].judged_db, default=next(iter(pooled)))
    noisiest = sorted(first.shares, key=lambda name: -first.shares[name])[:5]
    advice = "Calibrate on real data with --calibrate" if is_synthetic else "Check the data's scale"
    return DlqError(
        f"output {worst!r} reaches only {best.result.db:.1f} dB, below --min-snr {minimum:g}, even "
        f"with layers in float. The noisiest layers are {', '.join(map(repr, noisiest))}. "
        f"{advice}, or lower --min-snr. Nothing was written"
    )


def _accuracy(best: Attempt, result: Result, split: Split, minimum: float) -> Accuracy:
    source, samples = best.search.ladder.source, best.search.check.samples
    basis = "held out" if split.held_out else "calibration"
    if split.is_synthetic:
        basis = "file" if has_stated_ranges(source) else "synthetic"
    comparison = Comparison(best.reference, best.graph)
    size = interpreter.batch_size(source)
    for batch in samples.spread(max(size, _SAMPLES_FOR_LAYERS)).batches(size):
        comparison.add(batch)
    counts = Counter(best.steps.values())
    mends = [f"gave {counts[s]} layers {words}" for s, words in _STEP_WORDS.items() if counts[s]]
    if any(isinstance(n.op, Read | Write) and n.op.centring for n in best.graph.nodes):
        mends.append("gave the columns of an input or output their own offsets and scales")
    natural, figures = float_layers(source, set()), {} if split.is_synthetic else result.figures
    return Accuracy(
        pooled_snr(figures),
        minimum,
        basis,
        len(split.steering) + len(split.held_out),
        len(result.is_usual),
        {name: round(layer.db, 1) for name, layer in comparison.snr.items()},
        tuple(mends),
        tuple(node.name for node in best.graph.float_nodes if node.name not in natural),
        outputs=figures,
        slower_samples=int((~result.is_usual).sum()) * (not split.is_synthetic),
    )


def quantize_graph(graph: Graph, split: Split, goal: Goal, steps: Steps | None = None) -> Quantized:
    ladder = _ladder(graph, split, goal)
    judge = Judge(ladder.source, goal.head, foresees=True, is_synthetic=split.is_synthetic)
    sequence = one_sequence(ladder.source, split.in_order)
    check = Check(judge, split.steering.spread(split.most_checked), sequence)
    search = Search(ladder, check, goal.chip, goal.progress)
    slow = dict.fromkeys(slow_layers(ladder.source, check.samples), Precision.FLOAT)
    first = Attempt(search, slow)
    start = Attempt(search, {**steps, **slow}) if steps else first
    best, minimum = _best_and_minimum(first, start, goal)
    if best.result.db < minimum:
        raise _refusal(first, best, minimum, split.is_synthetic)
    is_touchy = Precision.TWO_WORDS in best.steps.values()
    if split.is_synthetic and is_touchy and not takes_pictures(graph):
        # Real inputs may then fare worse than made-up ones.
        safer = search.run(best, minimum + _MARGIN_WITHOUT_DATA)
        best = safer if safer.total_cycles < 1.5 * best.total_cycles else best
    result = best.result
    if split.held_out:
        held_out = split.held_out.spread(2 * split.most_checked)
        result = Check(judge.anew(), held_out, None).of(best.graph)
        if result.db < minimum:  # then they must steer too, and no longer give an honest figure
            indices = sorted([*split.steering.indices, *split.held_out.indices])
            steering, none = (replace(split.steering, indices=own) for own in (indices, []))
            most = 3 * split.most_checked
            whole = replace(split, steering=steering, held_out=none, most_checked=most)
            return quantize_graph(graph, whole, goal, best.steps)
        before = best.result.figures
        lower = {n: min(f, before[n], key=lambda f: f.judged_db) for n, f in result.figures.items()}
        result = replace(result, figures=lower)
    return Quantized(best, first, _accuracy(best, result, split, minimum))
