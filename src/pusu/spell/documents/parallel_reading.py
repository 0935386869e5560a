"""Parses a large project in worker processes, since the parsers are pure Python and hold the GIL."""

import os
import signal
from collections import Counter, deque
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice, starmap
from typing import TYPE_CHECKING

from pusu.base.errors import PusuError
from pusu.base.parallel import cores
from pusu.base.translation import tr
from pusu.spell.documents.document import Document, read_document

if TYPE_CHECKING:
    from multiprocessing.connection import Connection

_CHARACTERS_PER_PROCESS = 700_000
_FILES_PER_MESSAGE = 16


@contextmanager
def read_documents(texts: Mapping[str, str]) -> Iterator[Iterator[Document]]:
    """The document of each text, in order. Other processes start on them at once, while this one loads its speller."""
    n_workers = min(cores(), len(texts), sum(map(len, texts.values())) // _CHARACTERS_PER_PROCESS)
    if not n_workers or cores() == 1:
        yield starmap(read_document, texts.items())
        return
    from multiprocessing import Pipe, Process

    with ExitStack() as stack:
        receivers = []
        for first in range(n_workers):
            # Each has a pipe of its own. In a pool's shared queue, a killed worker can leave the others waiting.
            receiver, sender = Pipe(duplex=False)
            worker = Process(target=_work, args=(list(texts.items())[first::n_workers], sender), daemon=True)
            with sender:
                worker.start()
            stack.callback(worker.join)
            stack.callback(worker.kill)
            receivers.append(stack.enter_context(receiver))
        yield _received(receivers, len(texts))


def _work(texts: list[tuple[str, str]], sender: "Connection") -> None:
    from concurrent.futures import ThreadPoolExecutor
    from threading import Thread

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    Thread(target=_exit_with_parent, daemon=True).start()
    with ThreadPoolExecutor(1) as sending:  # So that parsing goes on while the pipe is full.
        for start in range(0, len(texts), _FILES_PER_MESSAGE):
            sending.submit(sender.send, list(starmap(read_document, texts[start : start + _FILES_PER_MESSAGE])))


def _exit_with_parent() -> None:
    from multiprocessing import parent_process

    if parent := parent_process():
        parent.join()
        os._exit(1)


def _received(receivers: "list[Connection]", n_documents: int) -> Iterator[Document]:
    """The workers' documents, taken in turn. All the pipes are watched, so that a killed worker is noticed at once."""
    from multiprocessing.connection import wait

    queues = {receiver: deque[Document]() for receiver in receivers}
    owed = Counter(islice(cycle(receivers), n_documents))
    for receiver in islice(cycle(receivers), n_documents):
        while not queues[receiver]:
            ready = wait([each for each in receivers if owed[each]])
            for each in filter(ready.__contains__, receivers):
                queues[each] += (documents := _receive(each))
                owed[each] -= len(documents)
        yield queues[receiver].popleft()


def _receive(receiver: "Connection") -> list[Document]:
    try:
        return list(receiver.recv())
    except (EOFError, OSError):
        raise PusuError(
            tr(
                "a process that was reading the files was stopped, perhaps for lack of memory. Nothing was changed. "
                "Set PUSU_THREADS=1 to read them in one process."
            )
        ) from None
