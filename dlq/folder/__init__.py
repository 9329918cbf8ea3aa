"""The output folder: written whole or not at all, and reopened by the other commands."""
