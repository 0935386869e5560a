"""Spreading work that releases the GIL over the cores."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextvars import ContextVar, copy_context
from itertools import chain, islice, pairwise
from threading import Event
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

one_thread = ContextVar("one_thread", default=False)  # Set in a cluster's tasks, which have a core each.
_cancelled: ContextVar[Event | None] = ContextVar("cancelled", default=None)


def cores() -> int:
    """How many threads to use: `PUSU_THREADS`, or every core that this process may run on."""
    wanted = "1" if one_thread.get() else os.environ.get("PUSU_THREADS", "")
    if wanted.isdecimal() and int(wanted) > 0:
        return int(wanted)
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def parallel_imap(work: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """`work` on each item, with results in order and only a few items in memory.

    No thread outlives the iteration, so the process may fork later.
    """
    items = iter(items)
    head = list(islice(items, 2))
    if len(head) < 2 or (threads := cores()) == 1:
        yield from map(work, chain(head, items))
        return
    pool, running, cancelled = ThreadPoolExecutor(threads), deque[Future[Result]](), Event()

    def run(item: Item) -> Result:
        _cancelled.set(cancelled)
        return work(item)

    try:
        running.extend(pool.submit(copy_context().run, run, item) for item in head)
        head.clear()
        for item in items:
            running.append(pool.submit(copy_context().run, run, item))
            while len(running) > threads + 1 or (running and running[0].done()):
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        cancelled.set()
        pool.shutdown(cancel_futures=True)


def stop_if_cancelled() -> None:
    """Slow work calls this now and then, so that Ctrl-C or an error in another thread doesn't wait for it."""
    if (cancelled := _cancelled.get()) and cancelled.is_set():
        raise CancelledError


def parallel_map(work: Callable[[Item], Result], items: Iterable[Item], *, worthwhile: bool = True) -> list[Result]:
    return list(parallel_imap(work, items) if worthwhile else map(work, items))


def even_slices(length: int, size: int) -> list[slice]:
    """Equal slices of at most `size` that cover a length. They don't depend on the number of cores."""
    count = max(1, -(-length // size))
    return [slice(start, stop) for start, stop in pairwise(length * index // count for index in range(count + 1))]
