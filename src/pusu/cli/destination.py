"""Checks where a result is to go, before the work that makes it."""

import os
from collections.abc import Iterable
from pathlib import Path

from pusu.base.errors import PusuError
from pusu.base.files import check_writable
from pusu.base.translation import tr


def check_destination(output: str | None, inputs: Iterable[str]) -> None:
    if output is None or output == "-":
        return
    if os.path.isdir(output):  # noqa: PTH112 (Path.is_dir raises where it may not look.)
        raise PusuError(tr("can't write {file}: it is a folder. Give -o a file's name.", file=output))
    if not os.path.isdir(folder := Path(output).parent):  # noqa: PTH112
        raise PusuError(
            tr("can't write {file}: there is no folder {folder}. Make it first.", file=output, folder=folder)
        )
    check_writable(output)
    if Path(output).is_file():
        from pusu.data.io.paths import includes

        if any(includes(each, Path(output)) for each in inputs):
            raise PusuError(tr("{file} is also an input, and would be overwritten. Give -o another name.", file=output))


def check_model_destination(output: str | None, inputs: Iterable[str]) -> None:
    """Also refuses a data file's name, since `pusu train old.csv -o new.csv` would overwrite rows with a model."""
    from pusu.data.io.suffixes import named_as_table

    check_destination(output, inputs)
    if output is not None and named_as_table(Path(output)):
        raise PusuError(
            tr(
                "{file} looks like the name of a data file, but -o names the model file to write. Use a name that "
                "ends in .pusu.",
                file=output,
            )
        )
