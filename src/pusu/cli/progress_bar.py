"""Progress bars on standard error, shown only for work that takes a while."""

import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from typing import TYPE_CHECKING

from pusu.base.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

DELAY = 0.7  # Seconds. Quicker work shows nothing, and never pays for importing Rich.
_lock = threading.Lock()


@contextmanager
def progress_bar(title: str, total: float | None) -> Iterator[Advance]:
    start, done = time.monotonic(), 0.0
    show: Advance | None = None

    def advance(amount: float) -> None:
        nonlocal done, show
        done += amount
        if show is None and time.monotonic() - start > DELAY:
            show = stack.enter_context(_bar(title, total))
        if show:
            show(done)

    with ExitStack() as stack:
        yield advance


@contextmanager
def _bar(title: str, total: float | None) -> Iterator[Advance]:
    """Shows one bar. A nested task, such as encoding within counting, gets another line of the same display."""
    from rich.markup import escape

    with _lock:
        bars = _display()
        task = bars.add_task(escape(title), total=total)
        bars.start()
    try:
        yield lambda done: bars.update(task, completed=done)
    finally:
        with _lock:
            if len(bars.tasks) > 1:
                bars.remove_task(task)
            else:
                bars.stop()
                _display.cache_clear()


@cache
def _display() -> "Progress":
    from rich.console import Console
    from rich.progress import Progress

    return Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
