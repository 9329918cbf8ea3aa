import pytest

from tests.matrix3d.checking import Checker
from tests.support.matrix3d_driver import Host


@pytest.fixture(scope="module")
def host():
    driver = Host()
    yield driver
    driver.close()


@pytest.fixture
def check(host):
    return Checker(host)
