"""`pusu train`."""

from typing import Any

import click

import pusu
from pusu.cli.decision_options import assignments
from pusu.cli.destination import check_model_destination
from pusu.cli.output import json_option, print_json
from pusu.cli.read_options import read_options
from pusu.data.options import ReadOptions


@click.command()
@click.argument("data", nargs=-1, required=True)
@click.option("--label", metavar="COLUMN", help="The column to predict.")
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    metavar="COLUMN=KIND",
    help="In place of the inferred kind: category, number, gaussian, poisson, date, time, set, text, "
    "multinomial, bernoulli, vector or ignore. For the label: number or category. Repeatable.",
)
@click.option("--textbook", is_flag=True, help="The plain algorithm: no weights and no pairs.")
@click.option("--smoothing", type=float, metavar="A", help="With --textbook, added to every count. Default 1.")
@click.option("--variance", type=click.Choice(["population", "sample"]), help="With --textbook, divide by n or n − 1.")
@click.option("--smooth-prior", is_flag=True, help="With --textbook, add the smoothing to each class's count too.")
@click.option("--row-weight", metavar="COLUMN", help="How many times each row occurred.")
@click.option("--rescale-weights", is_flag=True, help="Bring the row weights to a mean of 1, as survey weights need.")
@click.option("--group", metavar="COLUMN", help="Says which rows belong together. Fit and estimate for new groups.")
@click.option("--time", metavar="COLUMN", help="Dates or numbers. Fit and estimate for rows later than these.")
@click.option("--ignore-blanks", is_flag=True, help="An empty cell is no evidence.")
@click.option(
    "--monotone",
    multiple=True,
    metavar="COLUMN=DIRECTION",
    help="increasing or decreasing: the only way in which the --positive class's probability may move as the column "
    "rises. Repeatable.",
)
@click.option("--positive", metavar="CLASS", help="The class that --monotone is about.")
@click.option(
    "--bins",
    multiple=True,
    metavar="COLUMN=A,B",
    help="Your own ranges: below A, from A to under B, and from B up. For a category, its values in order. Repeatable.",
)
@click.option("--no-interactions", is_flag=True, help="Add no pairs or rules, so that each column acts by itself.")
@click.option("--tags", metavar="SEPARATOR", help="The label holds any number of tags, with this between them.")
@click.option("--meaning", is_flag=True, help="Also read text by a sentence encoder, which is downloaded once.")
@click.option("--encoder", metavar="NAME_OR_FOLDER", help="The same, with this encoder from the hub or from a folder.")
@click.option("--like", metavar="MODEL", help="Take everything but the counts from this model, to merge exactly.")
@click.option("--scheduler", metavar="ADDRESS", help="Count on this Dask cluster, whose workers see the same files.")
@read_options
@json_option
def train(
    data: tuple[str, ...], output: str, kinds: tuple[str, ...], reading: ReadOptions, as_json: bool, **options: Any
) -> None:
    """Learn to predict one column of a table from the others.

    DATA is a CSV, TSV, Parquet, JSON Lines or xlsx file, a glob, a folder of those or of CLASS/DOCUMENT.txt, or - for
    standard input. Numbers, categories, dates, text and empty cells need no preparing.

    \b
    Example:
      pusu train penguins.csv --label species -o penguins.pusu
    """
    check_model_destination(output, data)
    options["monotone"] = assignments(options["monotone"], "--monotone", "COLUMN=DIRECTION")
    options["bins"] = assignments(options["bins"], "--bins", "COLUMN=A,B")
    model = pusu.train(list(data), kinds=assignments(kinds, "--kind", "COLUMN=KIND"), **options, **reading)
    model.save(output)
    print_json(model.summary) if as_json else click.echo(model.summary)
