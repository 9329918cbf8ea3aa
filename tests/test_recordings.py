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
