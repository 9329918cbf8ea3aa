"""Errors whose message is meant for the user."""


class DlqError(Exception):
    """Refused input or a failed step. The command line prints the message and exits with 1."""


class UnsupportedError(DlqError):
    """One node cannot be imported. The front end collects these and reports them together."""
