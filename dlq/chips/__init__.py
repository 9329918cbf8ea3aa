"""Boards and chips: the kernel table, and each chip's packing, variants and costs."""
