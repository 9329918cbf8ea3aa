import pytest

from dlq.face import Detector
from dlq.face.library import write_library
from tests.support.faces import YUNET


@pytest.fixture(scope="session")
def library(shared, tmp_path_factory):
    """The model, saved as ROOT/coefficients/face. Tests must not change that folder."""
    return write_library(YUNET, tmp_path_factory.mktemp("root") / "coefficients" / "face")


@pytest.fixture(scope="session")
def detector(library):
    return Detector(library.folder)
