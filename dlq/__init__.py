"""Runs ONNX and TFLite models on the ESP32."""

from dlq.api.generated import GeneratedModel, generate
from dlq.api.loading import load
from dlq.api.quantized import Model, quantize
from dlq.core.errors import DlqError

__all__ = ["DlqError", "GeneratedModel", "Model", "generate", "load", "quantize"]
