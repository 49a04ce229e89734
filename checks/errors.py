"""The error that a user can fix, and the warning about withheld results."""


class RollcallError(Exception):
    """An expected failure. Its message is one line that names the cause and the fix."""


class WithheldWarning(UserWarning):
    """A warning that a query reads something that an export withholds, so a zero or a null may not be true."""
