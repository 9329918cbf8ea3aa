"""Sound files in the commands, the settings, and NAME_listen."""

import csv
import json
import shutil
import tracemalloc

import numpy as np
import pytest
import soxr

import dlq
from dlq.data.made_up_sounds import extreme_sound
from tests.support import Net, cli, cli_json
from tests.support.sounds import MICRO_SPEECH, SOUNDS, check_any_pieces, pcm_of, write_wav


def tones(*parts, rate=16000):
    """From pairs of Hz and seconds."""
    waves = [0.3 * np.sin(2 * np.pi * hz * np.arange(int(s * rate)) / rate) for hz, s in parts]
    return np.concatenate(waves)


MELODY = (0, 0.5), (600, 1), (0, 0.1), (600, 0.3), (0, 0.6), (600, 0.3), (3700, 0.4), (0, 0.3)


def test_detections_are_smoothed_and_held_off_in_any_pieces(pitch, tmp_path):
    found = check_any_pieces(pitch, np.int16(32767 * tones(*MELODY)), tmp_path)
    assert [each.label for each in found] == ["low", "low", 'hi"gh']
    np.testing.assert_allclose([each.seconds for each in found], [0.7, 2.7, 3.0], atol=0.08)


def test_micro_speech_hears_yes_no_and_silence(micro_speech, tmp_path):
    for word in ("yes", "no", "silence"):
        facts = cli_json("run", micro_speech.folder, SOUNDS / f"{word}_1000ms.wav")
        assert facts["top"][0][0]["label"] == word
        assert [found["label"] for found in facts["detections"][0]] == [word] * (word != "silence")
    names = ("silence", "yes", "silence", "no", "silence")
    pcm = np.concatenate([pcm_of(SOUNDS / f"{word}_1000ms.wav") for word in names])
    assert [each.label for each in check_any_pieces(micro_speech, pcm, tmp_path)] == ["yes", "no"]


@pytest.mark.parametrize(
    ("name", "rate", "subtype", "channels"),
    [
        ("a.WAV", 44100, "PCM_24", 2),
        ("a.wav", 48000, "FLOAT", 1),
        ("a.wav", 22050, "PCM_32", 6),
        ("a.wav", 16000, "DOUBLE", 2),
        ("a.flac", 32000, "PCM_16", 1),
    ],
)
def test_a_file_as_people_save_it_gives_the_same(
    micro_speech, tmp_path, name, rate, subtype, channels
):
    clean = SOUNDS / "no_1000ms.wav"
    values = soxr.resample(pcm_of(clean) / 32768, 16000, rate)
    path = write_wav(tmp_path / name, np.tile(values[:, None], channels), rate, subtype)
    (ours,), (expected,) = (micro_speech.run(each, "host").values() for each in (path, clean))
    np.testing.assert_allclose(ours, expected, atol=0.03)


def test_eight_bits_and_a_low_rate_are_read(pitch, tmp_path):
    path = write_wav(tmp_path / "a.wav", tones((600, 0.05), rate=8000), 8000, "PCM_U8")
    assert np.abs(pcm_of(path) / 32768 - tones((600, 0.05)))[100:-100].max() < 0.02
    assert len(pitch.listen(path)[0].times) == 1  # it is lengthened to one input


def test_bad_files_are_refused_by_name(pitch, digits, tmp_path):
    (tmp_path / "text.wav").write_text("not a sound")
    write_wav(tmp_path / "empty.wav", np.zeros(0))
    write_wav(tmp_path / "nan.wav", np.full(9, np.nan), subtype="FLOAT")
    write_wav(tmp_path / "unscaled.wav", np.full(9, 3000.0), subtype="FLOAT")
    write_wav(tmp_path / "slow.wav", np.zeros(9), rate=2)
    causes = {
        "text": "Format",
        "empty": "no samples",
        "nan": "NaN",
        "unscaled": "-1..1",
        "slow": "2 Hz",
    }
    for name, cause in causes.items():
        error = cli_json("run", pitch.folder, tmp_path / f"{name}.wav", status=1)["error"]
        assert f"{name}.wav" in error
        assert cause in error
    good = write_wav(tmp_path / "good.wav", tones((600, 0.2)))
    assert "--audio" in cli_json("run", digits.folder, good, status=1)["error"]


def test_class_folders_serve_every_command(pitch_file, tmp_path):
    random = np.random.default_rng(0)
    for label, hertz in (("quiet", 0), ("low", 600), ("high", 3700)):
        for number, seconds in enumerate((0.1, 0.5, 0.5)):  # the last is mostly silence
            wave = tones((0, number // 2 * 2), (hertz, seconds))
            wave += 1e-4 * random.normal(size=len(wave))
            write_wav(tmp_path / "data" / label / f"{number}.wav", wave)
    (tmp_path / "data" / "low" / ".DS_Store").touch()
    (tmp_path / "names").write_text("quiet\nlow\nhigh\n")
    out, data, audio = tmp_path / "out", tmp_path / "data", "logmel,bands=8,window=25,step=10"
    options = ("--audio", f"{audio},ignore=quiet", "--labels", tmp_path / "names")
    assert cli_json("quantize", pitch_file, "--out", out, "--calibrate", data, *options)[
        "calibrated"
    ]
    assert cli_json("verify", out, "--data", data, "--on", "host")["passed"]
    result = cli_json("eval", out, data, "--csv", tmp_path / "eval.csv")
    assert (result["samples"], result["top1"], result["float_top1"]) == (9, 1, 1)
    assert "2.wav" in (tmp_path / "eval.csv").read_text()

    files = ("--csv", tmp_path / "run.csv", "--save", tmp_path / "run.npz")
    assert "detected low" in cli("run", out, data / "low", *files).stdout
    with (tmp_path / "run.csv").open() as file, np.load(tmp_path / "run.npz") as saved:
        rows, (scores,) = list(csv.DictReader(file)), saved.values()
    assert len(rows) == len(scores) == 1 + 5 + 25
    assert (rows[-1]["predicted"], float(rows[-1]["seconds"])) == (
        "low",
        pytest.approx(2.5, abs=0.01),
    )
    assert dlq.load(out).listen(extreme_sound(16000))  # no sound is refused, or saturates


def test_memory_stays_flat_on_a_long_recording(pitch, tmp_path):
    peaks = []
    for seconds in (10, 100):
        path = write_wav(tmp_path / "long.wav", tones((600, seconds), rate=48000), 48000)
        tracemalloc.start()
        assert len(pitch.listen(path)[0].times) == 20 * seconds - 2
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 1_000_000  # the PCM alone has 9.6 MB


@pytest.mark.parametrize(
    ("audio", "cause"),
    [
        ("mel", "one of micro, logmel"),
        ("logmel", "frames of 128 values"),
        ("logmel,bands=8,stp=10", "no key 'stp'"),
        ("logmel,bands=8,step=soon", "step must be a time"),
        ("logmel,bands=8,bands=8", "each key once"),
        ("logmel,bands=8,high=9000", "high must be a number from 1 to 8000"),
        ("logmel,bands=8,window=25,fft=256", "fft must be a number from 400"),
        ("logmel,bands=8,floor=0", "silence has no logarithm"),
        ("logmel,bands=8,threshold=97", "threshold must be a number from 0 to 1"),
        ("logmel,bands=8,ignore=dog", "class names or numbers below 3"),
        ("micro,bands=8", "needs step="),
        ("micro,bands=8,step=10,window=40", "257 to 512 samples"),
    ],
)
def test_wrong_settings_are_named(pitch_file, audio, cause):
    with pytest.raises(dlq.DlqError, match=cause):
        dlq.quantize(pitch_file, audio=audio)


def test_a_manifest_supplies_the_settings(tmp_path):
    net = Net()
    path = net.save(tmp_path, net.Sigmoid(net.Gemm(net.input(1, 80), np.full((80, 1), 0.01))))
    micro = {"probability_cutoff": 0.9, "feature_step_size": 10, "sliding_window_size": 4}
    manifest = {"wake_word": 'Hé "du"', "model": "./net.onnx", "version": 2, "micro": micro}
    (tmp_path / "other.json").write_text(json.dumps(manifest), encoding="utf-8-sig")
    (tmp_path / "broken.json").write_text('{"wake_word"')
    (tmp_path / "net.json").write_text('{"cutoff": 3, "average": "micro"}')  # something else
    sound = dlq.quantize(path, audio="micro,threshold=0.8").sound
    assert (sound.step, sound.spotting.smoothing, sound.spotting.threshold) == (160, 4, 0.8)
    assert sound.spotting.word == 'Hé "du"'

    old = {"probability_cutoff": 0.5, "sliding_window_average_size": 10}
    (tmp_path / "net.json").write_text(json.dumps(manifest | {"version": 1, "micro": old}))
    sound = dlq.quantize(path).sound
    assert (sound.step, sound.spotting.smoothing, sound.spotting.threshold) == (320, 10, 127 / 256)

    for text, cause in (
        (json.dumps(manifest)[:-2], "cannot read the ESPHome manifest"),
        (json.dumps(manifest | {"micro": old}), 'number for "sliding_window_size"'),
        (json.dumps(manifest | {"micro": micro | {"probability_cutoff": 97}}), "from .*net.json"),
    ):
        (tmp_path / "net.json").write_text(text)
        with pytest.raises(dlq.DlqError, match=cause):
            dlq.quantize(path)


def test_a_model_is_recognised_by_its_input_and_not_its_name(shared, tmp_path):
    facts = cli_json(
        "quantize", shutil.copy(MICRO_SPEECH, tmp_path / "a.tflite"), "--out", tmp_path / "a"
    )
    assert (facts["sound"]["step"], facts["sound"]["frames"]) == (320, 49)
    assert any("--audio" in note for note in facts["notes"])
