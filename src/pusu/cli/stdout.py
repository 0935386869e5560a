"""Handles failures of standard output, such as a full disk or a closed pipe."""

import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from pusu.base.errors import system_reason, warn
from pusu.base.translation import tr


def buffer_output() -> None:
    """Makes sure that standard output is buffered. Unbuffered, a write to a full disk is cut short without an error."""
    if isinstance(raw := getattr(sys.stdout, "buffer", None), io.FileIO):
        sys.stdout = open(raw.fileno(), "w", buffering=1, closefd=False)  # noqa: SIM115


def discard_output() -> None:
    """Redirects standard output to nowhere after it has failed.

    Otherwise Python would flush it again as it exits, and exit with 120.
    """
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


@contextmanager
def after_saving(path: str) -> Iterator[None]:
    """Turns a failure to print the summary into a warning.

    If the command seemed to fail, a retry would learn the rows twice.
    """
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
