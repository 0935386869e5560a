"""The flags that say how to read DATA, and which tag of MODEL to use. Every command that takes those shares them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import pusu
from pusu.data.options import ReadOptions

_FLAGS = [
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as gbk or cp1252."),
    click.option("--separator", metavar="CHARACTER", help='The character between cells, such as ";" or tab.'),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help='The decimal mark. With "," the cell 1,234 is read as 1.234.'
    ),
    click.option(
        "--header-line",
        type=click.IntRange(1),
        metavar="N",
        help="The number of the line that has the column names, counted from 1.",
    ),
    click.option(
        "--no-header",
        is_flag=True,
        default=None,
        help='The file has no header. Its columns are named "column 1", "column 2" and so on.',
    ),
    click.option("--names", metavar="A,B,C", help="The columns' names, for a file with no header."),
    click.option(
        "--missing",
        multiple=True,
        metavar="[COLUMN=]MARKER",
        help="Text that marks a missing value, such as -999, in all columns or in one. Repeatable.",
    ),
    click.option(
        "--sheet", metavar="NAME", help="The sheet to read from a workbook: its name, or its number counted from 1."
    ),
    click.option("--table", metavar="NAME", help="The table or view to read from a SQLite database."),
    click.option(
        "--date-order",
        type=click.Choice(["dmy", "mdy"]),
        help="Whether a date such as 01/02/2024 has the day first (dmy) or the month first (mdy).",
    ),
]


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes the command those that were given as one argument, `reading`."""

    @wraps(command)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in ReadOptions.__annotations__}
        given["missing"] = list(given["missing"]) or None
        reading = {name: value for name, value in given.items() if value is not None}
        return command(*arguments, reading=reading, **options)

    for flag in reversed(_FLAGS):
        wrapper = flag(wrapper)
    return wrapper


tag_option = click.option(
    "--tag", metavar="TAG", help="For a model trained with --tags: use only this tag, as a two-class model."
)


def load(path: str, tag: str | None) -> "pusu.Model":
    model = pusu.load(path)
    return model if tag is None else model.tag(tag)
