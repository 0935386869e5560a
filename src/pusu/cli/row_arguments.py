"""The arguments of a command that takes either DATA or one row, written as COLUMN=VALUE..."""

import glob
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import pusu
from pusu.base.errors import PusuError, listed
from pusu.base.translation import tr

_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx", ".gz")
_COMMAS = ",;，；、"
_FREE_TEXT = "text", "multinomial", "bernoulli"
_LIKE_A_PATH = re.compile(r"^-$|[/\\*?]|\.[A-Za-z]")


def data_or_row(arguments: Sequence[str], model: "pusu.Model") -> list[str] | dict[str, str]:
    if not any("=" in each or "＝" in each for each in arguments):
        if len(arguments) > 1 and not any(_LIKE_A_PATH.search(each) or Path(each).exists() for each in arguments):
            message = tr(
                "there is no file {name}. To give one row, write each value as COLUMN=VALUE. The columns are {columns}."
            )
            used = [name for name, column in model.summary.columns.items() if not column.left_out]
            raise PusuError(message.format(name=arguments[0], columns=listed(used)))
        return list(arguments)
    columns = model.summary.columns
    if not any(_is_cell(each, columns) for each in arguments):
        return list(arguments)
    texts = [name for name, column in columns.items() if column.kind in _FREE_TEXT]
    return _row(_without_commas(arguments, columns, texts), columns)


def _without_commas(arguments: Sequence[str], columns: Iterable[str], texts: Iterable[str]) -> list[str]:
    """Takes `a=1,b=2` and `a=1, b=2` for `a=1 b=2`. Free text may hold anything, so it is never split."""
    if len(arguments) > 1 and all(each.endswith(tuple(_COMMAS)) for each in arguments[:-1]):
        arguments = [*(each[:-1] for each in arguments[:-1]), arguments[-1]]
    next_cell = re.compile(rf"[{_COMMAS}]\s*(?=(?:{'|'.join(map(re.escape, columns))})[=＝])", re.IGNORECASE)
    text_starts = tuple(f"{name.casefold()}{equals}" for name in texts for equals in "=＝")
    cells = []
    for rest in arguments:
        while not rest.casefold().startswith(text_starts) and (found := next_cell.search(rest)):
            cells.append(rest[: found.start()])
            rest = rest[found.end() :]
        cells.append(rest)
    return cells


def _is_cell(argument: str, columns: Iterable[str]) -> bool:
    """Whether an argument is COLUMN=VALUE, and not a path with `=` in it, such as year=2024/*.csv."""
    name, equals, _ = argument.replace("＝", "=").partition("=")
    if not equals or glob.glob(glob.escape(argument)) or glob.glob(argument):  # noqa: PTH207
        return False
    return name.casefold() in map(str.casefold, columns) or not ("/" in argument or argument.endswith(_SUFFIXES))


def _row(arguments: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """Parses COLUMN=VALUE arguments. A name ends at the first `=`, unless it is a column with `=` in its name."""
    odd = sorted((name for name in columns if "=" in name or "＝" in name), key=len, reverse=True)
    row: dict[str, str] = {}
    for argument in arguments:
        name = next((name for name in odd if argument.casefold().startswith(f"{name}=".casefold())), None)
        name = name or argument.replace("＝", "=").partition("=")[0]
        if not name or name == argument:
            message = tr(
                '"{argument}" is not COLUMN=VALUE. Put quotes around a value that has spaces, as in "text=free prize".'
            )
            raise PusuError(message.format(argument=argument))
        if name in row:
            raise PusuError(tr('"{name}" is given twice. Give each column once.', name=name))
        row[name] = argument[len(name) + 1 :]
    return row
