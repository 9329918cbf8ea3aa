"""Runs ONNX models on the ESP32."""

from dlq.core.errors import DlqError
from dlq.model import Model, load, quantize

__all__ = ["DlqError", "Model", "load", "quantize"]
