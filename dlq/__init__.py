"""Runs ONNX models on the ESP32."""

from dlq.core.errors import DlqError
from dlq.generated_model import GeneratedModel, generate, load
from dlq.model import Model, quantize

__all__ = ["DlqError", "GeneratedModel", "Model", "generate", "load", "quantize"]
