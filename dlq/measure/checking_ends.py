"""Checks an engine's own features, detections and boxes against those of this machine."""

import numpy as np

from dlq.core.bundle import Bundle
from dlq.core.fixed import Array
from dlq.core.head import Head
from dlq.core.sound import SoundInput
from dlq.core.status import Status
from dlq.data.made_up_sounds import ordinary_sound
from dlq.engines.decoding import Decoder
from dlq.engines.engine import Engine, PythonEngine
from dlq.engines.sound import frames_of, input_of, spot

_STEPS, _LEAST_SCORE, _BOXES = 3, 1e-3, 8
_TOLERANCE = 1e-3  # of the largest value: each core's libm and float unit round differently


def _are_close(actual: Array, expected: Array, scale: float) -> bool:
    return actual.shape == expected.shape and np.allclose(actual, expected, 0, _TOLERANCE * scale)


def _check_hearing(bundle: Bundle, sound: SoundInput, engine: Engine) -> str | None:
    pcm = np.resize(ordinary_sound(sound.rate), sound.end_of(_STEPS - 1))
    (frames,), heard = frames_of(sound, [pcm]), engine.listen(pcm)
    starts = range(0, _STEPS * sound.hop_frames, sound.hop_frames)
    inputs = np.stack([input_of(sound, frames[at : at + sound.frames]) for at in starts])
    if not _are_close(heard.inputs, inputs, np.abs(inputs).max() if sound.mel else 0):
        return "computes other features from a sound"
    attempt = PythonEngine(bundle).attempt([heard.inputs])
    if not np.array_equal(attempt.statuses, heard.statuses):
        return "gives other statuses when it listens"
    if sound.spotting and not any(attempt.statuses):
        _, scores = spot(sound, attempt.outputs[sound.spotting.output].reshape(_STEPS, -1))
        if not _are_close(heard.scores, scores, max(np.abs(scores).max(), 1)):
            return "gives other scores when it listens"
    return None


def _check_boxes(bundle: Bundle, head: Head, engine: Engine, sample: Array) -> str | None:
    image = bundle.ends.image
    assert image
    pixels = image.nearest_pixels(sample)
    attempt = PythonEngine(bundle).attempt([image.convert(pixels)[None]])
    if attempt.statuses[0] != Status.OK:
        return None
    placed = image.place(image.width, image.height)
    decoded = Decoder(head, bundle.graph).boxes(
        [y[0] for y in attempt.outputs], placed, _LEAST_SCORE
    )
    found = engine.detect(image.frame_of(pixels), _LEAST_SCORE)
    side = max(image.width, image.height)
    expected, actual = (
        np.array(
            [
                [side * box.score, side * box.number, *box.box, *box.landmarks.ravel()]
                for box in boxes[:_BOXES]
            ]
        )
        for boxes in (decoded, found)
    )
    # Float layers can reorder boxes of nearly one score, which leaves the scores themselves.
    if bundle.graph.float_nodes and len(actual) and len(expected):
        expected, actual = expected[:1, :1], actual[:1, :1]
    return None if _are_close(actual, expected, side) else "decodes other boxes"


def check_ends(bundle: Bundle, engine: Engine, sample: Array) -> str | None:
    """What is wrong, if anything. `sample` is a value of the first input."""
    if bundle.ends.sound:
        return _check_hearing(bundle, bundle.ends.sound, engine)
    return _check_boxes(bundle, bundle.ends.head, engine, sample) if bundle.ends.head else None
