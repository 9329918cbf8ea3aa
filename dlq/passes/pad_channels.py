"""Adds channels of zeros, so that layers fill the chip's words or vectors.

It must not fire where a layer that cannot make more channels shares them, or where it costs more
than it saves.
"""

import numpy as np

from dlq.core.chip import Chip
from dlq.core.fixed import Array
from dlq.core.graph import Graph, Node
from dlq.ops.conv import Conv
from dlq.ops.gather import Gather
from dlq.passes.channels import Role, number_channels, rebuild, role_of

_SMALL = 8192  # elements of a tensor or of weights, which may grow to any multiple of themselves


def _can_widen(graph: Graph, node: Node) -> bool:
    is_plain_copy = isinstance(node.op, Gather) and node.op.fill == 0
    return is_plain_copy or role_of(graph, node) in (Role.MIXES, Role.PASSES, Role.JOINS)


def _pays(graph: Graph, chip: Chip, sharing: list[str], channels: int, extra: int) -> bool:
    """`sharing` are the tensors that have the channels."""
    readers = [node for name in sharing for node in graph.readers[name]]
    users = [node for node in readers if role_of(graph, node) in (Role.MIXES, Role.PASSES)]
    convs = [node.op for node in users if isinstance(node.op, Conv)]
    sizes = [*(graph.tensors[name].size for name in sharing), *(op.weights.size for op in convs)]
    if not users or (extra > channels and max(sizes) * (channels + extra) // channels > _SMALL):
        return False
    if chip.has_vectors:
        return True
    depthwise, odd, writing = chip.padding_gains
    saved = sum(
        depthwise * (op.window.taps <= chip.most_quick_taps)
        if op.groups > 1
        else odd * (channels % 2)
        for op in convs
    )
    writers = (graph.producers[name].op for name in sharing)
    spent = sum(op.weights[0].size + writing if isinstance(op, Conv) else writing for op in writers)
    return saved * channels > spent * extra


def pad_channels(graph: Graph, chip: Chip) -> Graph:
    numbers = number_channels(graph)
    count = max(own.max() for own in numbers.values()) + 1
    is_fixed, zeros_after = np.zeros(count, bool), np.zeros(count, int)
    for name, own in numbers.items():
        is_fixed[own] |= not _can_widen(graph, graph.producers[name])

    # Narrow tensors go first, since a concat of them may then need no more.
    for own in sorted(numbers.values(), key=len):
        extra = -(len(own) + zeros_after[own].sum()) % chip.channel_multiple
        if extra and not is_fixed[own[-1]] and not zeros_after[own[-1]]:
            sharing = [name for name, other in numbers.items() if own[-1] in other]
            zeros_after[own[-1]] = extra * _pays(graph, chip, sharing, len(own), extra)

    def take(own: Array) -> Array:
        return np.insert(
            np.arange(len(own)), np.arange(1, len(own) + 1).repeat(zeros_after[own]), -1
        )

    return rebuild(
        graph, {n: take(own) for n, own in numbers.items() if zeros_after[own].any()}, {}
    )
