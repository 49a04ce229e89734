"""Save visits in batches, on a thread of their own, so that a slow disk never delays a request."""

import errno
import io
import os
import queue
import threading
from collections.abc import Callable
from pathlib import Path

from tenacity import retry, retry_if_exception, stop_after_delay, wait_fixed

from checks.parse.jsontext import Json
from scanner.formats import records
from scanner.formats.visits import Visit, to_record

SEGMENT_BYTES = 8 * 2**20  # before compression; a segment is graded as one piece, so this bounds the grader's memory
BATCH_VISITS = 64
BACKLOG_BYTES = 64 * 2**20
DESCRIPTOR_WAIT_SECONDS = 60


def _is_out_of_descriptors(error: BaseException) -> bool:
    return isinstance(error, OSError) and error.errno in (errno.EMFILE, errno.ENFILE)


class Journal:
    """Appends visits to the files of raw/visits.

    Use it in a `with` statement. Leaving that saves everything that was appended, or raises why it could not.
    """

    def __init__(
        self, folder: Path, on_full_segment: Callable[[Path], None], record_of: Callable[[Visit], Json] = to_record
    ) -> None:
        self.error: Exception | None = None
        self._folder = folder
        self._on_full_segment = on_full_segment
        self._record_of = record_of
        self._pending: list[Visit] = []
        self._batches: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        self._handed_over = 0  # bytes; only the caller's thread writes this
        self._saved = 0  # bytes; only the journal's thread writes this
        self._thread = threading.Thread(target=self._save_all, name="journal", daemon=True)

    def __enter__(self) -> "Journal":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.flush()
        self._batches.put(None)
        self._thread.join()
        if self.error:
            raise self.error

    @property
    def is_behind(self) -> bool:
        """Whether so much waits for the disk that no visit should start."""
        return self._handed_over - self._saved > BACKLOG_BYTES

    def append(self, visit: Visit) -> None:
        self._pending.append(visit)

    def flush(self) -> None:
        """Hand what was appended to the thread. It is encoded here, or the two would fight for the interpreter."""
        visits = self._pending
        self._pending = []
        for start in range(0, len(visits), BATCH_VISITS):
            batch = b"".join(records.line(self._record_of(visit)) for visit in visits[start : start + BATCH_VISITS])
            self._handed_over += len(batch)
            self._batches.put(batch)

    def _save_all(self) -> None:
        try:
            while batch := self._batches.get():
                path, file = self._open()
                with file:
                    is_full = self._fill(file, batch)
                    os.fsync(file.fileno())
                if not is_full:
                    return
                self._on_full_segment(path)
        except Exception as error:
            self.error = error

    def _fill(self, file: io.BufferedWriter, batch: bytes | None) -> bool:
        """Write batches until the segment is full or the journal is closed. Return whether it is full."""
        start = self._saved
        while batch:
            file.write(records.compress(batch))
            file.flush()
            self._saved += len(batch)
            if self._saved - start >= SEGMENT_BYTES:
                return True
            batch = self._batches.get()
        return False

    @retry(
        retry=retry_if_exception(_is_out_of_descriptors),
        wait=wait_fixed(0.01),
        stop=stop_after_delay(DESCRIPTOR_WAIT_SECONDS),
        reraise=True,
    )
    def _open(self) -> tuple[Path, io.BufferedWriter]:
        path = records.next_segment(self._folder)
        return path, path.open("xb")
