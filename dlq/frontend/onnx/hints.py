"""What a model's file says beyond its float arithmetic. It travels in the prepared model."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field

import onnx

from dlq.core.fixed import Interval

_KEY = "dlq"
# A node of this domain stands for one that could not be translated. Its `reason` says why.
REFUSED_DOMAIN = "dlq.refused"


@dataclass(frozen=True)
class Hints:
    spans: dict[str, Interval] = field(default_factory=dict)  # by tensor
    bits: int = 0  # to which the file rounds those tensors
    # By input: the mean and std that scale its pixels, if it is a picture.
    pixels: dict[str, tuple[Sequence[float], Sequence[float]]] = field(default_factory=dict)
    # By node: the operator's name in the file that it was translated from.
    origins: dict[str, str] = field(default_factory=dict)
    states: dict[str, str] = field(default_factory=dict)  # by input: the output with its next value

    def store(self, model: onnx.ModelProto) -> None:
        if self != Hints():
            model.metadata_props.add(key=_KEY, value=json.dumps(asdict(self)))

    @staticmethod
    def of_content(content: bytes) -> "Hints":
        return Hints.stored_in(onnx.load_from_string(content))

    @staticmethod
    def stored_in(model: onnx.ModelProto) -> "Hints":
        texts = (entry.value for entry in model.metadata_props if entry.key == _KEY)
        return Hints(**json.loads(next(texts, "{}")))
