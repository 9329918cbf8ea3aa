"""Text from a program: C, library manifests and the report."""
