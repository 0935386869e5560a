"""Progress reporting. It does nothing unless a listener is set, as the command does on a terminal."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
Listener = Callable[[str, float | None], AbstractContextManager[Advance]]


@contextmanager
def _no_progress(title: str, total: float | None) -> Iterator[Advance]:
    yield lambda amount: None


listener: ContextVar[Listener] = ContextVar("listener", default=_no_progress)


def track(title: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Reports progress. Use `with track("Counting", rows) as advance`, and call `advance(amount)` as work is done."""
    return listener.get()(title, total)
