"""Standard output that fails: on a full disk, or into a closed pipe."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pusu.base.errors import system_reason, warn
from pusu.base.translation import tr


def buffer_output() -> None:
    """With PYTHONUNBUFFERED, a write to a full disk is cut short and raises nothing. A buffer retries, and raises."""
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        sys.stdout = open(raw.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115


def discard_output() -> None:
    """After standard output has failed. Python flushes it once more as it exits, and would then exit with 120."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def after_saving(path: str) -> Iterator[None]:
    """Wraps the printing of a summary. Its failure must not look like the command's, or a retry would count twice."""
    try:
        yield
        sys.stdout.flush()
    except OSError as error:
        discard_output()
        warn(
            tr(
                "{path} was saved, but its summary could not be printed: {reason}.",
                path=path,
                reason=system_reason(error),
            )
        )
