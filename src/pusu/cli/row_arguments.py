"""The arguments of a command that takes either DATA or one row, written as COLUMN=VALUE..."""

import glob
from collections.abc import Iterable, Sequence

import pusu
from pusu.base.errors import PusuError
from pusu.base.translation import tr

_SUFFIXES = (".csv", ".tsv", ".parquet", ".json", ".jsonl", ".xlsx", ".gz")


def data_or_row(arguments: Sequence[str], model: "pusu.Model") -> list[str] | dict[str, str]:
    if not any("=" in each or "＝" in each for each in arguments):
        return list(arguments)
    columns = model.summary.columns
    return _row(arguments, columns) if any(_is_cell(each, columns) for each in arguments) else list(arguments)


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
