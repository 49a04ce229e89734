"""Failures that the user can mend, and warnings."""


class RollcallError(Exception):
    """An expected failure. Its message is one line that names the cause and the mend."""


class WithheldWarning(UserWarning):
    """A query reads something that an export withholds, so a zero or a null in its result may not be true."""
