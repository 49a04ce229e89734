"""What the tasks of one grading are told."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class GradingJob:
    """One scan to grade: where it is, where its parts and tables are written, and with which rules."""

    folder: Path
    scratch: Path
    scan_id: str
    rule_files: tuple[Path, ...]
    step_seconds: float

    def progress_file(self, segment: Path) -> Path:
        """Where the worker that grades this segment notes how far it is."""
        return self.scratch / f"{segment.name}.progress"

    @property
    def tables(self) -> Path:
        return self.scratch / "tables"
