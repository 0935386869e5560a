"""Errors and warnings, and the parts that their messages share. The library never prints."""

import errno
import shlex
import sys
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar

from pusu.base.translation import sentences, tr, translatable


class PusuError(ValueError):
    """Bad input or usage. The message says what is wrong, where, and how to fix it."""


class PusuWarning(UserWarning):
    """A result was given, but there is a reason to doubt it."""


class Note(PusuWarning):
    """Reports an assumption or a delay. Nothing is wrong."""


_LIBRARIES = ("pusu.", "numba.", "polars.", "contextlib")  # Polars may be what consumes one of our generators.
_captured: ContextVar[list[PusuWarning] | None] = ContextVar("captured", default=None)


@contextmanager
def captured_warnings() -> Iterator[list[PusuWarning]]:
    """Collects warnings instead of giving them. Unlike `warnings.catch_warnings`, it is thread-safe."""
    token = _captured.set(captured := list[PusuWarning]())
    try:
        yield captured
    finally:
        _captured.reset(token)


def warn(message: str, category: type[PusuWarning] = PusuWarning) -> None:
    """Warns at the line of the user's program that called into pusu."""
    if (captured := _captured.get()) is not None:
        captured.append(category(message))
        return
    frame, depth = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").startswith(_LIBRARIES):
        frame, depth = frame.f_back, depth + 1
    warnings.warn(message, category, stacklevel=depth)


def note(message: str) -> None:
    """Reports an assumption or a delay, as a `Note` warning."""
    warn(message, Note)


# Set by the command, so that messages name its flags.
command_line = ContextVar("command_line", default=False)


def option(name: str, value: object = None) -> str:
    """An option as the user would write it, for a message: a flag on the command line, or a keyword argument in Python.

    >>> option("min_probability"), option("leave_one_out", True), option("kinds", {"age": "number"})
    ('`min_probability`', '`leave_one_out=True`', "`kinds={'age': 'number'}`")

    The command shows these as `--min-probability`, `--leave-one-out` and `--kind age=number`.
    """
    if not command_line.get():
        return f"`{name}`" if value is None else f"`{name}={value!r}`"
    flag = "--" + {"kinds": "kind"}.get(name, name).replace("_", "-")
    if value is None or value is True:
        return flag
    words = [f"{key}={item}" for key, item in value.items()] if isinstance(value, Mapping) else [str(value)]
    return " ".join(f"{flag} {shlex.quote(word)}" for word in words)


def listed(items: Iterable[object], most: int = 12) -> str:
    """Items joined by commas, truncated after `most`."""
    shown = [str(item) for item in items]
    joined, rest = tr(", ").join(shown[:most]), len(shown) - most
    return tr("{items} and {count:,} more", items=joined, count=rest) if rest > 0 else joined


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence, with a leading space, that offers the closest choice. Empty if none is close."""
    from difflib import get_close_matches

    spellings = {choice.casefold(): choice for choice in choices}
    closest = get_close_matches(name.casefold(), spellings, n=1)
    return tr(' Did you mean "{name}"?', name=spellings[closest[0]]) if closest else ""


_SYSTEM_ERRORS = {
    errno.ENOENT: translatable("No such file or directory"),
    errno.EACCES: translatable("Permission denied"),
    errno.EPERM: translatable("Operation not permitted"),
    errno.EISDIR: translatable("Is a directory"),
    errno.ENOTDIR: translatable("Not a directory"),
    errno.ENOSPC: translatable("No space left on device"),
    errno.EROFS: translatable("Read-only file system"),
    errno.EADDRINUSE: translatable("Address already in use"),
    errno.ECONNREFUSED: translatable("Connection refused"),
}


def system_reason(error: OSError) -> str:
    """The operating system's reason for a failure, translated if it is a common one."""
    # The number of a TLS error is OpenSSL's own, so its 1 doesn't mean "Operation not permitted".
    if error.errno in _SYSTEM_ERRORS and type(error).__module__ != "ssl":
        return tr(_SYSTEM_ERRORS[error.errno])
    return error.strerror or str(error)


class MissingExtra(PusuError, ImportError):
    """An optional dependency is not installed. This is also an ImportError, so `except ImportError` catches it."""


@contextmanager
def needs_extra(extra: str, purpose: str) -> Iterator[None]:
    """Wraps the imports of an optional dependency, and says what to install if it is missing."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib.metadata import distributions

        required = (line.partition(";") for each in distributions(name="pusu") for line in each.requires or ())
        wanted = " ".join(dict.fromkeys(f'"{name.strip()}"' for name, _, marker in required if extra in marker))
        needs = tr(
            '{purpose} needs the package {module}, which is part of pusu\'s optional extra "{extra}".',
            purpose=purpose,
            module=error.name,
            extra=extra,
        )
        in_clone = f'python -m pip install ".[{extra}]"'
        if wanted:
            anywhere = f"python -m pip install {wanted}"
            advice = tr("Run: {anywhere} or, in your clone of pusu: {in_clone}", anywhere=anywhere, in_clone=in_clone)
        else:
            advice = tr("In your clone of pusu, run: {in_clone}", in_clone=in_clone)
        raise MissingExtra(sentences(needs, advice)) from None
