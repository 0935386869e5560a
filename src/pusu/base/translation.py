"""Messages in the user's language, from the gettext catalogues in `locale/`.

A message is a whole sentence or label, with named placeholders for `str.format`. After a change to a message,
`make catalogue` updates the .po files and compiles them.
"""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache, reduce
from gettext import GNUTranslations, NullTranslations
from pathlib import Path
from typing import Any, Generic, TypeVar

Value = TypeVar("Value")

LANGUAGES = {"en": "en", "zh": "zh-CN"}  # Each language's value for HTML's `lang` attribute.
LANGUAGE_VARIABLE = "PUSU_LANG"
LOCALE_FOLDER = Path(__file__).with_name("locale")
DOMAIN = "pusu"

_language: ContextVar[str | None] = ContextVar("language", default=None)


def current_language() -> str:
    """The language that this call asked for, or else the one in the environment, which every thread shares."""
    lang = _language.get() or os.environ.get(LANGUAGE_VARIABLE, "")
    return lang if lang in LANGUAGES else "en"


@contextmanager
def language(lang: str | None) -> Iterator[None]:
    """Sets the language of this thread or task alone. None keeps the current one."""
    token = _language.set(lang or _language.get())
    try:
        yield
    finally:
        _language.reset(token)


def tr(message: str, /, **values: object) -> str:
    """The message, translated, with its placeholders filled in if any values are given."""
    translated = _catalogue(current_language()).gettext(message) if message else ""
    return translated.format(**values) if values else translated


def trn(singular: str, plural: str, count: float, /, **values: object) -> str:
    """As `tr`, in the form that suits the count. A fraction takes the plural."""
    number = int(count) if count == int(count) else 2
    return _catalogue(current_language()).ngettext(singular, plural, number).format(count=count, **values)


def translatable(message: str) -> str:
    """Marks a message for the catalogue without translating it. Pass it to `tr` when it is used."""
    return message


def sentences(*each: str) -> str:
    """Joins the non-empty sentences into a paragraph, with no space after Chinese punctuation."""
    return reduce(lambda text, more: text + " " * (text[-1] not in "。？！") + more, [*filter(None, each)] or [""])


class cached_per_language(Generic[Value]):
    """A property that has translated text in it, and is computed once for each language."""

    def __init__(self, compute: Callable[[Any], Value]) -> None:
        self._compute = compute
        self.__doc__ = compute.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Value:
        values: dict[str, Value] = vars(instance)
        if (key := f"{self._compute.__name__} {current_language()}") not in values:
            values[key] = self._compute(instance)
        return values[key]


@cache
def _catalogue(lang: str) -> NullTranslations:
    if lang == "en":
        return NullTranslations()
    with (LOCALE_FOLDER / lang / "LC_MESSAGES" / f"{DOMAIN}.mo").open("rb") as file:
        return GNUTranslations(file)
