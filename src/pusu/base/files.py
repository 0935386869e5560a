"""Atomic writes: a file is replaced completely or not at all."""

import glob
import os
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from pusu.base import interrupts
from pusu.base.errors import PusuError, system_reason
from pusu.base.translation import tr

PathLike = str | os.PathLike[str]


def file_signature(path: PathLike) -> object:
    """A value that changes when the file is modified or replaced. None for a missing or empty file."""
    with suppress(OSError):
        about = Path(path).stat()
        return (about.st_ino, about.st_size, about.st_mtime_ns) if about.st_size else None
    return None


@contextmanager
def atomic_write(path: PathLike) -> Iterator[BinaryIO]:
    """Gives a file that takes the place of `path` only once the block has ended without an error."""
    with _reporting_write_errors(path):
        if not _is_device(path):
            yield from _write_and_replace(Path(path).resolve())
            return
        from tempfile import TemporaryFile

        with TemporaryFile() as file:  # A device or a pipe can't be replaced, and a writer can't seek in it.
            yield file
            file.seek(0)
            with Path(path).open("wb") as device:
                shutil.copyfileobj(file, device)


def check_writable(path: PathLike) -> None:
    """Raises an error if `atomic_write` would fail, so that the user finds out before the work is done."""
    from tempfile import TemporaryFile

    with _reporting_write_errors(path):
        if not _is_device(path):
            TemporaryFile(dir=Path(path).resolve().parent).close()


def _is_device(path: PathLike) -> bool:
    return Path(path).exists() and not Path(path).is_file()


@contextmanager
def _reporting_write_errors(path: PathLike) -> Iterator[None]:
    """Turns an OSError into a PusuError that names the file."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        message = tr("can't write {file}: {cause}. Nothing was changed.", file=path, cause=system_reason(error))
        raise PusuError(message) from None


def _write_and_replace(target: Path) -> Iterator[BinaryIO]:
    prefix = f".{target.name[:48]}."
    _remove_abandoned(target.parent, prefix)
    temporary = target.with_name(f"{prefix}{os.urandom(4).hex()}.part")
    try:
        with temporary.open("xb") as file:
            _lock(file)
            with suppress(FileNotFoundError):
                _copy_owner(target, file)
                shutil.copymode(target, temporary)
            yield file
            file.flush()
            os.fsync(file.fileno())
            interrupts.check()
            if sys.platform == "win32":
                file.close()
            temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)


def _copy_owner(target: Path, file: BinaryIO) -> None:
    """Gives the new file the target's owner and group, as far as this user is allowed to."""
    about = target.stat()
    for owner in (-1, about.st_uid) if sys.platform != "win32" else ():
        with suppress(OSError):
            os.fchown(file.fileno(), owner, about.st_gid)


def _remove_abandoned(folder: Path, prefix: str) -> None:
    """Removes the temporary files of killed writers. A live writer locks its file before it writes any of it."""
    for path in folder.glob(f"{glob.escape(prefix)}{'[0-9a-f]' * 8}.part"):
        with suppress(OSError):
            with path.open("rb") as file:
                about = path.stat()
                abandoned = (about.st_size or time.time() - about.st_mtime > 60) and _lock(file)
            if abandoned:
                path.unlink()


def _lock(file: BinaryIO) -> bool:
    """Tries to lock the file without waiting. Returns whether it succeeded."""
    if sys.platform == "win32":
        return True  # Windows refuses to remove a file that is open.
    import fcntl

    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError:
        return False
    return True
