"""`pusu inspect` and `pusu report`."""

from typing import Any

import click

from pusu.cli.decision_options import by_option, decision_options, precision_option, recall_option
from pusu.cli.destination import check_destination
from pusu.cli.output import json_option, print_json
from pusu.cli.read_options import load, read_options, tag_option


@click.command()
@click.argument("model")
@tag_option
@click.option("--column", "columns", multiple=True, metavar="COLUMN", help="Look at this column only. Repeatable.")
@click.option("--top", type=int, metavar="N", help="How many values, words, thresholds and pairs to show.")
@click.option("--likelihoods", is_flag=True, help="Show the prior and the tables of P(value | class) instead.")
@json_option
def inspect(
    model: str, tag: str | None, columns: tuple[str, ...], top: int | None, likelihoods: bool, as_json: bool
) -> None:
    """Show what a model has learned.

    That is its classes and columns, each class's strongest values and words, the thresholds at which a number flips
    the decision, and the columns that are not independent.

    \b
    Examples:
      pusu inspect penguins.pusu
      pusu inspect penguins.pusu --column island --top 20
      pusu inspect exercise.pusu --likelihoods
    """
    inspection = load(model, tag).inspect(columns=columns, top=top, likelihoods=likelihoods)
    print_json(inspection) if as_json else click.echo(inspection)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@tag_option
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The page to write.")
@click.option("--examples", type=int, default=0, metavar="N", help="Quote and explain the N worst mistakes in DATA.")
@decision_options
@recall_option
@precision_option
@by_option
@read_options
def report(
    model: str,
    tag: str | None,
    data: tuple[str, ...],
    output: str,
    examples: int,
    deciding: Any,
    reading: Any,
    **target: Any,
) -> None:
    """Draw what a model has learned, as one offline page.

    With DATA, the page also shows its drift. If DATA has the label, it shows how well the model does, at each
    threshold. It quotes no row of DATA unless you give --examples.

    \b
    Examples:
      pusu report penguins.pusu -o penguins.html
      pusu report penguins.pusu held_out.csv -o penguins.html
    """
    check_destination(output, [model, *data])
    load(model, tag).report(output, list(data) or None, examples=examples, **target, **deciding, **reading)
