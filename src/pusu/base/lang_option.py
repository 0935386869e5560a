"""The `lang` argument of the library's public functions."""

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from pusu.base.errors import PusuError, listed, option
from pusu.base.translation import LANGUAGES, language, tr

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")


def takes_lang(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Runs a function in the language of its keyword argument `lang`: its result, its warnings and its errors."""

    @wraps(function)
    def in_language(*arguments: Arguments.args, **options: Arguments.kwargs) -> Result:
        lang = options.pop("lang", None)
        if lang is not None and not (isinstance(lang, str) and lang in LANGUAGES):
            message = tr("{option} takes one of {choices}, not {given!r}.")
            raise PusuError(message.format(option=option("lang"), choices=listed(LANGUAGES), given=lang))
        with language(lang):
            return function(*arguments, **options)

    return in_language
