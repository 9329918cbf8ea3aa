"""Walks through samples, which for a model that keeps state are each file's consecutive steps."""

from collections.abc import Iterator, Sequence

from dlq.core import interpreter
from dlq.core.fixed import Array
from dlq.core.graph import Graph
from dlq.core.samples import Resettable, Samples


def at_most(graph: Graph, samples: Samples, count: int) -> Samples:
    return samples.first(count) if graph.keeps_state else samples.spread(count)


def chunks_for(
    graph: Graph, samples: Samples, *runners: Resettable, size: int = 0
) -> Iterator[Sequence[int]]:
    """`runners` are reset where a file begins, so run each chunk before taking the next."""
    size = size or interpreter.batch_size(graph)
    return samples.steps(size, *runners) if graph.keeps_state else samples.chunks(size)


def batches_for(graph: Graph, samples: Samples, *runners: Resettable) -> Iterator[list[Array]]:
    return map(samples.read, chunks_for(graph, samples, *runners))
