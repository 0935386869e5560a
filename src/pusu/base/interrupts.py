"""Ctrl-C and SIGTERM in the command. Both unwind as KeyboardInterrupt, so that temporary files are removed."""

import _thread
import signal
import sys
from typing import Any

received = 0  # The signal's number, once there has been one.


def install() -> None:
    for number in signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _interrupt)
    sys.unraisablehook = _raise_again


def ignore() -> None:
    """Ignores further interrupts. Called once the work is done, when an "interrupted" exit code would be wrong."""
    for number in signal.SIGINT, signal.SIGTERM:
        if signal.getsignal(number) is _interrupt:
            signal.signal(number, signal.SIG_IGN)


def check() -> None:
    """Raises an interrupt that a library swallowed. Called before a change becomes permanent."""
    if received:
        raise KeyboardInterrupt


def _interrupt(number: int, frame: Any) -> None:
    global received
    received = number
    raise KeyboardInterrupt


def _raise_again(unraisable: Any) -> None:
    """Raises an interrupt again if Python dropped it.

    Python prints and drops an exception in a finaliser or a ctypes callback, and Numba's compiler runs many.
    """
    if not isinstance(unraisable.exc_value, KeyboardInterrupt):
        if not received:  # Objects that an interrupt left half built often fail as they are collected.
            sys.__unraisablehook__(unraisable)
        return
    from threading import Timer

    timer = Timer(0.01, _thread.interrupt_main, [received or signal.SIGINT])
    timer.daemon = True
    timer.start()
