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
@click.option("--column", "columns", multiple=True, metavar="COLUMN", help="Show only this column. Repeatable.")
@click.option("--top", type=int, metavar="N", help="How many values, words, thresholds and pairs to show.")
@click.option(
    "--likelihoods", is_flag=True, help="Show the prior and the likelihood tables P(value given class) instead."
)
@json_option
def inspect(
    model: str, tag: str | None, columns: tuple[str, ...], top: int | None, likelihoods: bool, as_json: bool
) -> None:
    """Show what a model has learned.

    This lists the classes, the importance of each column, the values and words that point most strongly to each class,
    the thresholds at which a number changes the prediction, and the columns that are not independent.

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
@click.option("-o", "--output", required=True, metavar="FILE.html", help="The HTML file to write.")
@click.option(
    "--examples",
    type=int,
    default=0,
    metavar="N",
    help="Include the N most confident mistakes in DATA, with their cells and an explanation.",
)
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
    """Write an HTML report on a model, with charts.

    The report is one file that works offline. With DATA, it also shows how those rows differ from the training data
    and, if they are labelled, how well the model does on them. It includes no row of DATA unless you give --examples.

    \b
    Examples:
      pusu report penguins.pusu -o penguins.html
      pusu report penguins.pusu held_out.csv -o penguins.html
    """
    check_destination(output, [model, *data])
    load(model, tag).report(output, list(data) or None, examples=examples, **target, **deciding, **reading)
