"""Two cores give the bits of one, and `verify` and the self-test notice when they do not."""

import pytest

import dlq
from tests.support.random_graphs import check_on_both_cores
from tests.support.reported import reported


@pytest.mark.parametrize(("board", "count"), [("esp32dev", 10), ("esp32s3", 25), ("esp32p4", 10)])
def test_random_graphs_on_every_chip(emulator, board, count):
    coverage = check_on_both_cores(board, count)
    assert coverage.cut_by_channels
    assert coverage.shifted


def test_a_cut_inside_a_block_of_channels_is_found(shared, tmp_path):
    path, calibration, samples = reported("channels_split_inside_a_block", tmp_path)
    dlq.quantize(path, calibrate=calibration, board="esp32s3").save(tmp_path / "out")
    assert dlq.load(tmp_path / "out").verify(samples, on="host").failures == []

    runtime = tmp_path / "out/src/esp-dl/runtime/dlq_run.c"
    right, from_the_end = "first->begin + (blocks + 1) / 2 * step", "first->end - blocks / 2 * step"
    runtime.write_text(runtime.read_text().replace(right, from_the_end))
    differs, self_test = dlq.load(tmp_path / "out").verify(samples, on="host").failures
    assert differs.endswith("on two cores")
    assert "self_test fails" in self_test
