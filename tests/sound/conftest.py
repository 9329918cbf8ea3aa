import numpy as np
import pytest

import dlq
from tests.support import Net
from tests.support.sounds import MICRO_SPEECH, OKAY_NABU


@pytest.fixture(scope="session")
def nabu(shared, tmp_path_factory):
    """Saved as ROOT/coefficients/wake_word. Tests must not change that folder."""
    model = dlq.quantize(OKAY_NABU, name="wake_word")
    model.save(tmp_path_factory.mktemp("root") / "coefficients" / "wake_word")
    return model


@pytest.fixture(scope="session")
def micro_speech(shared):
    return dlq.quantize(MICRO_SPEECH, name="words", labels=["silence", "unknown", "yes", "no"])


@pytest.fixture(scope="session")
def pitch_file(tmp_path_factory):
    """Takes 8 bands by 10 frames of decibels, and tells quiet from a low and a high tone."""
    net, weights = Net(), np.zeros((8, 3))
    weights[1, 1] = weights[6, 2] = 0.3
    levels = net.ReduceMean(net.input(1, 8, 10), [2], keepdims=0)
    scores = net.Softmax(net.Gemm(levels, weights, [0.0, 9, 9]))
    return net.save(tmp_path_factory.mktemp("pitch"), scores)


@pytest.fixture(scope="session")
def pitch(pitch_file):
    audio = "logmel,bands=8,window=25,step=10,center=no,top_db=0,hop=50,hold=400"
    return dlq.quantize(pitch_file, name="pitch", audio=audio, labels=["_silence_", "low", 'hi"gh'])
