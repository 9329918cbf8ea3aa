"""Spends accuracy that nobody needs on speed and on headroom."""

import math
import statistics
from dataclasses import replace

import numpy as np

from dlq.core.accuracy import pooled_snr
from dlq.core.snr import EXACT_DB
from dlq.ops.boundary import Write
from dlq.quantizer.calibration import takes_frames
from dlq.quantizer.error import compare
from dlq.quantizer.judging import judged_tensors, scoring_node
from dlq.quantizer.trials import MARGIN_DB, Attempt, Trials

# What lies above 50 dB is spent on headroom. The rest allows for samples that were not measured.
_ENOUGH_DB, _JUDGED_MARGIN_DB, _ENOUGH_LOGIT_ERROR = 53.0, 13.0, 0.006
_ENOUGH_NEAR_ZERO_DB, _ENOUGH_LAYER_DB, _RARE_MARGIN_DB = 70.0, 50.0, 8.0
_WORTH_OF_SPEED_DB = 1.5
_MOST_SPARE, _LEAST_SLACK_DB = 4.0, 2.0


def _slack_db(trials: Trials, attempt: Attempt) -> float:
    """How much more noise the outputs can bear."""
    enough = max(_ENOUGH_DB, trials.min_snr + MARGIN_DB)
    slacks = [attempt.db - trials.min_snr - _JUDGED_MARGIN_DB]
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
    if not takes_frames(graph):
        known, judged = trials.known(attempt.recipe), judged_tensors(graph)
        for name, each in attempt.figures.items():
            own = known[judged[name]]
            if own and not each.is_score and (np.maximum(own.low, -own.high) < own.spread).all():
                slacks.append(each.judged_db - _ENOUGH_NEAR_ZERO_DB)
    # On a flat frame every pixel rounds alike, so errors add up that elsewhere cancel.
    for samples in trials.rare[: len(attempt.recipe.stress)]:
        if min(slacks) >= 0:
            figures = compare(graph, attempt.graph, samples, trials.known(attempt.recipe))[1]
            scores = [each.judged_db for each in figures.values() if each.is_score]
            slacks += [db - trials.min_snr - _RARE_MARGIN_DB for db in scores]
    return min(slacks)


def quickened(trials: Trials, best: Attempt) -> Attempt:
    """Takes the layers' faster forms, if those cost next to no accuracy."""
    source, least = best.recipe.source, _slack_db(trials, best) - _WORTH_OF_SPEED_DB
    # A mended layer may have needed only its channels' scales, and not its wide sums.
    for kept in dict.fromkeys((frozenset[str](), best.recipe.mended)):
        nodes = [n if n.name in kept else replace(n, op=n.op.made_quick()) for n in source.nodes]
        if all(new.op is old.op for new, old in zip(nodes, source.nodes, strict=True)):
            break
        quick = trials.attempt(replace(best.recipe, source=replace(source, nodes=tuple(nodes))))
        after = pooled_snr(quick.figures)
        lost = [db - after[name] for name, db in pooled_snr(best.figures).items()]
        is_close = _slack_db(trials, quick) >= least and max(lost, default=0) <= _WORTH_OF_SPEED_DB
        if quick.db >= trials.min_snr and is_close:
            return quick
    return best


def with_headroom(trials: Trials, best: Attempt) -> Attempt:
    """Each 6 dB that the outputs can spare doubles the ranges."""
    slack, ceiling = _slack_db(trials, best), _MOST_SPARE
    for _ in range(2):
        spare = min(best.recipe.spare * 10 ** (min(slack, 40) / 20), ceiling)
        spare = 2 ** (math.floor(4 * math.log2(spare)) / 4)
        if slack < _LEAST_SLACK_DB or spare <= best.recipe.spare:
            break
        attempt = trials.attempt(replace(best.recipe, spare=spare))
        if (left := _slack_db(trials, attempt)) >= 0:
            best, slack = attempt, left
        else:
            ceiling = spare * 10 ** (max(left, -40) / 20) / 1.2
    return best
