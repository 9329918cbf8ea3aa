"""Every rewrite of a graph, in its order. Each function is one stretch of the list."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np

from dlq.core.chip import Chip
from dlq.core.graph import Graph, Node
from dlq.ops.conv import Conv
from dlq.passes.absorb_shuffles import absorb_shuffles
from dlq.passes.copies import shorten_copies
from dlq.passes.fold_affine import fold_affine
from dlq.passes.fuse_chains import fuse_chains
from dlq.passes.fuse_gates import fuse_gates
from dlq.passes.join_layers import join_shortcuts, join_slopes
from dlq.passes.join_short_rows import join_short_rows
from dlq.passes.keep_states import keep_states
from dlq.passes.order_boundaries import order_boundaries, write_outputs_last
from dlq.passes.pad_channels import pad_channels
from dlq.passes.pair_rows import keep_safe_pairs, pair_rows
from dlq.passes.remove_dead_channels import remove_dead_channels
from dlq.passes.split_long_sums import split_long_sums
from dlq.passes.split_means import split_means
from dlq.passes.split_outputs import split_outputs
from dlq.passes.split_recurrent import join_cells, split_recurrent
from dlq.passes.suit_chip import suit_chip
from dlq.passes.trim_windows import trim_windows
from dlq.pipeline.options import QuantizeOptions
from dlq.pipeline.streams import fold_time_to_fit
from dlq.quantizer import states

Rewrite = Callable[[Graph], Graph]


def _apply(graph: Graph, *steps: tuple[Rewrite, bool]) -> Graph:
    """Each rewrite comes with whether it is wanted."""
    return reduce(lambda so_far, step: step[0](so_far) if step[1] else so_far, steps, graph)


def fuse(graph: Graph) -> Graph:
    return fuse_gates(fold_affine(graph))


def tidy_import(graph: Graph, fuses: bool) -> Graph:
    """For every command."""
    return _apply(
        graph,
        (fuse, fuses),
        (split_outputs, True),
        (order_boundaries, True),
    )


def prepare_streams(graph: Graph, state_pairs: dict[str, str]) -> Graph:
    """Before the ends are settled, since a kept state is no input."""
    return _apply(
        graph,
        (_narrow_weights, True),
        (split_recurrent, True),
        (trim_windows, True),
        (split_outputs, True),
        (shorten_copies, True),
        (partial(keep_states, pairs=state_pairs), True),
        (join_cells, True),
        (shorten_copies, True),
        (_join_rows_of_a_stream, True),
        (lambda graph: order_boundaries(graph.opened).closed(), True),
    )


def tune(graph: Graph, chip: Chip, ram: int, options: QuantizeOptions) -> tuple[Graph, list[str]]:
    """Makes the float graph fast in int16 on one chip. Also returns what the user should know."""
    notes: list[str] = []
    graph = _apply(
        graph,
        (partial(fold_time_to_fit, chip=chip, limit=ram), options.stream),
        (partial(absorb_shuffles, chip=chip), options.fuse),
        (partial(_prune, notes=notes), options.fuse and options.prune),
        (partial(suit_chip, chip=chip), options.fuse),
        (partial(pad_channels, chip=chip), options.fuse),
        (partial(fuse_chains, chip=chip), options.fuse),
        (fold_affine, options.fuse),
        (partial(split_long_sums, chip=chip), options.fuse),
        (partial(pair_rows, chip=chip), options.fuse),
        (partial(join_shortcuts, chip=chip), options.fuse),
        (split_means, True),
        (partial(_specialise, chip=chip), True),
    )
    return graph, notes


def finish(graphs: Sequence[Graph], chip: Chip, fuses: bool, detects: bool) -> list[Graph]:
    """For the int16 graph and its float reference alike."""
    if fuses:
        graphs = join_slopes(graphs[0], graphs[1], chip)
    return [
        _apply(graph, (keep_safe_pairs, True), (write_outputs_last, detects), (Graph.closed, True))
        for graph in graphs
    ]


def _narrow_weights(graph: Graph) -> Graph:
    """Folding is done, and float32 halves what the weights take from here on."""

    def narrowed(node: Node) -> Node:
        if not isinstance(node.op, Conv):
            return node
        return replace(node, op=replace(node.op, weights=node.op.weights.astype(np.float32)))

    return replace(graph, nodes=tuple(map(narrowed, graph.nodes)))


def _join_rows_of_a_stream(graph: Graph) -> Graph:
    return join_short_rows(graph) if graph.keeps_state or states.find_pairs(graph) else graph


def _prune(graph: Graph, notes: list[str]) -> Graph:
    graph, removed = remove_dead_channels(graph)
    if removed.channels:
        notes.append(
            f"Removed {removed.channels:,} of the channels as constant or unread, with "
            f"{removed.weights:,} of {removed.all_weights:,} weights."
        )
    return graph


def _specialise(graph: Graph, chip: Chip) -> Graph:
    return replace(graph, nodes=tuple(replace(n, op=n.op.for_chip(chip)) for n in graph.nodes))
