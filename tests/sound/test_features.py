"""The features against the libraries that models are trained with."""

import importlib

import numpy as np
import pytest
import python_speech_features

from dlq.core.graph import Graph, Port
from dlq.core.resources import COMPONENT
from dlq.core.sound import MICRO_HIGHEST, SoundInput
from dlq.data.made_up_sounds import extreme_sound, ordinary_sound
from dlq.data.sources import Source
from dlq.emit.linking import link
from dlq.emit.sound import sound_params
from dlq.engines import qemu
from dlq.engines.machines import MACHINES
from dlq.engines.sound import frames_of
from dlq.pipeline.hearing import compute_features
from dlq.pipeline.settings import Settings
from dlq.pipeline.sound_input import framing
from tests.support.sounds import clips, pcm_of, reference_features

MICRO = SoundInput("micro", 16000, 480, 160, 40, 125, 7500, 1, 1, is_by_band=False)
PCM = ordinary_sound(16000)[8000:16000]
FLOATS = PCM / 32768


def micro(pcm):
    return next(frames_of(MICRO, [pcm]))


def decibels(expected, actual):
    return 10 * np.log10((expected**2).sum() / max(((expected - actual) ** 2).sum(), 1e-9))


def test_micro_matches_tflite_micro_on_real_clips(shared):
    for path in clips():
        assert decibels(reference_features(pcm := pcm_of(path)), micro(pcm)) >= 40, path.name


def test_micro_matches_it_on_made_up_and_extreme_sounds():
    pcm = ordinary_sound(16000)
    assert np.abs(micro(pcm) - reference_features(pcm)).max() < 1.01 / 25.6
    pcm = extreme_sound(16000)
    assert decibels(reference_features(pcm), micro(pcm)) >= 30
    assert 20 < micro(pcm).max() < MICRO_HIGHEST


def test_micro_gives_the_same_bits_on_the_chip_within_47000_cycles(emulator, tmp_path):
    """Noise that rises from silence leaves no band at 0, and so takes longest."""
    noise = np.random.default_rng(0).normal(size=1600) * np.geomspace(30, 20000, 1600)
    pcm = np.concatenate([PCM[:1600], noise.clip(-32768, 32767)]).astype(np.int16)
    pcm.tofile(tmp_path / "pcm")
    words = ",".join(map(hex, np.frombuffer(link(sound_params(MICRO)), "<u4")))
    (tmp_path / "main.c").write_text(
        f"static const unsigned sound[] = {{{words}}};"
        + """
        #include <stdio.h>
        #include "dlq_audio.h"
        #include "meter.h"
        static int16_t pcm[3200], ring[480];
        static dlq_micro_work work;
        static dlq_framer framer;
        static float out[18][40];
        int main(void)
        {
            const int16_t *next = pcm;
            size_t count = fread(pcm, 2, 3200, fopen("pcm", "rb"));
            for (int i = 0; i < 18; i++) {
                METER_START();
                dlq_next_frame((const void *)sound, dlq_micro_features, &framer, ring, &work,
                               &next, &count, out[i]);
                METER_STOP();
            }
            FILE *file = fopen("out", "wb");
            fwrite(out, sizeof out, 1, file);
            return fclose(file);
        }"""
    )
    machine, audio = MACHINES["esp32"], COMPONENT / "src" / "audio"
    sources = [tmp_path / "main.c", audio / "dlq_framing.c", audio / "dlq_micro_features.c"]
    objects = machine.toolchain(f"-I{qemu.KIT}").compile(sources, COMPONENT / "include")
    _, readings = machine.run(machine.link(objects), tmp_path, 60)
    np.testing.assert_array_equal(np.fromfile(tmp_path / "out", "f4"), micro(pcm).ravel())
    assert max(reading.cycles for reading in readings[1:]) <= 47_000


@pytest.fixture
def librosa(monkeypatch):
    monkeypatch.setenv("NUMBA_OPT", "0")  # importing it compiles much that is not used here
    return importlib.import_module("librosa")


def features(option, shape):
    """The first input of a model of that shape."""
    port = Port("x", (1, *shape), "x")
    settings = Settings("--audio", option, ["logmel", "mfcc", "spectrogram"])
    sound = framing(settings, port, keeps_state=False)
    settings.finish()
    source = compute_features(Source("pcm", sounds=[PCM]), Graph((port,), (), (), {}), sound)
    assert source.feeds["x"].count == 1
    return source.feeds["x"].read([0]).reshape(shape)


@pytest.mark.parametrize(
    ("option", "arguments", "scaling"),
    [
        ("", {}, {}),
        (
            ",window=25,fft=512,step=10,bands=40,low=60,high=7000,ref=max,center=no",
            {
                "win_length": 400,
                "n_fft": 512,
                "hop_length": 160,
                "n_mels": 40,
                "fmin": 60,
                "fmax": 7000,
                "center": False,
            },
            {"ref": np.max},
        ),
        (
            ",window=462samples,step=500samples,bands=20,taper=hamming,top_db=30",
            {"n_fft": 462, "hop_length": 500, "n_mels": 20, "window": "hamming"},
            {"top_db": 30},
        ),
        (
            ",like=torchaudio,bands=32",
            {
                "n_fft": 400,
                "hop_length": 200,
                "n_mels": 32,
                "htk": True,
                "norm": None,
                "pad_mode": "reflect",
            },
            {"top_db": None},
        ),
    ],
)
def test_logmel_matches_librosa(librosa, option, arguments, scaling):
    power = librosa.feature.melspectrogram(y=FLOATS, sr=16000, **arguments)
    expected = librosa.power_to_db(power, **scaling)
    np.testing.assert_allclose(features("logmel" + option, expected.shape), expected, atol=0.01)


def test_mfcc_matches_librosa_in_either_layout(librosa):
    expected = librosa.feature.mfcc(
        y=FLOATS, sr=16000, n_mfcc=13, n_fft=640, hop_length=320, n_mels=40
    )
    option = "mfcc,coefficients=13,window=40,step=20,bands=40"
    np.testing.assert_allclose(features(option, expected.shape), expected, atol=0.01)
    scaled = features(option + ",mean=-3,std=20", expected.T.shape)
    np.testing.assert_allclose(scaled, (expected.T + 3) / 20, atol=0.001)


def test_mfcc_follows_the_definitions_of_tf_signal():
    frames = np.lib.stride_tricks.sliding_window_view(FLOATS, 480)[::320]
    magnitudes = np.abs(np.fft.rfft(frames * np.hanning(481)[:-1], 512))
    mels = np.log1p(np.r_[20, 4000, np.linspace(0, 8000, 257)] / 700)
    edges, bins = np.linspace(*mels[:2], 42), mels[2:, None]
    weights = np.minimum(bins - edges[:-2], edges[2:] - bins).clip(0) / (edges[1] - edges[0])
    cosines = 2 * np.cos(np.pi * np.outer(2 * np.arange(40) + 1, np.arange(10)) / 80)
    expected = np.log(magnitudes @ weights + 1e-6) @ cosines / np.sqrt(80)
    option = "mfcc,like=tensorflow,window=30,step=20,bands=40,low=20,high=4000,coefficients=10"
    np.testing.assert_allclose(features(option, expected.shape), expected, atol=0.001)


def windows(values, length, step):
    return np.lib.stride_tricks.sliding_window_view(values, length)[::step]


def test_a_spectrogram_matches_librosa(librosa):
    expected = np.abs(librosa.stft(FLOATS, n_fft=400, hop_length=160))
    option = "spectrogram,like=librosa,window=25,step=10"
    np.testing.assert_allclose(features(option, expected.shape), expected, atol=1e-4)


@pytest.mark.parametrize(("length", "taper"), [(256, np.hanning(257)[:-1]), (255, np.hanning(255))])
def test_a_spectrogram_follows_tf_signal_whose_odd_tapers_are_symmetric(length, taper):
    expected = np.abs(np.fft.rfft(windows(FLOATS, length, 128) * taper, 256))
    option = f"spectrogram,window={length}samples,step=128samples"
    np.testing.assert_allclose(features(option, expected.shape), expected, atol=1e-4)


def test_preemphasis_matches_librosa(librosa):
    emphasized = librosa.effects.preemphasis(FLOATS, coef=0.97, zi=0)
    framing = {"n_fft": 400, "hop_length": 160, "center": False}
    expected = librosa.feature.mfcc(y=emphasized, sr=16000, n_mfcc=13, n_mels=26, **framing)
    option = "mfcc,window=25,step=10,bands=26,coefficients=13,center=no,preemphasis=0.97"
    np.testing.assert_allclose(features(option, expected.shape), expected, atol=0.01)


@pytest.mark.parametrize(
    ("option", "function", "arguments"),
    [
        ("mfcc", "mfcc", {}),
        ("logmel", "logfbank", {}),
        (
            "mfcc,taper=hamming,energy=no,lifter=0,bands=80,low=100,window=40,step=30",
            "mfcc",
            {"winfunc": np.hamming, "appendEnergy": False, "ceplifter": 0, "nfilt": 80}
            | {"lowfreq": 100, "winlen": 0.04, "winstep": 0.03},
        ),
    ],
)
@pytest.mark.filterwarnings("ignore:The 'warn' function")
def test_python_speech_features(option, function, arguments):
    """The library's last frame reaches beyond the sound, whose end it pads after pre-emphasis."""
    expected = getattr(python_speech_features, function)(PCM, **arguments)
    found = features(option + ",like=python_speech_features", expected.shape)
    np.testing.assert_allclose(found[:-1], expected[:-1], atol=0.01)


def test_edge_impulses_mfe_is_decibels_above_the_noise_in_256_steps():
    energies, _ = python_speech_features.fbank(FLOATS, 16000, 0.016, 0.01, 20, 256, preemph=0.98)
    expected = np.clip((10 * np.log10(energies[:49]) + 60) / 72, 0, 1)
    option = "logmel,like=edge_impulse,window=16,bands=20,noise_floor=-60"
    steps = 256 * features(option, expected.shape)
    np.testing.assert_array_equal(steps, np.rint(steps))
    np.testing.assert_allclose(steps, 256 * expected, atol=0.51)
    assert steps.min() == 0 < 100 < steps.max()


@pytest.mark.parametrize("span", [101, 7])
def test_edge_impulses_mfcc_loses_its_mean_and_spread_over_time(span):
    def around(values):
        mirrored = np.pad(values, ((span // 2, span // 2), (0, 0)), "symmetric")
        return np.lib.stride_tricks.sliding_window_view(mirrored, span, axis=0)

    plain = python_speech_features.mfcc(PCM, 16000, 0.016, 0.016, 13, 20, 256, 0, None, 0.98, 0)
    centred = plain[:31] - around(plain[:31]).mean(2)
    option = f"mfcc,like=edge_impulse,window=16,step=16,bands=20,normalize={span}"
    expected = centred / (around(centred).std(2) + 1e-10)
    np.testing.assert_allclose(features(option, expected.shape), expected, atol=0.01)
