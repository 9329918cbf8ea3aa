"""Climbs the precision ladder where that removes the most error for its cost."""

import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from operator import attrgetter

import numpy as np

from dlq.core import interpreter
from dlq.core.accuracy import Figures, pooled_snr
from dlq.core.call import Call
from dlq.core.chip import Chip
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.precision import Precision
from dlq.core.program import lower
from dlq.core.samples import Samples
from dlq.core.snr import EXACT_DB
from dlq.core.status import Status
from dlq.quantizer.error import blame, fixed_values, float_values, stuck_tensors, taken
from dlq.quantizer.judging import Judge
from dlq.quantizer.ladder import Ladder, Steps, steps_of
from dlq.quantizer.states import on_its_own

# A few samples measure roughly, so the search aims higher, as long as that costs little.
_MARGIN_DB, WORTH_OF_MARGIN = 3.0, 0.2
_FLOAT32_DB = 120.0  # about what float kernels reach, whose sums run in another order
_MOST_REFUSED = 0.01
_FEWEST_BLAMED, _CHOICES = 2, 15


@dataclass(frozen=True)
class Result:
    figures: dict[str, Figures]  # a ring counts only by what it does to the outputs
    is_usual: Array  # for each sample
    stuck: Counter[str]  # the tensors that saturate in every pass, if that is not rare

    @property
    def db(self) -> float:
        each = [figures.judged_db for figures in self.figures.values()]
        return min(each) if each and not self.stuck else -EXACT_DB

    @property
    def pooled_db(self) -> float:
        return min(pooled_snr(self.figures).values(), default=self.db)


class Check:
    """Some samples, and what the float graph gives for them."""

    def __init__(self, judge: Judge, samples: Samples, sequence: Sequence[Array] | None) -> None:
        """On `sequence`, a graph goes on from its own states, so that errors build up as in use."""
        self.judge, self.samples, self.sequence = judge, samples.loaded(), sequence
        batches = [*self.samples.batches(interpreter.batch_size(judge.graph))]
        self.batches = [*batches, sequence] if sequence else batches
        self.exact = [float_values(judge.graph, batch, judge.tensors) for batch in self.batches]
        for exact in self.exact[: len(batches)]:
            judge.add(exact, exact)

    def of(self, graph: Graph) -> Result:
        judges, usual, refused, stuck = [self.judge.anew()], [], 0, Counter[str]()
        for batch, exact in zip(self.batches, self.exact, strict=True):
            if batch is self.sequence:
                judges.append(self.judge.anew())
                batch = on_its_own(graph, batch)
            actual, inference = fixed_values(graph, batch, self.judge.tensors)
            good = inference.statuses == Status.OK
            judges[-1].add(taken(exact, good), taken(actual, good))
            usual.append(inference.is_usual)
            refused += int((inference.statuses == Status.ERROR_SATURATED).sum())
            stuck += stuck_tensors(graph, inference, self.judge.graph.tensors)
        found = [judge.figures() for judge in judges if judge.samples]
        names = [port.name for port in graph.closed().outputs] * bool(found)
        figures = {n: min((each[n] for each in found), key=lambda f: f.judged_db) for n in names}
        if graph.float_nodes:
            figures = {name: each.capped(_FLOAT32_DB) for name, each in figures.items()}
        is_rare = refused <= _MOST_REFUSED * len(self.samples)
        is_usual = np.concatenate(usual)[: len(self.samples)]
        return Result(figures, is_usual, Counter() if is_rare else stuck)


class Attempt:
    def __init__(self, search: "Search", steps: Steps) -> None:
        self.search, self.steps = search, steps
        self.reference, self.graph, self.owners = search.ladder.build(steps)

    @cached_property
    def result(self) -> Result:
        return self.search.check.of(self.graph)

    @cached_property
    def calls(self) -> list[Call]:
        return lower(self.graph, self.search.chip)

    @cached_property
    def cycles(self) -> dict[str, float]:
        """By layer, with its flash stalls, its parts, and the conversions before it."""
        chip, cycles, pending = self.search.chip, dict.fromkeys(self.owners.values(), 0.0), 0.0
        for node, call in zip(self.graph.nodes, self.calls, strict=True):
            pending += call.cost(*call.box)
            pending += chip.fetch_cycles(call.constant_bytes)
            if node.name in self.owners:
                cycles[self.owners[node.name]] += pending
                pending = 0.0
        return cycles

    @property
    def total_cycles(self) -> float:
        return sum(self.cycles.values())

    @cached_property
    def shares(self) -> dict[str, float]:
        """By layer: the noise that it causes."""
        check, result = self.search.check, self.result
        self.search.progress(f"{result.db:.1f} dB so far; looking for the layers at fault")
        usual = np.flatnonzero(result.is_usual).tolist() or check.samples.indices
        count = max(interpreter.batch_size(self.graph), _FEWEST_BLAMED)
        batch = check.samples.read(Samples(check.samples.read, usual).spread(count).indices)
        shares = dict.fromkeys(self.owners.values(), 0.0)
        for name, share in blame(self.reference, self.graph, batch, check.judge).items():
            shares[self.owners[name]] += share
        for tensor in result.stuck.keys() & self.reference.producers.keys():
            for node in (self.reference.producers[tensor], *self.reference.readers[tensor]):
                shares[self.owners[node.name]] = math.inf
        return shares


@dataclass(frozen=True)
class Search:
    ladder: Ladder
    check: Check
    chip: Chip
    progress: Callable[[str], None]
    most_cycles: float = math.inf

    def run(self, first: Attempt, minimum: float) -> Attempt:
        """The best that it finds, which may be below `minimum`."""
        best, ceilings = first, [step for step in Precision if step >= Precision.FULL_SUMS]
        if first.result.db >= minimum:
            for ceiling in ceilings[: 1 if self.check.judge.is_synthetic else 2]:
                if best.result.db < minimum + _MARGIN_DB:
                    best = self._climb(best, ceiling, minimum)
        # One layer may hide what the cheap steps can do for the others, so it goes first.
        elif culprits := {n for n, s in first.shares.items() if s > sum(first.shares.values()) / 5}:
            for ceiling in ceilings[:-1]:
                steps = {n: s for n, s in self._moves(first, ceiling).items() if n in culprits}
                own = Attempt(self, {**first.steps, **steps}) if steps else best
                most = min(first.total_cycles * (1 + WORTH_OF_MARGIN), self.most_cycles)
                if own.total_cycles < most and own.result.db > best.result.db + _MARGIN_DB:
                    return self.run(own, minimum)
        for ceiling in ceilings:
            if best.result.db < minimum:
                best = self._climb(best, ceiling, minimum)
        return best

    def _moves(self, start: Attempt, ceiling: Precision) -> dict[str, Precision]:
        """A layer that has no two words goes to float in their place."""
        moves = {}
        for node in self.ladder.source.nodes:
            own = steps_of(node.op)
            is_float = ceiling == Precision.TWO_WORDS and ceiling not in own
            step = Precision.FLOAT if is_float else ceiling
            if step in own and step > start.steps.get(node.name, own[0]):
                moves[node.name] = step
        return moves

    def _climb(self, start: Attempt, ceiling: Precision, minimum: float) -> Attempt:
        if not (moves := self._moves(start, ceiling)):
            return start
        top, sizes = Attempt(self, {**start.steps, **moves}), self.ladder.source.tensors
        costs = {
            node.name: max(top.cycles[node.name] - start.cycles[node.name], 0)
            + sizes[node.output].size * (1 if ceiling < Precision.TWO_WORDS else 20)
            for node in self.ladder.source.nodes
            if node.name in moves
        }
        is_short = start.result.db < minimum
        order = sorted(moves, key=lambda name: -start.shares[name] / costs[name])
        spent = np.cumsum([costs[name] for name in order])
        spare = WORTH_OF_MARGIN * sum(call.cost(*call.box) for call in start.calls)
        room = self.most_cycles - start.total_cycles if is_short else spare
        if not (order := order[: np.searchsorted(spent, room)]):
            return start

        @cache
        def with_first(count: int) -> Attempt:
            chosen = {name: moves[name] for name in order[:count]}
            return top if count == len(moves) else Attempt(self, {**start.steps, **chosen})

        most = with_first(len(order)).result
        reaches, is_limited = most.db >= minimum, is_short and self.most_cycles < math.inf
        is_last_hope = ceiling == Precision.FLOAT and not is_limited
        if not reaches and ceiling > Precision.OWN_SCALES and not is_last_hope:
            return start
        # The worst error hangs on a few values, which is too much chance to show a small gain.
        measure = attrgetter("pooled_db" if is_limited and not reaches else "db")
        if measure(most) < measure(start.result) + 1 and not (is_short and reaches):
            return start
        budgets = np.geomspace(spent[0], spent[len(order) - 1], _CHOICES)
        if is_short:  # a finer choice would save next to nothing, and be made by chance
            budgets = np.ceil(budgets / (spare / 10)) * (spare / 10)
        counts = sorted({*np.searchsorted(spent, budgets[:-1], "right").tolist(), len(order)} - {0})

        def is_enough(at: int) -> bool:
            """Those that bring nearly as much as all of them will do."""
            result, is_last = with_first(counts[at]).result, spent[counts[at + 1] - 1] > spare
            if not reaches:
                return measure(result) >= measure(most) - 1
            aim = minimum if is_last else minimum + 2 * _MARGIN_DB
            return result.db >= min(aim, max(most.db - 1, minimum))

        return with_first(counts[bisect_left(range(len(counts) - 1), True, key=is_enough)])
