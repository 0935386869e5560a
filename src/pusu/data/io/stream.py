"""A file of text, perhaps compressed and in any encoding, as chunks of UTF-8 that end where a row does."""

import codecs
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.encoding import guess_encoding
from pusu.base.errors import PusuError, note, option, system_reason
from pusu.base.translation import sentences, tr
from pusu.data import limits
from pusu.data.options import ReadOptions
from pusu.data.table import Places, TableReader

_COMPRESSIONS: dict[bytes, Any] = {b"\x1f\x8b": "gz", b"1AY&SY": "bz2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zst"}
_READ_BYTES = 2**20


class Chunk(NamedTuple):
    data: bytes
    line: int  # The number of its first line.
    lines: int
    done: float


class Lines(NamedTuple):
    """The lines of a chunk that aren't empty, stripped."""

    text: pl.Series
    places: Places
    done: float


def line_ends(data: bytes) -> NDArray[np.bool_]:
    """Marks the bytes at which a line ends, with LF, CR LF or CR."""
    codes = np.frombuffer(data, np.uint8)
    ends = codes == ord("\n")
    if b"\r" in data:
        returns = codes == ord("\r")
        ends[1:] &= ~returns[:-1]
        ends |= returns
    return np.asarray(ends)


def count_lines(data: bytes) -> int:
    """Counts the line ends, in pieces that fit in the CPU's cache."""
    lines, size = 0, 2**18
    for start in range(0, len(data), size):
        lines += int(np.count_nonzero(line_ends(data[start : start + size])))
        lines -= data[start + size - 1 : start + size + 1] == b"\r\n"  # Both pieces would count it.
    return lines


def last_line_end(data: bytes, stop: int) -> int:
    """Where the last whole line before `stop` ends, or 0. A CR at the very end may yet get its LF."""
    feed = data.rfind(b"\n", 0, stop)
    return max(feed, data.rfind(b"\r", feed + 1, min(stop, len(data) - 1))) + 1


def whole_lines(data: bytes) -> int:
    return last_line_end(data, len(data))


class TextFile:
    def __init__(self, path: Path, name: str, encoding: str | None) -> None:
        self.path = path
        self.name = name
        self.encoding = encoding  # Unless given, it is guessed from the first bytes that aren't ASCII, however late.

    def head(self, size: int) -> tuple[bytes, bool]:
        """At least the first `size` bytes, and whether they are all."""
        data = bytearray()
        for piece, _ in self._decoded():
            if len(data) >= size:
                return bytes(data), False
            data += piece
        return bytes(data), True

    def raw_head(self, size: int) -> bytes:
        """At most the first `size` bytes, unpacked but not decoded."""
        with self._opened() as (stream, _):
            data = stream.read(min(size, 2**16))  # A large read allocates its whole size, however small the file.
            return data + stream.read(size - len(data)) if len(data) == 2**16 < size else data

    def lines(self, skip: int = 0, line: int = 1) -> Iterator[Lines]:
        """The file's lines in batches, for formats with one row on each line."""
        return (self.split(chunk) for chunk in self.chunks(whole_lines, skip, line))

    def split(self, chunk: Chunk) -> Lines:
        data = chunk.data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in chunk.data else chunk.data
        text = pl.Series([data.decode()]).str.split("\n")[0].str.strip_chars()
        sizes = text.str.len_bytes().to_numpy()
        places, filled = Places.lines(self.name, range(chunk.line, chunk.line + len(text))), np.flatnonzero(sizes)
        if sizes.max() > limits.MAX_ROW_BYTES:
            raise too_long(places.of(int(sizes.argmax())))
        return Lines(text[filled], places.at(filled), chunk.done)

    def chunks(self, cut: Callable[[bytes], int], skip: int = 0, line: int = 1, columns: int = 1) -> Iterator[Chunk]:
        """The file in chunks of whole rows, whose length `cut` finds. Only the last chunk has `done` at 1."""
        held: list[bytes] = []
        wanted = limits.BATCH_BYTES * max(1, min(columns / limits.BATCH_COLUMNS, 4))
        size, reserve = 0, limits.BATCH_BYTES // 128  # The last chunk is never shorter, so it holds all of a footer.
        for piece, done in self._decoded():
            for start in range(skip, len(piece), limits.BATCH_BYTES):
                held.append(piece[start : start + limits.BATCH_BYTES])
                size += len(held[-1])
                if size >= wanted or 8 * count_lines(held[-1][-4096:]) > 4096:  # Short lines make many rows.
                    data = b"".join(held)
                    held.clear()
                    end = cut(data[: len(data) - reserve])
                    data, held, size = data[:end], [data[end:]], 0
                    if data:
                        lines = count_lines(data)
                        yield Chunk(data, line, lines, min(done, 0.999))
                        line += lines
                    if len(held[0]) > limits.MAX_ROW_BYTES + reserve:
                        raise too_long(Places.lines(self.name, range(line, line + 1)).of(0))
            skip = max(0, skip - len(piece))
        data = b"".join(held)
        held.clear()
        if data:
            yield Chunk(data, line, count_lines(data) + (data[-1] not in b"\r\n"), 1.0)

    def _decoded(self) -> Iterator[tuple[bytes, float]]:
        """Yields pieces of the file as UTF-8 without a byte-order mark, each with the share that has been read."""
        decoder, position = None, 0
        with self._opened() as (stream, done):
            while True:
                piece = raw = stream.read(_READ_BYTES)
                if self.encoding is None and (not raw.isascii() or b"\0" in raw):
                    piece = raw = raw + stream.read(_READ_BYTES)
                    self.encoding = self._detected(raw)
                if self.encoding:
                    decoder = decoder or codecs.getincrementaldecoder(self.encoding)()
                    if self.encoding != "utf-8" or not raw.isascii() or decoder.getstate()[0]:
                        try:
                            piece = decoder.decode(raw, final=not raw).encode()
                        except UnicodeError:
                            raise self.undecodable(self.encoding) from None
                if piece:
                    yield (piece if position else piece.removeprefix(codecs.BOM_UTF8)), done()
                if not raw:
                    return
                position += len(raw)

    def _detected(self, data: bytes) -> str:
        if (encoding := guess_encoding(data)) is None:
            message = tr("{file} is not text. If it is, name its encoding with {option}.")
            raise PusuError(message.format(file=self.name, option=option("encoding")))
        if encoding not in ("ascii", "utf-8"):
            message = tr("{file} is read as {encoding}. {option} overrides that.")
            note(message.format(file=self.name, encoding=encoding, option=option("encoding")))
        return encoding

    def undecodable(self, encoding: str) -> PusuError:
        decoder, line, fault = codecs.getincrementaldecoder(encoding)("replace"), 1, ""
        with self._opened() as (stream, _), suppress(UnicodeError):
            while not fault and (raw := stream.read(_READ_BYTES)):
                good, fault, _ = decoder.decode(raw).partition("\ufffd")
                line += good.count("\n") or good.count("\r")
        problem = tr("{file}, line {line} is not valid {encoding}.", file=self.name, line=line, encoding=encoding)
        message = tr("Name the encoding with {option}, or save it again as UTF-8.")
        return PusuError(sentences(problem, message.format(option=option("encoding"))))

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], Callable[[], float]]]:
        """The unpacked file, and a function that gives the share of it that has been read."""
        try:
            with self.path.open("rb") as file, ExitStack() as stack:
                size = max(1, self.path.stat().st_size)
                yield stack.enter_context(self._unpacked(file)), lambda: file.tell() / size
        except (PusuError, MemoryError):
            raise
        except Exception as error:  # Each decompressor has errors of its own.
            cause = (
                system_reason(error)
                if isinstance(error, OSError) and error.errno
                else tr("it is damaged or cut short ({error})", error=error)
            )
            raise PusuError(tr("can't read {file}: {cause}.", file=self.name, cause=cause)) from None

    def _unpacked(self, file: IO[bytes]) -> IO[bytes]:
        """Decompresses the file. The format is known by the first bytes, so standard input may be compressed too."""
        start = file.read(10)
        file.seek(0)
        for signature, format in _COMPRESSIONS.items():
            if start.startswith(signature, 4 * start.startswith(b"BZh")):
                from xopen import xopen

                return xopen(file, "rb", threads=0, format=format)
        if not start.startswith(b"PK\x03\x04"):
            return file
        from zipfile import ZipFile

        archive = ZipFile(file)
        members = [each for each in archive.infolist() if not each.is_dir() and "__MACOSX" not in each.filename]
        if len(members) != 1 or members[0].flag_bits & 1:
            message = tr("{file} is an archive of several files, or has a password. Unpack it first.")
            raise PusuError(message.format(file=self.name))
        return archive.open(members[0])


class TextReader(TableReader):
    def __init__(self, file: TextFile, options: ReadOptions) -> None:
        super().__init__(file.name, options)
        self.file = file


def too_long(place: str) -> PusuError:
    problem = tr(
        "{place} starts a row of more than {limit} MB, which is the limit.",
        place=place,
        limit=limits.MAX_ROW_BYTES // 2**20,
    )
    return PusuError(sentences(problem, tr("Look for a quote that is never closed, or shorten the cell.")))
