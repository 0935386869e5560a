"""Keeps the built-in speller unpacked and indexed in `__pycache__`, so that later runs only have to memory-map it.

The file is a pickle whose arrays are out of band. It is trusted as far as the bytecode beside it, and may be deleted.
"""

import mmap
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from importlib.util import cache_from_source
from pathlib import Path
from typing import Any

import numpy as np

from pusu.base.errors import PusuError
from pusu.base.files import atomic_write
from pusu.spell.model.hypotheses import ChannelModel

_ALIGNMENT = 64  # Bytes.


class _Lines(Sequence[str]):
    """Words in one array of UTF-8, decoded on use. A list of them all would take longer to load than all else."""

    def __init__(self, words: Sequence[str]) -> None:
        self._bytes = np.frombuffer("\n".join(["", *words, ""]).encode(), np.uint8)
        self._edges = np.flatnonzero(self._bytes == ord("\n"))

    def __len__(self) -> int:
        return len(self._edges) - 1

    def __iter__(self) -> Iterator[str]:
        return iter(self._bytes[1:-1].tobytes().decode().split("\n"))

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return list(self)[index]
        index = range(len(self))[index] if index < 0 else index
        return self._bytes[self._edges.item(index) + 1 : self._edges.item(index + 1)].tobytes().decode()


def load(source: Path) -> ChannelModel:
    """Loads the speller in `source`, through the cache. If the cache can't be written, it is unpacked on each run."""
    path, stamp = Path(cache_from_source(str(source))).with_suffix(".index"), _cache_key(source)
    with suppress(Exception):  # It is missing, stale or damaged, and unpickling may raise anything.
        return _read(path, stamp)
    from pusu.spell import storage

    model = storage.load(source)
    with suppress(OSError, PusuError):
        path.parent.mkdir(parents=True, exist_ok=True)
        model = _write_cache(model, path, stamp)
    return model


def _cache_key(source: Path) -> bytes:
    """The cache's key, which changes with the speller and with the code that indexes it."""
    package = Path(__file__).parent
    statuses = [file.stat() for file in (source, *sorted(package.glob("*.py")), *sorted(package.glob("model/*.py")))]
    return f"{sys.byteorder} {np.__version__} {[(each.st_size, each.st_mtime_ns) for each in statuses]}\n".encode()


def _write_cache(model: ChannelModel, path: Path, stamp: bytes) -> ChannelModel:
    """Builds the model's indexes, writes the cache, and returns the indexed model."""
    with atomic_write(path) as file:
        model = replace(model, vocabulary=replace(model.vocabulary, words=_Lines(model.vocabulary.words)))
        model.prepare()
        buffers: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(model, protocol=5, buffer_callback=buffers.append)
        parts = [memoryview(pickled), *(buffer.raw() for buffer in buffers)]
        file.write(stamp + " ".join(str(len(part)) for part in parts).encode() + b"\n")
        for part in parts:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            file.write(part)
    return model


def _read(path: Path, stamp: bytes) -> ChannelModel:
    with path.open("rb") as file:
        if file.readline() != stamp:
            raise ValueError
        sizes, stop = map(int, file.readline().split()), file.tell()
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
    parts = []
    for size in sizes:
        start = stop + -stop % _ALIGNMENT
        parts.append(content[start : (stop := start + size)])
    if stop != len(content):
        raise ValueError
    model: ChannelModel = pickle.loads(parts[0], buffers=parts[1:])
    return model
