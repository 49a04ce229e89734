"""Choose the scans whose files `run` verifies this time. Old scans take turns, since a year of nights has gigabytes."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from analysis.history.cache import key_of
from scanner.formats.files import write_atomically
from scanner.formats.scans import Scan
from scanner.grading.own_rules import checksums_of

OLD_SCANS_A_RUN = 30
_QUEUE_FILE = ".checked"  # a line for each scan that was found up to date and undamaged, longest ago first


class VerifyQueue:
    """The order in which the scans in a folder of `run` are verified. Without its file, all are due."""

    def __init__(self, home: Path, rule_files: Sequence[Path]) -> None:
        self._file = home / _QUEUE_FILE
        self._rules = checksums_of(rule_files)
        self._keys = self._file.read_text(errors="replace").split() if self._file.is_file() else []

    def due(self, scans: Sequence[Scan]) -> list[Scan]:
        """The scans whose turn it is, and all that are new, changed or known to be damaged.

        After an upgrade, or with other rule files, every scan counts as changed.
        """
        keys = [self._key(scan) for scan in scans]
        current = set(keys)
        self._keys = [key for key in self._keys if key in current][OLD_SCANS_A_RUN:]
        waiting = set(self._keys)
        return [scan for scan, key in zip(scans, keys, strict=True) if key not in waiting]

    def requeue(self, undamaged: Iterable[Scan]) -> None:
        """Put these of the scans that were due at the end of the queue. The others stay due."""
        self._keys += map(self._key, undamaged)
        write_atomically(self._file, "".join(f"{key}\n" for key in self._keys).encode(), among_others=True)

    def clear(self) -> None:
        """Make every scan due."""
        self._keys = []

    def _key(self, scan: Scan) -> str:
        return key_of(scan, scan.folder.name, self._rules)
