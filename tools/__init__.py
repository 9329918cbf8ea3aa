"""Development scripts. Run them from the repository's root: `python -m tools.NAME`."""
