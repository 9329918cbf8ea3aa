"""ONNX in. No other package imports onnx."""
