"""What `dlq run` prints for sounds."""

from collections.abc import Callable, Sequence
from typing import Any

from dlq.api.listening import Heard
from dlq.cli.common import say
from dlq.core.fixed import Array
from dlq.core.sound import Spotting


def detection_facts(results: Sequence[Heard]) -> list[list[dict[str, Any]]]:
    return [
        [
            {
                "time": found.seconds,
                "class": found.number,
                "label": found.label,
                "score": found.score,
            }
            for found in heard.detections
        ]
        for heard in results
    ]


def show_heard(
    results: Sequence[Heard],
    engine: str,
    spotting: Spotting | None,
    describe: Callable[[dict[str, Array]], str],
) -> None:
    """`describe` puts one sample's outputs into words."""
    for heard in results:
        steps = f"{len(heard.times):,} step{'s' * (len(heard.times) != 1)}"
        say(f"{heard.file}: {heard.seconds:.2f} s, {steps} on the {engine} engine")
        for found in heard.detections:
            label = f"class {found.label}" if found.label == str(found.number) else found.label
            say(f"  {found.seconds:7.2f} s  detected {label} ({found.score:.3f})")
        if spotting and not heard.detections:
            say(f"  No detection: no smoothed score passed {spotting.threshold:g}.")
        if spotting and spotting.classes == 1:
            best = list(heard.summary.values())[spotting.output].item()
            say(f"  Highest smoothed score: {best:.3f}")
        else:
            say(f"  As a whole, {describe(heard.summary)}")
