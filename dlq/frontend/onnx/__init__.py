"""Reads, prepares and imports ONNX models."""
