"""What the guard tries on a model that is not accurate enough, from the cheapest on."""

import math
from bisect import bisect_left
from dataclasses import replace
from functools import cache, lru_cache, partial

from dlq.core.errors import DlqError
from dlq.core.fixed import ceil_div
from dlq.core.program import lower
from dlq.core.weights import Arithmetic
from dlq.ops.boundary import Write
from dlq.quantizer.calibration import observe, takes_frames
from dlq.quantizer.eight_bit import rounded_weights
from dlq.quantizer.judging import judged_tensors
from dlq.quantizer.mending import mend
from dlq.quantizer.stress import tame_samples
from dlq.quantizer.trials import MARGIN_DB, Attempt, Recipe, Trials

_MENDING_ROUNDS, _MOST_RETRIED, _RETRIED_MACS = 3, 16, 4_000_000_000
# Of many trials, the one that is chosen has also been lucky.
_FLOAT_MARGIN_DB, _BYTES_MARGIN_DB = 7.0, 2.0
# A model with more MACs than this is refused when none of them can stay in int16.
_CHEAP_MACS = 100_000
_WORTH_OF_NOISE_DB = 3.0
_CYCLES_TO_CONVERT = 20  # a value to float, and back
_SYNTHETIC_PICTURE_SPARE, _CENTRED_ROOM_WITH_FRAMES = 0.25, 10.0


def mended(trials: Trials, best: Attempt) -> Attempt:
    """No camera delivers pure noise, so the room for it goes if it costs too much."""
    recipe = best.recipe
    if best.db >= trials.min_snr:
        return best
    if takes_frames(recipe.source):
        recipe = _without_wild_frames(trials, recipe)
        # The odd frames bound a picture model well enough where all samples are synthetic.
        recipe = replace(recipe, spare=_SYNTHETIC_PICTURE_SPARE) if trials.is_synthetic else recipe
        if any(isinstance(node.op, Write) and node.op.centring for node in recipe.source.nodes):
            recipe = replace(recipe, centred_room=_CENTRED_ROOM_WITH_FRAMES)
        best = best if recipe is best.recipe else trials.attempt(recipe)
        if best.db >= trials.min_snr:
            return best
        narrower = trials.attempt(replace(recipe, stress=recipe.stress[:-1]))
        best = narrower if narrower.db > best.db + _WORTH_OF_NOISE_DB else best
    best = _with_fewer_bytes(trials, best) if best.db < trials.min_snr else best
    return _mend(trials, best) if best.db < trials.min_snr else best


def _with_fewer_bytes(trials: Trials, start: Attempt) -> Attempt:
    """Rounded layers go back to 16 bits, and first those that save the least for their noise."""
    source = start.recipe.source
    sizes = {node.name: rounded_weights(node.op) for node in source.nodes}
    if not any(sizes.values()):
        return start
    shares = {name: share / sizes[name] for name, share in trials.ranked(start) if sizes[name]}
    order = sorted(shares, key=lambda name: -shares[name])

    @cache
    def restored(count: int) -> Attempt:
        return trials.attempt(replace(start.recipe, source=mend(source, set(order[:count]))))

    goal = trials.min_snr + _BYTES_MARGIN_DB
    return restored(bisect_left(range(len(order)), True, key=lambda n: restored(n).db >= goal))


def _without_wild_frames(trials: Trials, recipe: Recipe) -> Recipe:
    tame = list(map(partial(tame_samples, recipe.seen), trials.rare, recipe.stress))
    trials.wild_frames = sum(map(len, trials.rare)) - sum(map(len, tame))
    pairs = zip(trials.rare, tame, recipe.stress, strict=True)
    stress = [seen if new is old else observe(recipe.source, new) for old, new, seen in pairs]
    trials.rare = tame
    return replace(recipe, stress=tuple(stress)) if trials.wild_frames else recipe


def _mend(trials: Trials, best: Attempt) -> Attempt:
    goal = trials.min_snr + MARGIN_DB
    for _ in range(_MENDING_ROUNDS):
        ranked, done = trials.ranked(best), best.recipe.mended
        # The mildest layers may stay, while their noise together leaves room for the goal.
        allowed = 10 ** (-goal / 10) / 2
        while ranked and (allowed := allowed - ranked[-1][1]) > 0:
            ranked.pop()
        if not (new := {name for name, _ in ranked} - done):
            break
        source = mend(best.recipe.source, new)
        recipe = replace(best.recipe, source=source, mended=done | new)
        if source.tensors.keys() != best.recipe.source.tensors.keys():
            seen = observe(source, trials.samples)
            recipe = replace(recipe, seen=seen, stress=trials.stress(source)[: len(recipe.stress)])
        attempt = trials.attempt(recipe)
        if attempt.db < best.db + 1:
            break
        best = attempt
        if best.db >= goal:
            break
    return best


def rescued(trials: Trials, start: Attempt) -> Attempt:
    """Rare inputs may saturate only where the model would otherwise be refused."""
    if (unshared := _with_own_shifts(trials, start)).db >= trials.min_snr:
        return unshared
    try:
        return _keep_in_float(trials, start)
    except DlqError:
        if not start.recipe.stress:
            raise
    plain = trials.attempt(replace(start.recipe, stress=()))
    return plain if plain.db >= trials.min_snr else _keep_in_float(trials, plain)


def _with_own_shifts(trials: Trials, best: Attempt) -> Attempt:
    """A vector's channels share a shift. Leaving the vector unit still beats float by far."""
    source, count = best.recipe.source, 1
    ranked = [name for name, _ in trials.ranked(best)] * (trials.chip.arithmetic.lanes > 1)
    plain = replace(trials.chip, arithmetic=Arithmetic(has_narrow_sums=False))
    while best.db < trials.min_snr and count < 2 * len(ranked):
        nodes = tuple(
            replace(node, op=node.op.for_chip(plain))
            if node.name in ranked[:count] and node.op.has_weights
            else node
            for node in source.nodes
        )
        best, count = (
            trials.attempt(replace(best.recipe, source=replace(source, nodes=nodes))),
            2 * count,
        )
    return best


def _keep_in_float(trials: Trials, start: Attempt) -> Attempt:
    shares, source = dict(trials.ranked(start)), start.recipe.source
    floats, fixed = (
        {node.name: call for node, call in zip(graph.nodes, lower(graph, trials.chip), strict=True)}
        for graph in (source, start.graph)
    )
    macs, ranked = {name: call.macs for name, call in floats.items()}, list(shares)

    def noise_for_its_cost(name: str) -> float:
        slower, faster = (calls[name].cost(*calls[name].box) for calls in (floats, fixed))
        values = floats[name].rows * floats[name].row_size
        return shares[name] / (max(slower - faster, 0) + _CYCLES_TO_CONVERT * values)

    order = sorted(ranked, key=noise_for_its_cost, reverse=True)

    @lru_cache(maxsize=4)
    def with_floats(*names: str) -> Attempt:
        return trials.attempt(replace(start.recipe, floats=frozenset(names)))

    @cache
    def db_with(*names: str) -> float:
        return with_floats(*names).db

    # Where each trial is slow, layers go to float several at a time.
    affordable = _RETRIED_MACS // max(sum(macs.values()) * len(trials.checked), 1)
    step = ceil_div(len(order), _MOST_RETRIED) if affordable < _MOST_RETRIED else 1

    def fewest_for(goal: float) -> list[str]:
        counts = range(0, len(order), step)
        chosen = order[
            : step * bisect_left(counts, True, key=lambda n: db_with(*order[:n]) >= goal)
        ]
        retries = min(affordable, _MOST_RETRIED) * (step == 1)
        for name in sorted(chosen, key=lambda name: -macs[name])[:retries]:
            fewer = [other for other in chosen if other != name]
            if macs[name] and db_with(*fewer) >= goal:
                chosen = fewer
        return chosen

    if (most := db_with(*order)) < trials.min_snr:
        condition = "even with every layer in float"
        raise DlqError(_failure(trials, with_floats(*order), condition, ranked))
    for margin in (_FLOAT_MARGIN_DB, MARGIN_DB):
        chosen = fewest_for(min(trials.min_snr + margin, most))
        if sum(macs.values()) <= _CHEAP_MACS or any(macs[n] for n in order if n not in chosen):
            return with_floats(*chosen)
    raise DlqError(_failure(trials, start, "unless all its weights stay in float", ranked))


def _failure(trials: Trials, attempt: Attempt, condition: str, ranked: list[str]) -> str:
    db, output = min((each.judged_db, name) for name, each in attempt.figures.items())
    if not math.isfinite(attempt.comparison.snr[judged_tensors(attempt.reference)[output]].signal):
        return (
            f"the float model itself gives NaN or infinity for output {output!r} on these "
            "samples. Check --calibrate or --input-range"
        )
    advice = (
        "Calibrate on real data with --calibrate, or"
        if trials.is_synthetic
        else "Check the data's scale, or"
    )
    return (
        f"output {output!r} reaches only {db:.1f} dB, below --min-snr {trials.min_snr:g}, "
        f"{condition}. The noisiest layers are {', '.join(map(repr, ranked[:5]))}. "
        f"{advice} lower --min-snr. Nothing was written"
    )
