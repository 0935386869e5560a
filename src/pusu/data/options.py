"""The reading options. Each overrides something that is otherwise inferred from the file."""

import codecs
import io
from collections.abc import Iterable, Mapping
from typing import Any, TypedDict

from pusu.base.errors import PusuError, did_you_mean, listed, option
from pusu.base.translation import sentences, tr

_SEPARATOR_NAMES = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";"}


class ReadOptions(TypedDict, total=False):
    encoding: str
    separator: str
    decimal: str
    header_line: int
    no_header: bool
    names: list[str]
    missing: Any  # Markers, as a list or as {column: markers}. Once checked, a list with COLUMN=MARKER among them.
    sheet: str | int
    table: str
    date_order: str


def _bad_value(name: str, wanted: str, value: object) -> PusuError:
    return PusuError(tr("{option} takes {wanted}, not {value!r}.", option=option(name), wanted=wanted, value=value))


def validate_read_options(options: ReadOptions) -> ReadOptions:
    """The options, validated and normalised. None is the same as leaving an option out."""
    known = ReadOptions.__annotations__
    for name in options:
        if name not in known:
            problem = tr('there is no option "{name}".', name=name) + did_you_mean(name, known)
            advice = tr("Besides the arguments that help() lists, there are these for reading data: {names}.")
            raise PusuError(sentences(problem, advice.format(names=listed(known))))
    plain: ReadOptions = {name: value for name, value in options.items() if value is not None}  # type: ignore[assignment]
    if "encoding" in plain:
        try:
            io.TextIOWrapper(io.BytesIO(), plain["encoding"])  # Unlike a look-up, this refuses codecs such as base64.
            plain["encoding"] = codecs.lookup(plain["encoding"]).name
        except (LookupError, TypeError, ValueError):
            message = tr('there is no encoding "{name}". Try utf-8, cp1252, gbk or big5.')
            raise PusuError(message.format(name=plain["encoding"])) from None
    if "separator" in plain:
        separator = plain["separator"] = _SEPARATOR_NAMES.get(str(plain["separator"]), str(plain["separator"]))
        if len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0':
            raise _bad_value("separator", tr('one ASCII character, such as ";", or "tab"'), separator)
    if plain.get("decimal", ".") not in (".", ","):
        raise _bad_value("decimal", tr('"." or ","'), plain["decimal"])
    if plain.get("date_order", "dmy") not in ("dmy", "mdy"):
        raise _bad_value("date_order", tr("dmy or mdy"), plain["date_order"])
    if not isinstance(line := plain.get("header_line", 1), int) or line < 1:
        raise _bad_value("header_line", tr("a line's number, from 1"), line)
    if not plain.get("no_header", True):
        del plain["no_header"]
    if "names" in plain:
        names: Any = plain["names"]
        plain["names"] = [str(name).strip() for name in (names.split(",") if isinstance(names, str) else _items(names))]
        if not plain["names"] or not all(plain["names"]):
            raise _bad_value("names", tr("a name for each column"), names)
    if isinstance(missing := plain.get("missing"), Mapping):
        plain["missing"] = [f"{column}={marker}" for column, markers in missing.items() for marker in _items(markers)]
    elif missing is not None:
        plain["missing"] = [str(marker).strip() for marker in _items(missing)]
    return plain


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str) else [value]
