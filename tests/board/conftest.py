import shutil

import pytest

import dlq
from dlq.core.resources import FIRMWARE
from dlq.engines import flashing
from tests.board.bench import Board
from tests.support.generated import DIGITS
from tests.support.offline_pio import pio_run, pio_variables


@pytest.fixture(scope="session")
def runner(emulator, tmp_path_factory):
    """firmware/ as it is committed, and its partition once it has got coefficients/digits."""
    work = tmp_path_factory.mktemp("pio")
    program = pio_run(FIRMWARE, "esp32dev", work)
    with Board(work, program) as board:
        dlq.load(DIGITS).flash(board.port, model_only=True)
    return program, work / "models"


@pytest.fixture
def board(runner, tmp_path):
    program, partition = runner
    shutil.copy(partition, tmp_path)
    with Board(tmp_path, program) as board:
        yield board


@pytest.fixture
def offline(emulator, tmp_path, monkeypatch):
    monkeypatch.setattr(flashing, "cache_folder", lambda: tmp_path / "cache")

    def use(*stand_ins):
        for name, value in pio_variables(tmp_path, stand_ins).items():
            monkeypatch.setenv(name, value)

    use()
    return use
