"""Settings for glibc's malloc, from which NumPy takes its arrays. Without glibc, they do nothing."""

import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

# The environment variables that set malloc's parameters, and the numbers by which mallopt knows the same.
_ARENAS, _MMAP_THRESHOLD, _TRIM_THRESHOLD = "MALLOC_ARENA_MAX", "MALLOC_MMAP_THRESHOLD_", "MALLOC_TRIM_THRESHOLD_"
_PARAMETERS = {_ARENAS: -8, _MMAP_THRESHOLD: -3, _TRIM_THRESHOLD: -1}
_FOR_COMMAND = {_ARENAS: 1, _MMAP_THRESHOLD: 8 << 20, _TRIM_THRESHOLD: 64 << 20}
_FOR_TASK = {_MMAP_THRESHOLD: 32 << 20, _TRIM_THRESHOLD: 128 << 20}  # A block of a file is just over 8 MB.
_DEFAULT_THRESHOLD = 128 << 10

_running_tasks, _lock = 0, threading.Lock()


def configure_malloc() -> None:
    """For the command, which has the process to itself. Call it before any thread starts. The user's settings stand.

    By default each thread has an arena, whose freed memory no other thread can use, and blocks of up to 32 MB come to
    be kept there. On a large vocabulary that is a third of the peak.
    """
    _set({name: value for name, value in _FOR_COMMAND.items() if name not in os.environ})


@contextmanager
def reusing_freed_memory() -> Iterator[None]:
    """For a task on a Dask worker. Afterwards the worker has its own settings again, and what was freed is given back.

    Dask starts its workers with a low trim threshold. Then every array of over 128 kB gets fresh pages from the
    operating system, which adds about a quarter to the time of counting.
    """
    global _running_tasks
    if not os.environ.get(_TRIM_THRESHOLD, "").isdecimal() or not _glibc():
        yield
        return
    with _lock:
        _running_tasks += 1
        _set(_FOR_TASK)
    try:
        yield
    finally:
        with _lock:
            _running_tasks -= 1
            if not _running_tasks:
                own = {name: os.environ.get(name, "") for name in _FOR_TASK}
                _set({name: int(value) if value.isdecimal() else _DEFAULT_THRESHOLD for name, value in own.items()})
                _glibc().malloc_trim(0)


def _set(settings: dict[str, int]) -> None:
    for name, value in settings.items() if _glibc() else ():
        _glibc().mallopt(_PARAMETERS[name], value)


@cache
def _glibc() -> Any:
    if sys.platform != "linux":
        return None
    import ctypes

    library = ctypes.CDLL(None)
    return library if hasattr(library, "mallopt") and hasattr(library, "malloc_trim") else None
