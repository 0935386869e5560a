"""`pusu explain` and `pusu sample`."""

import os
from typing import Any

import click

from pusu.cli.decision_options import decision_options
from pusu.cli.destination import check_destination
from pusu.cli.output import json_option, print_json, raw_option, table_option
from pusu.cli.read_options import load, read_options, tag_option
from pusu.cli.row_arguments import data_or_row


@click.command()
@click.argument("model")
@click.argument("what", nargs=-1, required=True, metavar="COLUMN=VALUE... | DATA")
@tag_option
@click.option("--row", type=int, metavar="N", help="The row of DATA to explain, counted from 1.")
@click.option(
    "--joint",
    is_flag=True,
    help="Also show each term's log odds, the joint probability of each class, and their sum (the evidence).",
)
@click.option(
    "--plot", metavar="FILE", help="Also save a chart of the evidence for and against the prediction, as .svg or .png."
)
@decision_options
@read_options
@json_option
def explain(
    model: str,
    tag: str | None,
    what: tuple[str, ...],
    row: int | None,
    joint: bool,
    plot: str | None,
    deciding: Any,
    reading: Any,
    as_json: bool,
) -> None:
    """Explain the prediction for one row.

    Give the row as COLUMN=VALUE pairs, or as a file and --row. Columns that you leave out are ignored. The reasons come
    as sentences, with the counts behind them. For a model trained with --textbook, the whole calculation is shown.
    --json gives every term for every class.

    \b
    Examples:
      pusu explain penguins.pusu island=Dream body_mass_g=3700
      pusu explain penguins.pusu new.csv --row 7 --plot why.svg
    """
    loaded = load(model, tag)
    data = data_or_row(what, loaded) if row is None else list(what)
    explanation = loaded.explain(data, row=row, joint=joint, **deciding, **reading)
    if plot is not None:
        explanation.plot(plot)
    if as_json:
        print_json(explanation)
    else:  # Click takes the colour out again unless the output is a terminal.
        click.echo(explanation._text(colour=not os.environ.get("NO_COLOR")))


@click.command()
@click.argument("model")
@tag_option
@click.option("-n", type=int, default=10, show_default=True, metavar="N", help="How many rows to generate.")
@click.option("--seed", type=int, metavar="S", help="The random seed. The same model, N and seed give the same rows.")
@table_option
@raw_option
def sample(model: str, tag: str | None, n: int, seed: int | None, output: str | None, raw: bool) -> None:
    """Generate synthetic rows by sampling from a model.

    Each row's class is drawn from the prior. Each column is then drawn independently from its distribution in that
    class, as naive Bayes assumes.

    \b
    Example:
      pusu sample penguins.pusu -n 1000 --seed 1 -o imagined.csv
    """
    from pusu.api.model import load_classifier
    from pusu.classifier.sampling import sample_rows
    from pusu.data.io.output import write_table

    check_destination(output, [model])
    write_table(sample_rows(load_classifier(load(model, tag)), n, seed), output, raw=raw)
