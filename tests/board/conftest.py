import pytest

from dlq.core.resources import FIRMWARE
from dlq.engines import flashing
from tests.board.bench import Board
from tests.support.offline_pio import pio_run, pio_variables


@pytest.fixture(scope="session")
def runner(emulator, tmp_path_factory):
    """firmware/ as it is committed, with the digits of coefficients/digits."""
    return pio_run(FIRMWARE, "esp32dev", tmp_path_factory.mktemp("pio"))


@pytest.fixture
def board(runner, tmp_path):
    with Board(tmp_path, runner) as board:
        yield board


@pytest.fixture
def offline(emulator, tmp_path, monkeypatch):
    monkeypatch.setattr(flashing, "cache_folder", lambda: tmp_path / "cache")

    def use(*stand_ins):
        for name, value in pio_variables(tmp_path, stand_ins).items():
            monkeypatch.setenv(name, value)

    use()
    return use
