# /// script
# requires-python = ">=3.11"
# dependencies = ["torch==2.14.1", "torchvision==0.29.1", "timm", "onnx", "onnxscript"]
# ///
"""Exports the ImageNet models that tools/benchmark_accuracy.py measures.

Usage: uv run tools/export_timm.py FOLDER
"""

import sys
from pathlib import Path

import timm
import torch

MODELS = {
    "mobilenetv2": "mobilenetv2_100.ra_in1k",
    "mobilenetv3_small": "mobilenetv3_small_100.lamb_in1k",
    "resnet18": "resnet18.a1_in1k",
}


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    example = (torch.zeros(1, 3, 224, 224),)
    for name, source in MODELS.items():
        model = timm.create_model(source, pretrained=True).eval()
        torch.onnx.export(model, example, folder / f"{name}.onnx", dynamo=True)
        torch.onnx.export(model, example, folder / f"{name}_torchscript.onnx", dynamo=False)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
