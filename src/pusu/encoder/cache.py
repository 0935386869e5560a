"""The vectors of recent texts. Training reads a text several times, and encoding is by far its slowest step."""

import sqlite3
import threading
from collections.abc import Iterable, Sequence
from contextlib import suppress

MAX_BYTES = 1 << 30  # Past this many bytes of vectors, the oldest are dropped.
_KEYS_PER_QUERY = 900


class VectorCache:
    """A temporary SQLite database: beyond a few megabytes it lies on disk, in a file that goes with the process."""

    def __init__(self, vector_bytes: int) -> None:
        self._capacity, self._lock = MAX_BYTES // vector_bytes, threading.Lock()
        self._database = sqlite3.connect("", check_same_thread=False)
        self._database.execute("PRAGMA page_size = 16384")
        self._database.execute("CREATE TABLE vectors (key BLOB UNIQUE, vector BLOB)")

    def get(self, keys: Sequence[bytes]) -> dict[bytes, bytes]:
        found: dict[bytes, bytes] = {}
        with self._lock:
            for start in range(0, len(keys), _KEYS_PER_QUERY):
                some = keys[start : start + _KEYS_PER_QUERY]
                marks = ",".join("?" * len(some))
                found.update(self._database.execute(f"SELECT key, vector FROM vectors WHERE key IN ({marks})", some))
        return found

    def put(self, entries: Iterable[tuple[bytes, bytes]]) -> None:
        """Stores vectors. If the disk is full nothing is stored, and those texts are encoded again when needed."""
        with self._lock, suppress(sqlite3.OperationalError), self._database as database:
            database.executemany("INSERT OR IGNORE INTO vectors VALUES (?, ?)", entries)
            database.execute(
                "DELETE FROM vectors WHERE rowid <= (SELECT max(rowid) FROM vectors) - ?", [self._capacity]
            )
