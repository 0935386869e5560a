"""The model in use, which is reloaded when its file changes."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import copy_context
from datetime import UTC, datetime
from pathlib import Path

from pusu.base.errors import PusuError, note, warn
from pusu.base.files import PathLike
from pusu.base.translation import tr
from pusu.classifier import model_file
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import ServeOptions
from pusu.server.service import service_of

POLL_SECONDS = 0.5


class CurrentModel:
    """Holds the current `service`. It is replaced in one assignment, and only by a model that has scored a row."""

    def __init__(self, classifier: Classifier | None, path: PathLike | None, options: ServeOptions) -> None:
        """Without a `classifier`, the first model is the one at `path`."""
        self._path, self._options = path, options
        self._version = self._file_version()  # Before the file is read, so that no change is missed.
        self.service = service_of(classifier or model_file.load(path or ""), options)
        self.reload_failed = False

    @contextmanager
    def watching(self) -> Iterator[None]:
        stop = threading.Event()

        def poll() -> None:
            while self._path is not None and not stop.wait(POLL_SECONDS):
                self.reload()

        thread = threading.Thread(target=copy_context().run, args=[poll])
        thread.start()
        try:
            yield
        finally:
            stop.set()
            thread.join()

    def reload(self) -> None:
        """Loads the file if it has changed.

        A file that is still being copied fails, and is tried when it changes again.
        """
        if self._path is None or (version := self._file_version()) == self._version:
            return
        self._version, now = version, datetime.now(UTC).isoformat(timespec="seconds")
        try:
            self.service, self.reload_failed = service_of(model_file.load(self._path), self._options), False
        except Exception as error:  # Whatever is wrong with the new model, the old one still works.
            self.reload_failed = True
            cause = error if isinstance(error, PusuError) else repr(error)
            warn(tr("{time}: the previous model stays in use: {cause}", time=now, cause=cause))
        else:
            note(tr("{time}: reloaded {path}", time=now, path=self._path))

    def _file_version(self) -> tuple[int, ...] | None:
        try:
            status = Path(self._path or "").stat()
        except OSError:
            return None
        return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
