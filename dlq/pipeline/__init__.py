"""From a file to a quantized model. quantizing.py orders the stages, and rewrites.py the passes."""
