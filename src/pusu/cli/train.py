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
    help="Set a column's kind instead of letting pusu infer it: category, number, gaussian, poisson, date, time, set, "
    "text, multinomial, bernoulli, vector or ignore. For the label: number or category. Repeatable.",
)
@click.option(
    "--textbook",
    is_flag=True,
    help="Use plain naive Bayes as textbooks teach it, with no column weights and no interactions.",
)
@click.option(
    "--smoothing",
    type=float,
    metavar="A",
    help="With --textbook: the pseudocount that is added to every count. The default is 1 (Laplace smoothing).",
)
@click.option(
    "--variance",
    type=click.Choice(["population", "sample"]),
    help="With --textbook: whether a variance divides by n (population) or by n − 1 (sample).",
)
@click.option(
    "--smooth-prior",
    is_flag=True,
    help="With --textbook: also add the pseudocount to each class's count, which smooths the prior.",
)
@click.option("--row-weight", metavar="COLUMN", help="A column that says how many times each row occurred.")
@click.option(
    "--rescale-weights", is_flag=True, help="Rescale the row weights to a mean of 1. Use this for survey weights."
)
@click.option(
    "--group",
    metavar="COLUMN",
    help="A column that says which rows belong together, such as a customer ID. Cross-validation then holds out whole "
    "groups.",
)
@click.option(
    "--time",
    metavar="COLUMN",
    help="A column of dates or numbers that puts the rows in order. Cross-validation then tests on later rows than it "
    "trains on.",
)
@click.option(
    "--ignore-blanks",
    is_flag=True,
    help="Ignore empty cells. By default, the fact that a cell is empty is used as evidence.",
)
@click.option(
    "--monotone",
    multiple=True,
    metavar="COLUMN=DIRECTION",
    help="Make the probability of the --positive class only rise (increasing) or only fall (decreasing) as the column "
    "rises. Repeatable.",
)
@click.option("--positive", metavar="CLASS", help="The class whose probability --monotone constrains.")
@click.option(
    "--bins",
    multiple=True,
    metavar="COLUMN=A,B",
    help="Set a column's bin edges: A,B gives the bins below A, from A to under B, and from B up. For a category, "
    "list its values in order. Repeatable.",
)
@click.option(
    "--no-interactions",
    is_flag=True,
    help="Add no interactions between columns, so that each column has its own separate effect.",
)
@click.option(
    "--tags",
    metavar="SEPARATOR",
    help="Predict several tags for each row (multi-label). SEPARATOR is the text between the tags in the label column.",
)
@click.option(
    "--meaning",
    is_flag=True,
    help="Also use sentence embeddings of the text columns. The encoder is downloaded the first time.",
)
@click.option(
    "--encoder",
    metavar="NAME_OR_FOLDER",
    help="Like --meaning, but with this encoder: a name on the Hugging Face hub, or a folder.",
)
@click.option(
    "--like",
    metavar="MODEL",
    help="Reuse this model's settings, bins and weights, so that the two models can be merged exactly.",
)
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Count the rows on the Dask cluster at this address. Its workers must be able to read the same files.",
)
@read_options
@json_option
def train(
    data: tuple[str, ...], output: str, kinds: tuple[str, ...], reading: ReadOptions, as_json: bool, **options: Any
) -> None:
    """Train a model to predict one column of a table from the others.

    DATA is one or more CSV, TSV, Parquet, JSON Lines or xlsx files, a glob, a folder, or - for standard input. A folder
    may hold tables, or a subfolder of .txt documents for each class. Numbers, categories, dates, text and empty cells
    need no preprocessing.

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
