"""Parses a mailbox in batches, on every core. Parsing holds the GIL, so this uses processes."""

import os
import signal
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from pusu.base.errors import PusuError, command_line
from pusu.base.translation import tr

if TYPE_CHECKING:
    from concurrent.futures import ProcessPoolExecutor

BATCH_SIZE = 150
BATCH_BYTES = 8 << 20
MAX_WORKERS = 8  # The process that reads the mail and writes the counts can't keep more busy.

Item = TypeVar("Item")
Result = TypeVar("Result")

_shared_pool: ContextVar["list[ProcessPoolExecutor] | None"] = ContextVar("shared_pool", default=None)


def batches(items: Iterable[Item], size: int, weight: Callable[[Item], int] = lambda item: 1) -> Iterator[list[Item]]:
    """Lists that end as soon as their items' weights add up to `size`."""
    batch, total = [], 0
    for item in items:
        batch.append(item)
        total += weight(item)
        if total >= size:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch


def map_batches(work: Callable[[list[bytes]], list[Result]], messages: Iterable[bytes]) -> Iterator[Result]:
    """Yields `work`'s result for each message, in order.

    Processes are used only on the command line, because a library can't know whether it is safe to fork its caller.
    """
    remaining = batches(messages, BATCH_BYTES, lambda message: max(len(message), BATCH_BYTES // BATCH_SIZE))
    first = list(islice(remaining, 3))
    if len(first) == 3 and command_line.get() and sys.platform == "linux":
        from pusu.base.parallel import cores

        if cores() > 1:
            yield from _map_in_processes(work, chain(first, remaining), min(cores(), MAX_WORKERS))
            return
    yield from chain.from_iterable(map(work, chain(first, remaining)))


def _map_in_processes(
    work: Callable[[list[bytes]], list[Result]], jobs: Iterator[list[bytes]], workers: int
) -> Iterator[Result]:
    from concurrent.futures import Future
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    shared = _shared_pool.get()
    try:
        pool = shared.pop() if shared else ProcessPoolExecutor(workers, get_context("fork"), _follow_parent)
    except (OSError, NotImplementedError):  # Some containers have no semaphores.
        yield from chain.from_iterable(map(work, jobs))
        return
    running = deque[Future[list[Result]]]()
    try:
        for job in jobs:
            running.append(pool.submit(work, job))
            if len(running) > workers + 6:  # Enough to keep the workers busy during a commit.
                yield from running.popleft().result()
        while running:
            yield from running.popleft().result()
    except BrokenProcessPool:
        raise PusuError(tr("a worker process was killed. If memory is short, run again with PUSU_THREADS=1.")) from None
    finally:
        if shared is None:
            pool.shutdown(cancel_futures=True)
        else:
            shared.append(pool)


@contextmanager
def sharing_workers() -> Iterator[None]:
    """In this block, one set of processes does every `map_batches`, so what they load to parse mail is loaded once."""
    shared: list[ProcessPoolExecutor] = []
    token = _shared_pool.set(shared)
    try:
        yield
    finally:
        _shared_pool.reset(token)
        for pool in shared:
            pool.shutdown(cancel_futures=True)


def _follow_parent() -> None:
    """Sets up a worker to leave Ctrl-C to its parent, and to exit when the parent does, even by SIGKILL."""
    from multiprocessing import parent_process

    def watch() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    threading.Thread(target=watch, daemon=True).start()
