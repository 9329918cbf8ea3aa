"""The Python API. It mirrors the commands."""
