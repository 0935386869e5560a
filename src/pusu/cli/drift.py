"""`pusu drift`."""

from typing import Any

import click

import pusu
from pusu.cli.output import json_option, print_json
from pusu.cli.read_options import read_options


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@read_options
@json_option
def drift(model: str, data: tuple[str, ...], reading: Any, as_json: bool) -> int:
    """Compare new rows with those that a model learned.

    DATA needs no label. The exit code is 1 if a column has drifted: if it differs by more than chance explains, and by
    enough to matter.

    \b
    Example:
      pusu drift loans.pusu this_month.csv
    """
    result = pusu.load(model).drift(list(data), **reading)
    print_json(result) if as_json else click.echo(result)
    return int(bool(result.drifted))
