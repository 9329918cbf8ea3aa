"""Data in, and figures out: verification, evaluation and profiles."""
