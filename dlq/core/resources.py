"""Where the C sources are: inside the package in a wheel, beside it in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parents[1]
_ROOT = PACKAGE if (PACKAGE / "components").is_dir() else PACKAGE.parent
COMPONENT = _ROOT / "components" / "esp-dl"
FIRMWARE = _ROOT / "firmware"
