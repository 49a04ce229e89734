"""The bound on the work of comparing two schemas.

References and unions can multiply without end. Work is counted in steps and not in seconds, so that the same two
schemas get the same result on every machine.
"""

FREE_STEPS = 20_000
STEPS_PER_BYTE = 1  # of both schemas together
MAX_STEPS = 4_000_000  # a few seconds
CHARACTERS_PER_STEP = 50  # of text that is copied or compared
MAX_DEPTH = 60


class TooComplex(Exception):
    """The comparison has spent its budget."""


class Budget:
    """The steps left for comparing two schemas of `size` bytes in all."""

    def __init__(self, size: int) -> None:
        self._steps_left = min(MAX_STEPS, FREE_STEPS + STEPS_PER_BYTE * size)

    def spend(self, steps: int, depth: int = 0) -> None:
        self._steps_left -= steps
        if self._steps_left < 0 or depth > MAX_DEPTH:
            raise TooComplex

    def spend_on(self, text: str) -> str:
        """Pay for a text that was built, and return it."""
        self.spend(1 + len(text) // CHARACTERS_PER_STEP)
        return text
