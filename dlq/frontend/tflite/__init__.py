"""Reads .tflite files, and translates them to float ONNX models."""
