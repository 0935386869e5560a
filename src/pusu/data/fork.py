"""Polars' thread pool doesn't survive a fork, and a child that uses it waits for ever."""

import os
from functools import cache
from threading import Thread

import polars as pl

from pusu.base.errors import PusuError
from pusu.base.translation import tr

_PROBE_SECONDS = 3
_IMPORTED_BY = os.getpid()


def check_not_forked() -> None:
    """Raises an error if Polars' thread pool was running when this process was forked.

    Call it before using the pool.
    """
    if (pid := os.getpid()) != _IMPORTED_BY and not _pool_responds(pid):
        message = tr(
            "this process was forked after Polars had started its threads, so reading this data would hang. Start "
            'workers with multiprocessing.get_context("spawn"), or fork before training or reading any data.'
        )
        raise PusuError(message)


@cache
def _pool_responds(pid: int) -> bool:
    probe = Thread(target=pl.LazyFrame({"a": [2, 1], "b": [1, 2]}).sort("a").collect, daemon=True)
    probe.start()
    probe.join(_PROBE_SECONDS)
    return not probe.is_alive()
