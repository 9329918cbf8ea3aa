"""Gives tensors the names that a model's author knows them by."""

from dataclasses import replace

from dlq.frontend.tflite.reading import File


def plain_names(file: File) -> dict[str, str]:
    """By the file's own name for a tensor, where another is better and is still free.

    An input or output has its signature's name. Converters call a fused layer "a;b;c", and its
    first part is enough.
    """
    tensors = [tensor for graph in file.subgraphs for tensor in graph.tensors]
    taken, names = {tensor.name for tensor in tensors}, dict[str, str]()
    shortened = [(each.name, each.name.partition(";")[0]) for each in tensors if each.data is None]
    for own, better in (*file.signature.items(), *shortened):
        if better and better not in taken and own not in names:
            names[own] = better
            taken.add(better)
    return names


def renamed(file: File, names: dict[str, str]) -> File:
    subgraphs = (
        replace(
            each, tensors=tuple(replace(t, name=names.get(t.name, t.name)) for t in each.tensors)
        )
        for each in file.subgraphs
    )
    return replace(file, subgraphs=tuple(subgraphs))
