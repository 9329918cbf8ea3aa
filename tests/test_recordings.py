"""Recordings as people really save them lose nothing, and mix nothing."""

import numpy as np
import pytest
import soundfile

import dlq
from dlq.data.labels import read_class_names
from dlq.data.sounds import as_pcm, read_pcm
from tests.support import Net
from tests.support.reported import reported


def test_a_long_mp3_has_the_samples_of_a_whole_read(tmp_path):
    soundfile.write(tmp_path / "a.mp3", 0.5 * np.sin(np.arange(30 * 16000) / 7), 16000)
    whole = as_pcm(soundfile.read(tmp_path / "a.mp3", dtype="float32")[0])
    np.testing.assert_allclose(
        np.concatenate([*read_pcm(tmp_path / "a.mp3", 16000)]), whole, atol=1
    )


def test_blank_lines_end_captures(shared, tmp_path):
    path, data = reported("captures_between_blank_lines", tmp_path)
    (windows,) = dlq.quantize(path, calibrate=data, window=4).run(data).values()
    np.testing.assert_allclose(windows, 2 * np.arange(1, 12)[:, None].repeat(12, 1), atol=0.01)


@pytest.mark.parametrize("spoil", ["stray blank line", "double spacing", "capital"])
def test_no_window_is_dropped(tmp_path, spoil):
    net, rows = Net(), [f"{n % 7},{n % 5},{n % 3},{('idle', 'wave')[n // 20]}" for n in range(40)]
    path = net.save(tmp_path, net.Softmax(net.MatMul(net.input(1, 12), np.eye(12, 2))))
    rows[6] = {"stray blank line": "\n" + rows[6], "capital": rows[6].title()}.get(spoil, rows[6])
    end = "\n\n" if spoil == "double spacing" else "\n"
    (log := tmp_path / "log.csv").write_text(end.join(["a,b,c,label", *rows]))
    assert dlq.quantize(path, calibrate=log, window=4).evaluate(log).samples == 10


def test_numbered_labels_name_the_background(shared, tmp_path):
    path, data = reported("numbered_background_label", tmp_path)
    model = dlq.quantize(path, audio="micro,step=20", labels=data / "labels.txt")
    assert model.labels == ("Background Noise", "clap")
    assert model.listen(data / "quiet.wav")[0].detections == []


def test_a_number_that_is_part_of_a_name_stays(tmp_path):
    (path := tmp_path / "labels.txt").write_text("0 fingers\n1 finger\n2 fingers\n")
    assert read_class_names(path) == ("0 fingers", "1 finger", "2 fingers")


def test_an_unfinished_wav_gives_its_sound(shared, tmp_path):
    _, data = reported("unfinished_wav", tmp_path)
    expected = np.frombuffer((data / "a.wav").read_bytes()[44:], "<i2")
    np.testing.assert_array_equal(np.concatenate([*read_pcm(data / "a.wav", 16000)]), expected)


@pytest.mark.parametrize(
    ("stated", "trailer"),
    [
        (0, b"\1"),
        (1000, b""),
        (0xFFFFFFFF, b""),
        (16000, b"LIST\0\4\0\0" + bytes(1024)),
        (16000, b"ID3" + bytes(1024)),
    ],
    ids=["half a sample", "stale", "open", "a chunk follows", "a tag follows"],
)
def test_the_size_in_a_wav_header_is_mended_only_where_it_is_wrong(tmp_path, stated, trailer):
    pcm = np.random.default_rng(0).integers(-9000, 9000, 8000, np.int16)
    soundfile.write(path := tmp_path / "a.wav", pcm, 16000)
    content = path.read_bytes()
    path.write_bytes(
        content := content[:40] + stated.to_bytes(4, "little") + content[44:] + trailer
    )
    np.testing.assert_array_equal(np.concatenate([*read_pcm(path, 16000)]), pcm)
    assert path.read_bytes() == content


@pytest.mark.parametrize(
    ("case", "audio", "shape"),
    [
        ("plain_spectrogram", "spectrogram,window=256samples,step=128samples", (124, 129)),
        (
            "pre_emphasis",
            "mfcc,window=25,step=10,bands=26,coefficients=13,center=no,preemphasis=0.97",
            (98, 13),
        ),
    ],
)
def test_reported_features_agree_with_the_models_own_c(shared, tmp_path, case, audio, shape):
    path, data = reported(case, tmp_path)
    model = dlq.quantize(path, audio=audio)
    assert model.features(data).shape == (1, *shape)
    heard = model.host().listen(np.concatenate([*read_pcm(data / "a.wav", 16000)]))
    np.testing.assert_array_equal(heard.inputs.ravel(), model.features(data).ravel())
