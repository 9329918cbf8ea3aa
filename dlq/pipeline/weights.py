"""Which weights are stored in 8 bits."""

from dlq.core.board import Board
from dlq.core.graph import Graph
from dlq.core.samples import Samples
from dlq.ops.conv import Conv
from dlq.quantizer.eight_bit import matrices_of, store_in_bytes
from dlq.quantizer.quantizing import Quantized

_TABLES_BESIDE_WEIGHTS = 1.1


def choose_weights(graph: Graph, board: Board, bits: int | None, samples: Samples) -> Graph:
    """By default weights get 8 bits where that loses nothing, or makes the model fit."""
    if bits == 16:
        return graph
    exact = store_in_bytes(graph, board.chip, None)
    layers, room = _convolutions(exact), board.flash / _TABLES_BESIDE_WEIGHTS
    size = sum(op.weights.size * (1 if op.codes else 2) for op in layers)
    least = sum(op.weights.size for op in layers)
    if bits is None and not least <= room < size:
        return exact
    return store_in_bytes(graph, board.chip, samples)


def _convolutions(graph: Graph) -> list[Conv]:
    return [matrix for node in graph.nodes for matrix in matrices_of(node.op)]


def weight_notes(quantized: Quantized) -> tuple[str, ...]:
    layers, notes = _convolutions(quantized.best.graph), []
    if coded := [op.codes for op in layers if op.integers and op.codes]:
        share = sum(codes.codes.size for codes in coded) / sum(op.weights.size for op in layers)
        how = "as the model had them" if all(codes.is_exact for codes in coded) else "rounded"
        notes.append(
            f"{len(coded)} of {len(layers)} layers, with {share:.0%} of the weights, "
            f"store them in 8 bits, {how}."
        )
    if kept := sum(op.codes is not None for op in _convolutions(quantized.first.graph)) - len(
        coded
    ):
        notes.append(
            f"{kept} layers were kept out of 8 bits. With them the worst output had "
            f"{quantized.first.result.db:.1f} dB, so a --min-snr below that would allow them all."
        )
    return tuple(notes)
