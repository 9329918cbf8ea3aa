"""Rewrites of the float graph, one in each file."""
