"""Compiling hot loops with Numba, which is imported only for work that repays loading it.

Loading Numba takes about half a second, and compiling a kernel for the first time as long again. So a kernel may have
a NumPy fallback: a function with the same arguments and, bit for bit, the same results. Fallbacks run until they
have taken about as long as loading would, and from then on the kernels do.
"""

import os
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, update_wrapper
from pathlib import Path
from time import thread_time
from types import FunctionType, ModuleType
from typing import Any, TypeVar, cast

import numpy as np

from pusu.base.errors import note
from pusu.base.translation import tr

Function = TypeVar("Function", bound=Callable[..., Any])

SECONDS_TO_LOAD_NUMBA = 0.6
SECONDS_TO_LOAD_KERNEL = 0.02  # Once Numba is loaded.
NEGLIGIBLE_SECONDS = 1e-4  # Shorter calls aren't counted, so a service that scores single rows doesn't stop to compile.
LARGE_BYTES = 1 << 20  # In a first argument. One call of a fallback could then take long, and much memory.

_loading = threading.RLock()


class Kernel:
    seconds_in_fallbacks = 0.0

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function
        self.fallback: Callable[..., Any] | None = None
        self._seconds_in_fallback = 0.0
        self._compiled: Any = None
        update_wrapper(self, function)

    def __call__(self, *arguments: Any) -> Any:
        if self.fallback is None or self._prefers_compiled(arguments):
            return self.compiled(*arguments)
        start = thread_time()
        with np.errstate(all="ignore"):
            result = self.fallback(*arguments)
        if (seconds := thread_time() - start) > NEGLIGIBLE_SECONDS:
            self._seconds_in_fallback += seconds
            Kernel.seconds_in_fallbacks += seconds
        return result

    def _prefers_compiled(self, arguments: tuple[Any, ...]) -> bool:
        if self._compiled is not None:
            return True
        if self._seconds_in_fallback > SECONDS_TO_LOAD_KERNEL and (
            "numba" in sys.modules or Kernel.seconds_in_fallbacks > SECONDS_TO_LOAD_NUMBA
        ):
            return True
        return getattr(arguments[0], "nbytes", 0) > LARGE_BYTES

    @property
    def compiled(self) -> Any:
        if self._compiled is None:
            with _loading:
                self._compiled = self._compiled or _cached_on_disk(_jitted(self.function, nogil=True))
        return self._compiled


def kernel(function: Function) -> Function:
    """Compiles on first use, without the GIL, and keeps the machine code on disk.

    Numba notices edits to the kernel's own file only, so a kernel calls no kernel from another file.
    """
    return cast(Function, Kernel(function))


def numpy_fallback_for(compiled: Function) -> Callable[[Function], Function]:
    """Registers a kernel's NumPy fallback. It must add floats in the kernel's order, as `bincount` and `cumsum` do."""

    def register(fallback: Function) -> Function:
        cast(Kernel, compiled).fallback = fallback
        return fallback

    return register


def inline(function: Function) -> Function:
    """A small step of a kernel, compiled into its callers. To any other caller it is plain Python."""
    vars(function)["inlined"] = True
    return function


def _jitted(function: Any, **options: Any) -> Any:
    """Numba's dispatcher for a copy of the function, in which the kernels and steps that it calls are Numba's too."""
    names = dict(function.__globals__)
    for name in function.__code__.co_names:
        if isinstance(called := names.get(name), Kernel):
            names[name] = called.compiled
        elif isinstance(called, FunctionType) and hasattr(called, "inlined"):
            names[name] = _jitted(called, inline="always")
    copy = FunctionType(function.__code__, names, function.__name__, function.__defaults__, function.__closure__)
    return _numba().njit(error_model="numpy", **options)(copy)


def _cached_on_disk(dispatcher: Any) -> Any:
    """Numba tries NUMBA_CACHE_DIR, the install and the user's cache folder. The last resort is a temporary folder."""
    try:
        dispatcher.enable_caching()
    except RuntimeError:
        config = _numba().config
        configured = config.CACHE_DIR
        with suppress(RuntimeError, OSError):  # Nothing is writable, so each run compiles.
            config.CACHE_DIR = _private_folder()
            dispatcher.enable_caching()
        config.CACHE_DIR = configured
    dispatcher._cache = _OptionalCache(dispatcher._cache)
    return dispatcher


class _OptionalCache:
    """Numba's cache of one kernel, for which a damaged file or a full disk only means compiling again."""

    def __init__(self, cache: Any) -> None:
        self._cache = cache

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, *arguments: Any) -> Any:
        try:
            return self._cache.load_overload(*arguments)
        except Exception:  # Unpickling a damaged file can raise anything.
            return self._empty_index()

    def save_overload(self, *arguments: Any) -> None:
        try:
            self._cache.save_overload(*arguments)
        except Exception:  # The index is saved first, so it may now name a file that holds an older kernel.
            self._empty_index()

    def _empty_index(self) -> None:
        with suppress(OSError):
            self._cache.flush()


def _private_folder() -> str:
    """What is cached gets executed, so the folder must be this user's alone."""
    from tempfile import gettempdir

    user = os.getuid() if hasattr(os, "getuid") else None  # On Windows, each user has a temporary folder.
    folder = Path(gettempdir(), f"pusu-cache-{user or 0}")
    folder.mkdir(0o700, exist_ok=True)
    status = folder.lstat()
    if user is not None and (status.st_uid != user or status.st_mode & 0o077):
        raise PermissionError(folder)
    return str(folder)


@cache
def _numba() -> ModuleType:
    import numba
    from numba.core import event

    class CompileListener(event.Listener):  # type: ignore[misc]
        """Says, once, why the first run is slow."""

        said = False

        def on_start(self, started: Any) -> None:
            if not self.said and started.data["dispatcher"].py_func.__module__.startswith("pusu."):
                self.said = True
                note(
                    tr(
                        "compiling pusu's numerical code for this machine. This takes a few seconds and happens only "
                        "once."
                    )
                )

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", CompileListener())
    return cast(ModuleType, numba)
