"""`--on board`, against the runner firmware on the emulator."""

import itertools
import random
from types import SimpleNamespace

import numpy as np
import pytest
import serial

import dlq
from dlq.demo import TEST_DIGITS
from dlq.engines import board as board_module
from dlq.engines import flashing, serial_link
from dlq.engines.runner import Flag
from tests.board.bench import Board
from tests.support import Net, cli, cli_json
from tests.support.generated import DIGITS


@pytest.fixture
def model():
    return dlq.load(DIGITS)


@pytest.fixture
def pictures():
    return np.load(TEST_DIGITS)["x"][:3]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(board_module, "_LEAST_PATIENCE_SECONDS", 1)
    monkeypatch.setattr(serial_link, "_BOOT_SECONDS", 0.5)


def on(board):
    return "--on", "board", "--port", board.port


def test_pixels_and_floats_give_the_reference_bits(board, model, pictures):
    sent = []
    board.to_board = lambda chunk: sent.append(chunk) or chunk
    floats = np.random.default_rng(0).random((3, 1, 28, 28), np.float32)
    for data, least, most in ((pictures, 3 * 784, 4 * 784), (floats, 12 * 784, 14 * 784)):
        sent.clear()
        outputs = model.run(data, "board", board.port)
        assert np.array_equal(outputs["scores"], model.run(data)["scores"])
        assert least < sum(map(len, set(sent))) < most


def test_the_four_commands(board, model, pictures, tmp_path):
    np.savez(tmp_path / "some.npz", x=pictures, y=np.load(TEST_DIGITS)["y"][:3])
    assert cli_json("run", DIGITS, tmp_path / "some.npz", *on(board))["engine"] == "board"

    evaluation = cli_json("eval", DIGITS, tmp_path / "some.npz", *on(board))
    assert (evaluation["engine"], evaluation["agreement"]) == ("board", 1)

    assert cli_json("verify", DIGITS, "--cases", 2, *on(board))["engines"] == [
        {"engine": "board", "samples": 2, "first_difference": None, "self_test_passed": True}
    ]

    # Here the counter ticks 1.28 times for each instruction, and an instruction is 1 to 2 cycles.
    counted, estimated = cli_json("profile", DIGITS, *on(board)), model.profile()
    assert counted["engine"] == "board"
    assert counted["cycles"] == sum(layer["cycles"] for layer in counted["layers"])
    for layer, estimate in zip(counted["layers"], estimated.layers, strict=True):
        assert estimate.cycles < 10_000 or 0.6 < layer["cycles"] / estimate.cycles < 1.5
    assert "cycle counter" in cli("profile", DIGITS, *on(board)).stdout


def test_damaged_frames_are_repeated(board, model, pictures, monkeypatch):
    monkeypatch.setattr(serial_link, "_REPEAT_SECONDS", 0.2)
    choose, harmed = random.Random(0), set()

    def damaging(direction):
        harms = {
            "flipped": lambda chunk, at: chunk[:at] + bytes([chunk[at] ^ 16]) + chunk[at + 1 :],
            "cut": lambda chunk, at: chunk[:at],
            "longer": lambda chunk, at: chunk[:at] + b"W (12) wifi: noise\r\n" + chunk[at:],
            "lost": lambda chunk, at: b"",
            "doubled": lambda chunk, at: chunk + chunk,
        }
        turns = iter([turn for harm in harms for turn in (None, None, harm)] * 2)

        def damage(chunk):
            if not (harm := next(turns, None)):
                return chunk
            harmed.add((direction, harm))
            return harms[harm](chunk, choose.randrange(len(chunk)))

        return damage

    board.to_board, board.to_host = damaging("to board"), damaging("to host")
    assert model.verify(pictures, on="board", port=board.port).failures == []
    assert len(harmed) == 10


def test_an_interrupted_command_does_not_spoil_the_next(board, model, pictures):
    link = serial_link.Link(board.port)
    engine, x = model.host(), [np.zeros((1, 784), np.float32)]
    trace = engine.run_request(x, model.image.exact_frame(x[0]), Flag.TRACE)
    for request in (engine.run_request(x)[:500], engine.load_request()[:1000], trace):
        link._exchange(1, request, 20)
        link._exchange(0, b"", 20)
    link.close()
    assert model.verify(pictures[:1], on="board", port=board.port).failures == []


def test_an_input_out_of_range_is_explained(board, model):
    with pytest.raises(dlq.DlqError, match="was quantized for"):
        model.run(np.full((1, 1, 28, 28), 1000, np.float32), "board", board.port)


def test_a_wrong_model_is_named(board, model, pictures):
    retrained = dlq.quantize(dlq.demo.MODEL, name="digits", calibrate=pictures, std=255)
    with pytest.raises(dlq.DlqError, match="holds another version of digits; run `dlq flash"):
        retrained.run(pictures, "board", board.port)
    with pytest.raises(dlq.DlqError, match="holds digits, not other"):
        dlq.quantize(dlq.demo.MODEL, name="other").profile("board", board.port)


def after_frames(board, count, event):
    frames = itertools.count(1)

    def watch(chunk):
        if next(frames) == count:
            event()
        return chunk

    board.to_board = watch


def test_a_restart_is_reported_with_what_the_board_printed(board, model, pictures):
    model.run(pictures, "board", board.port)
    after_frames(board, 11, board.reset)  # within the first trace
    with pytest.raises(dlq.DlqError, match=r"(?s)restarted during a run.*POWERON_RESET"):
        model.verify(pictures, on="board", port=board.port)


def test_unplugging_is_reported(board, model, pictures):
    after_frames(board, 6, board.unplug)
    with pytest.raises(dlq.DlqError, match="lost the board"):
        model.verify(pictures, on="board", port=board.port)


def test_other_firmware_times_out(tmp_path, impatient):
    with Board(tmp_path) as silent:
        assert "no valid answer" in cli_json("profile", DIGITS, *on(silent), status=1)["error"]


def test_a_timeout_shows_what_the_board_prints_as_it_boots(tmp_path, impatient):
    with Board(tmp_path) as looping:
        looping.boot_text = (
            b"\r\n\x1b[0;31mE (212) spi_flash: Detected size(4096k) smaller\x1b[0m\r\n"
        )
        error = cli_json("profile", DIGITS, *on(looping), status=1)["error"]
    assert error.count("\nE (212) spi_flash: Detected size(4096k) smaller") == 1


def test_an_echo_is_not_an_answer(board, impatient):
    sent = []
    board.to_board = lambda chunk: sent.append(chunk) or chunk
    board.to_host = lambda chunk: b"".join(sent)
    assert "no valid answer" in cli_json("profile", DIGITS, *on(board), status=1)["error"]


def test_missing_busy_and_ambiguous_ports(tmp_path, monkeypatch):
    def error(*options):
        return cli_json("profile", DIGITS, *options, status=1)["error"]

    assert "No such file" in error("--on", "board", "--port", tmp_path / "absent")
    assert "--on board" in error("--port", tmp_path / "absent")
    with Board(tmp_path) as board, serial.Serial(board.port, exclusive=True):
        assert "lock" in error(*on(board))

    ports = [SimpleNamespace(device="built-in", vid=None)]
    monkeypatch.setattr(serial_link.list_ports, "comports", lambda: ports)
    assert "no board is plugged" in error("--on", "board")
    ports.append(SimpleNamespace(device="one", vid=1))
    assert serial_link.find_port(None) == "one"
    ports.append(SimpleNamespace(device="two", vid=1))
    assert "--port: one, two" in error("--on", "board")


def test_the_board_keeps_a_model_s_state_until_a_reset(offline, tmp_path):
    net, steps = Net(), np.random.default_rng(0).normal(size=(12, 4))
    history = net.Concat(net.input(1, 8, name="past"), net.input(1, 4, name="x"), axis=1)
    outputs = net.ReduceSum(history, [1], name="y"), net.Slice(history, [4], [12], [1], name="new")
    model = dlq.quantize(net.save(tmp_path, *outputs), calibrate=steps, state="past=new")
    with Board(tmp_path) as board:
        model.flash(board.port)
        for _ in range(2):
            assert np.array_equal(model.run(steps, "board", board.port)["y"], model.run(steps)["y"])
        assert model.verify(steps, on="board", port=board.port).failures == []


def test_another_model_takes_the_place_with_no_build(board, model, pictures, tmp_path, monkeypatch):
    monkeypatch.setattr(flashing, "run_platformio", None)
    net, x = Net(), np.linspace(-1, 1, 15).reshape(5, 3)
    dlq.quantize(net.save(tmp_path, net.Tanh(net.input(1, 3))), calibrate=x).save(
        tmp_path / "other"
    )
    assert (
        cli_json("flash", tmp_path / "other", "--model-only", "--port", board.port)["project"]
        is None
    )
    board.reset()
    other = dlq.load(tmp_path / "other")
    assert np.array_equal(*other.run(x, "board", board.port).values(), *other.run(x).values())
    with pytest.raises(dlq.DlqError, match="holds net, not digits"):
        model.run(pictures, "board", board.port)
    model.file += bytes(4 << 20)
    with pytest.raises(dlq.DlqError, match="has room for 3,407,856; run `dlq flash`"):
        model.flash(board.port, model_only=True)
