"""Save visits as they end, on a thread of their own, so that a slow disk never delays a request."""

import errno
import io
import os
import queue
import threading
import time
from collections.abc import Callable
from pathlib import Path

from scanner.store import records
from scanner.store.visits import Visit, to_record

# A segment is graded as one piece, so these bound the grader's memory.
SEGMENT_VISITS = 500
SEGMENT_BODY_BYTES = 16 * 2**20
BACKLOG_BYTES = 64 * 2**20
DESCRIPTOR_WAIT_SECONDS = 60


def _weight(visit: Visit) -> int:
    return sum(1_000 + len(e.body) + sum(map(len, e.relayed)) for e in visit.transcript.exchanges)


class Journal:
    """Use with `with`: leaving it saves everything that was appended, or raises why it could not."""

    def __init__(self, folder: Path, on_full_segment: Callable[[Path], None]) -> None:
        self.error: Exception | None = None
        self._folder, self._on_full_segment = folder, on_full_segment
        self._queue: queue.SimpleQueue[Visit | None] = queue.SimpleQueue()
        self._appended = self._saved = 0  # in bytes; each has one writer
        self._thread = threading.Thread(target=self._save_all, name="journal", daemon=True)

    def __enter__(self) -> "Journal":
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._queue.put(None)
        self._thread.join()
        if self.error:
            raise self.error

    @property
    def is_behind(self) -> bool:
        return self._appended - self._saved > BACKLOG_BYTES

    def append(self, visit: Visit) -> None:
        self._appended += _weight(visit)
        self._queue.put(visit)

    def _save_all(self) -> None:
        try:
            visit = self._queue.get()
            while visit is not None:
                path, file = self._open()
                with file:
                    more = self._fill(file, visit)
                    os.fsync(file.fileno())
                if not more:
                    return
                self._on_full_segment(path)
                visit = self._queue.get()
        except Exception as error:
            self.error = error

    def _fill(self, file: io.BufferedWriter, visit: Visit | None) -> bool:
        """Say whether more visits may come."""
        count, start = 0, self._saved
        while visit is not None:
            file.write(records.pack(to_record(visit)))
            file.flush()
            count += 1
            self._saved += _weight(visit)
            if count >= SEGMENT_VISITS or self._saved - start >= SEGMENT_BODY_BYTES:
                return True
            visit = self._queue.get()
        return False

    def _open(self) -> tuple[Path, io.BufferedWriter]:
        give_up = time.monotonic() + DESCRIPTOR_WAIT_SECONDS
        while True:
            try:
                path = records.next_segment(self._folder)
                return path, path.open("xb")
            except OSError as error:
                if error.errno not in (errno.EMFILE, errno.ENFILE) or time.monotonic() > give_up:
                    raise
                time.sleep(0.01)
