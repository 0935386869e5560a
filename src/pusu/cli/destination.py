"""Checks where a result is to go, before the work that makes it."""

from collections.abc import Iterable
from pathlib import Path

from pusu.base.errors import PusuError


def check_destination(output: str | None, inputs: Iterable[str]) -> None:
    if output is None:
        return
    path = Path(output)
    if path.is_dir():
        raise PusuError(f"can't write {output}: it is a folder. Give -o a file's name.")
    if not path.resolve().parent.is_dir():
        raise PusuError(f"can't write {output}: there is no folder {path.parent}. Make it first.")
    if path.is_file():
        from pusu.data.io.paths import includes

        if any(includes(each, path) for each in inputs):
            raise PusuError(f"{output} is also an input, which would be lost. Give -o another name.")


def check_model_destination(output: str | None, inputs: Iterable[str]) -> None:
    """After `pusu train old.csv -o new.csv`, a model would stand where the rows had been."""
    from pusu.data.io.suffixes import named_as_table

    check_destination(output, inputs)
    if output is not None and named_as_table(Path(output)):
        raise PusuError(f"-o names the model to write, but {output} is a table's name. End it in .pusu.")
