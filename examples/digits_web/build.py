"""Builds the page from the digit model's int16 C: `python build.py [FOLDER]`."""

import shutil
import sys
from pathlib import Path

from dlq.api.loading import load_quantized as load
from dlq.engines.wasm import quantized_wasm

HERE = Path(__file__).resolve().parent

if __name__ == "__main__":
    site = Path(sys.argv[1]) if sys.argv[1:] else HERE / "site"
    (site / "wasm").mkdir(parents=True, exist_ok=True)
    for name, content in quantized_wasm(load(HERE / "../../coefficients/digits").bundle).items():
        (site / name).write_bytes(content)
    for name in ("index.html", "page.mjs"):
        shutil.copy(HERE / name, site)
    print(f"Serve it: python -m http.server --bind 127.0.0.1 --directory {site}")
