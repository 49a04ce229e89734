"""Failures that the user can mend."""


class RollcallError(Exception):
    """An expected failure. Its message is one line that names the cause and the mend."""


class Interrupted(BaseException):
    """Ctrl-C or SIGTERM. Like KeyboardInterrupt, no `except Exception` may swallow it."""

    def __init__(self, signal_number: int) -> None:
        super().__init__(signal_number)
        self.exit_code = 128 + signal_number
