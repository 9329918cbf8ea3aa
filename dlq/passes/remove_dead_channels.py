"""Takes out channels that are constant or unread, and folds what they add into the next bias.

Only the weights decide, so the result holds for every input. A channel's swing is how far it moves
when the model's inputs do, and its influence is how far the outputs move when it does. Their
product does not change when one layer scales a channel down and the next scales it up again.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node
from dlq.ops.conv import Conv
from dlq.passes.channels import Role, number_channels, rebuild, role_of

# Of the strongest channel beside it. A step of int16 is 2^-15, and the rest allows for any
# difference between the usual gains, which these are, and those of the worst input.
_NEGLIGIBLE = 2.0**-50
_TINY = 1e-150


@dataclass(frozen=True)
class Removed:
    channels: int
    weights: int
    all_weights: int


def _is_understood(graph: Graph, node: Node) -> bool:
    role = role_of(graph, node)
    return role in (Role.MIXES, Role.JOINS) or (
        role is Role.PASSES and bool(np.isfinite(node.op.gain).all())
    )


class _Analysis:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.levels: dict[str, Array] = {}  # with all the model's inputs at 0
        self.swings: dict[str, Array] = {}
        for node in graph.nodes:
            if node.output not in graph.port_tensors:
                self.levels[node.output], self.swings[node.output] = self._follow(node)

    def swing_seen(self, node: Node, name: str) -> Array:
        """To a layer with padding, a level that is not 0 moves from pixel to pixel."""
        return np.hypot(self.swings[name], self.levels[name] * node.op.sees_padding)

    def _follow(self, node: Node) -> tuple[Array, Array]:
        op, role, count = (
            node.op,
            role_of(self.graph, node),
            self.graph.tensors[node.output].shape[2],
        )
        if not _is_understood(self.graph, node):
            return np.zeros(count), np.ones(count)
        levels = [self.levels[name] for name in node.inputs]
        swings = [self.swing_seen(node, name) for name in node.inputs]
        if role is Role.JOINS:
            return np.concatenate(levels), np.concatenate(swings)
        if role is Role.PASSES:
            return op.at_rest(*levels), op.gain * np.sum(swings, axis=0)
        assert isinstance(op, Conv)
        level = op.at_rest(np.tile(levels[0], op.window.channels // len(levels[0])))
        return level, np.sqrt(op.squared_gains(len(levels[0])) @ np.square(swings[0]))

    def needed(self) -> list[tuple[str, Array]]:
        """Tensors, each with the channels that one of its readers cannot do without."""
        graph, needs = self.graph, []
        influences: dict[str, Array] = defaultdict(lambda: np.zeros(1))
        for node in reversed(graph.nodes):
            role, start, after = role_of(graph, node), 0, influences[node.output]
            for name in (name for name in node.inputs if name in self.swings):
                swing = self.swing_seen(node, name)
                if not _is_understood(graph, node):
                    influence = 1 / np.maximum(swing, _TINY)
                    needs.append((name, np.ones(len(swing), bool)))
                elif role is Role.PASSES:
                    influence = after * node.op.gain
                elif role is Role.JOINS:
                    influence, start = after[start : start + len(swing)], start + len(swing)
                else:
                    assert isinstance(node.op, Conv)
                    influence = np.sqrt(np.square(after) @ node.op.squared_gains(len(swing)))
                    weight = swing * influence
                    needs.append((name, ~(weight < _NEGLIGIBLE * weight.max())))
                influences[name] = np.maximum(influences[name], influence)
        return needs


def remove_dead_channels(graph: Graph) -> tuple[Graph, Removed]:
    with np.errstate(all="ignore"):
        analysis, numbers = _Analysis(graph), number_channels(graph)
        needs = analysis.needed()
    is_needed = np.zeros(max(own.max() for own in numbers.values()) + 1, bool)
    for name, channels in needs:
        is_needed[numbers[name][channels | ~np.isfinite(analysis.levels[name])]] = True
    for name, own in numbers.items():
        is_fixed = not _is_understood(graph, graph.producers[name])
        is_needed[own if is_fixed else own[: int(not is_needed[own].any())]] = True

    takes = {
        n: np.flatnonzero(is_needed[own]) for n, own in numbers.items() if not is_needed[own].all()
    }
    smaller = rebuild(graph, takes, analysis.levels)
    before, after = (
        sum(node.op.weights.size for node in each.nodes if isinstance(node.op, Conv))
        for each in (graph, smaller)
    )
    used = np.unique(np.concatenate(list(numbers.values())))
    return smaller, Removed(int(np.count_nonzero(~is_needed[used])), before - after, before)
