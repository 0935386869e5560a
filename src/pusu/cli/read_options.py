"""The flags that say how to read DATA, and which tag of MODEL to use. Every command that takes those shares them."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import click

import pusu
from pusu.data.options import ReadOptions

_FLAGS = [
    click.option("--encoding", metavar="NAME", help="The file's encoding, such as gbk or cp1252."),
    click.option("--separator", metavar="CHARACTER", help='What stands between cells, such as ";" or tab.'),
    click.option("--decimal", type=click.Choice([".", ","]), help="The decimal mark, which decides what 1,234 is."),
    click.option("--header-line", type=click.IntRange(1), metavar="N", help="The line that names the columns."),
    click.option("--no-header", is_flag=True, default=None, help='The first row is data. Columns are "column 1"...'),
    click.option("--names", metavar="A,B,C", help="The columns' names, for a file with no header."),
    click.option("--missing", multiple=True, metavar="[COLUMN=]MARKER", help="A cell that means no value. Repeatable."),
    click.option("--sheet", metavar="NAME", help="A workbook's sheet, by name or by number from 1."),
    click.option("--table", metavar="NAME", help="The table or view of a SQLite database."),
    click.option("--date-order", type=click.Choice(["dmy", "mdy"]), help="Whether 01/02/2024 has its day first."),
]


def read_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes the command those that were given as one argument, `reading`."""

    @wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        given = {name: options.pop(name) for name in ReadOptions.__annotations__}
        given["missing"] = list(given["missing"]) or None
        reading = {name: value for name, value in given.items() if value is not None}
        return command(*arguments, reading=reading, **options)

    for flag in reversed(_FLAGS):
        gathered = flag(gathered)
    return gathered


tag_option = click.option("--tag", metavar="TAG", help="For a model of tags: this tag against the rest.")


def load(path: str, tag: str | None) -> "pusu.Model":
    model = pusu.load(path)
    return model if tag is None else model.tag(tag)
