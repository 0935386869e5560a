"""`pusu explain` and `pusu sample`."""

import glob
import os
from collections.abc import Iterable
from typing import Any

import click

from pusu.base.errors import PusuError
from pusu.cli.decision_options import decision_options
from pusu.cli.destination import check_destination
from pusu.cli.output import json_option, print_json, raw_option, table_option
from pusu.cli.read_options import read_options
from pusu.cli.tag_option import load, tag_option


@click.command()
@click.argument("model")
@click.argument("what", nargs=-1, required=True, metavar="COLUMN=VALUE... | DATA")
@tag_option
@click.option("--row", type=int, metavar="N", help="Which row of DATA, counted from 1.")
@click.option("--plot", metavar="FILE", help="Also draw the evidence for and against, as .svg or .png.")
@decision_options
@read_options
@json_option
def explain(
    model: str,
    tag: str | None,
    what: tuple[str, ...],
    row: int | None,
    plot: str | None,
    deciding: Any,
    reading: Any,
    as_json: bool,
) -> None:
    """Show the working behind one row's answer.

    A textbook model gives its derivation, and any other the evidence for and against. A column that is not given is
    missing. --json has every term and every class.

    \b
    Examples:
      pusu explain penguins.pusu island=Dream body_mass_g=3700
      pusu explain penguins.pusu new.csv --row 7 --plot why.svg
    """
    loaded = load(model, tag)
    data = _row(what, loaded.summary.columns) if row is None and any(map(_is_cell, what)) else list(what)
    explanation = loaded.explain(data, row=row, **deciding, **reading)
    if plot is not None:
        explanation.plot(plot)
    if as_json:
        print_json(explanation)
    else:  # Click takes the colour out again unless the output is a terminal.
        click.echo(explanation._text(colour=not os.environ.get("NO_COLOR")))


def _is_cell(argument: str) -> bool:
    """A path may have `=` in it too, as in year=2024/*.csv."""
    if "=" not in argument.replace("＝", "="):
        return False
    return not glob.glob(glob.escape(argument)) and not glob.glob(argument)  # noqa: PTH207


def _row(arguments: Iterable[str], columns: Iterable[str]) -> dict[str, str]:
    """A name ends at the first `=`, unless one of the model's columns has `=` in its name."""
    odd = sorted((name for name in columns if "=" in name or "＝" in name), key=len, reverse=True)
    row: dict[str, str] = {}
    for argument in arguments:
        name = next((name for name in odd if argument.casefold().startswith(f"{name}=".casefold())), None)
        name = name or argument.replace("＝", "=").partition("=")[0]
        if not name or name == argument:
            raise PusuError(
                f'"{argument}" is not COLUMN=VALUE. Put quotes around a value that has spaces, as in "text=free prize".'
            )
        if name in row:
            raise PusuError(f'"{name}" is given twice. Give each column once.')
        row[name] = argument[len(name) + 1 :]
    return row


@click.command()
@click.argument("model")
@tag_option
@click.option("-n", type=int, default=10, show_default=True, metavar="N", help="How many rows to draw.")
@click.option("--seed", type=int, metavar="S", help="The same model, N and seed give the same rows.")
@table_option
@raw_option
def sample(model: str, tag: str | None, n: int, seed: int | None, output: str | None, raw: bool) -> None:
    """Draw rows from a model's joint distribution.

    Each row gets a class from the prior, and then each column on its own, as naive Bayes believes that rows are made.

    \b
    Example:
      pusu sample penguins.pusu -n 1000 --seed 1 -o imagined.csv
    """
    from pusu.api.model import opened
    from pusu.classifier.sampling import samples
    from pusu.data.io.output import write_table

    check_destination(output, [model])
    write_table(samples(opened(load(model, tag)), n, seed), output, raw=raw)
