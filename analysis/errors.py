"""Failures that the user can mend."""


class DatasetError(Exception):
    """An expected failure. Its message is one line that names the cause and the mend."""
