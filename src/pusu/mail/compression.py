"""Reading mail that is stored compressed: by Dovecot in a Maildir, or by a user in an archive."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from pusu.base.errors import PusuError
from pusu.base.translation import tr

_DOVECOT_LZ4 = b"Dovecot-LZ4\x0d\x2a\x9b\xc5"
_DOVECOT_MAX_CHUNK = 1 << 20
# xopen takes as long to import as a message takes to score, so only a compressed file is given to it.
_FORMATS = {b"\x1f\x8b\x08": "gz", b"BZh": "bz2", b"\xfd7zXZ\0": "xz", b"\x28\xb5\x2f\xfd": "zst", _DOVECOT_LZ4: "lz4"}


@contextmanager
def decompressed(file: io.BufferedReader, path: Path) -> Iterator[IO[bytes]]:
    """Opens the file for reading, and decompresses it as it is read.

    The format is detected from the first bytes, since a Maildir's files have no suffix.
    """
    start = file.peek(len(_DOVECOT_LZ4))
    if not (name := next((name for magic, name in _FORMATS.items() if start.startswith(magic)), None)):
        yield file
        return
    from xopen import xopen

    try:
        with (
            io.BufferedReader(_DovecotLz4(file)) if name == "lz4" else xopen(file, "rb", threads=0, format=name) as data
        ):
            yield data
    except (PusuError, MemoryError):
        raise
    except Exception as error:  # Each codec has errors of its own, and xopen chooses the codec.
        advice = tr("can't decompress {path}: {reason}. Restore it from a backup, or move it away.")
        raise PusuError(advice.format(path=path, reason=error)) from None


class _DovecotLz4(io.RawIOBase):
    """Reads Dovecot's LZ4 format: a magic string, the largest chunk size, and then length-prefixed LZ4 blocks."""

    def __init__(self, file: IO[bytes]) -> None:
        (max_size,) = struct.unpack(f">{len(_DOVECOT_LZ4)}xI", file.read(len(_DOVECOT_LZ4) + 4))
        self._file, self._max_size, self._chunk = file, min(max_size, _DOVECOT_MAX_CHUNK), io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        from lz4.block import decompress

        while not (size := self._chunk.readinto(buffer)) and (length := self._file.read(4)):
            block = self._file.read(min(*struct.unpack(">I", length), 2 * _DOVECOT_MAX_CHUNK))
            self._chunk = io.BytesIO(decompress(block, self._max_size))
        return size
