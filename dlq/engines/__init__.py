"""The engines that run a quantized model."""
