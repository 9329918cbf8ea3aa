import os

# Test processes run side by side, so each keeps to one core.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest
from hypothesis import HealthCheck, Phase, settings

from dlq.demo import quantize_digits
from dlq.engines.engine import EngineMissingError
from dlq.engines.qemu import xtensa_toolchain
from tests.support.public_models import SHARED

settings.register_profile(
    "seeded",
    phases=[Phase.explicit, Phase.generate],
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"with CI=true nothing may be skipped: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    if not (SHARED / "models").is_dir():
        pytest.skip(f"the public models and data are not in {SHARED}")
    return SHARED


@pytest.fixture(scope="session")
def emulator():
    try:
        xtensa_toolchain()
    except EngineMissingError as error:
        pytest.skip(str(error))


@pytest.fixture(scope="session")
def digits(tmp_path_factory):
    """The demo's model, saved. Tests must not change its folder."""
    model = quantize_digits()
    model.save(tmp_path_factory.mktemp("digits"))
    return model
