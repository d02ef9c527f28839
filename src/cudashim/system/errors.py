"""Failures that reach the user as one line and an exit status."""


class CudashimError(Exception):
    """A problem with what the user is building."""

    status = 1


class UsageError(CudashimError):
    """Bad arguments, a bad input file or a bad policy."""

    status = 2


class NotExecutableError(CudashimError):
    """A program that exists and cannot be run."""

    status = 126


class NotFoundError(CudashimError):
    """A program that does not exist."""

    status = 127


class WouldWaitError(Exception):
    """`run` answers only what it can answer at once. This leaves a call to a launcher of its own."""
