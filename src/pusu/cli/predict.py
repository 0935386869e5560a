"""`pusu predict`, `pusu evaluate` and `pusu drift`."""

from typing import Any

import click

import pusu
from pusu.cli.decision_options import (
    by_option,
    coverage_option,
    decision_options,
    novelty_option,
    precision_option,
    recall_option,
)
from pusu.cli.destination import check_destination
from pusu.cli.output import json_option, print_json, raw_option, table_option
from pusu.cli.read_options import load, read_options, tag_option
from pusu.cli.row_arguments import data_or_row


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True, metavar="DATA... | COLUMN=VALUE...")
@tag_option
@table_option
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy an input column in front. Repeatable.")
@click.option("--keep-all", is_flag=True, help="Copy every input column in front.")
@click.option("--top", type=int, metavar="K", help="Give the K likeliest classes, in place of a column per class.")
@coverage_option
@novelty_option
@click.option("--joint", is_flag=True, help="Add ln P(row, class) for each class, and ln P(row).")
@click.option("--reasons", type=int, default=0, metavar="N", help="Add the N strongest cells or words.")
@click.option("--rank", metavar="CLASS", help="Sort the rows by this class's probability. Use it with --keep.")
@raw_option
@decision_options
@read_options
def predict(
    model: str,
    tag: str | None,
    data: tuple[str, ...],
    output: str | None,
    raw: bool,
    deciding: Any,
    reading: Any,
    **parts: Any,
) -> None:
    """Give each row a class, and the probability of every class.

    \b
    Examples:
      pusu predict penguins.pusu new.csv --keep island -o answers.csv
      pusu predict penguins.pusu island=Dream body_mass_g=3700
      pusu predict loans.pusu new.csv --positive defaulted --threshold 0.12
      pusu predict tickets.pusu inbox.csv --accuracy 95% --coverage 99% --novelty
    """
    from pusu.data.io.output import write_table

    check_destination(output, [model, *data])
    loaded = load(model, tag)
    write_table(loaded._frames(data_or_row(data, loaded), deciding | reading, **parts), output, raw=raw)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@tag_option
@decision_options
@recall_option
@precision_option
@by_option
@read_options
@json_option
def evaluate(
    model: str,
    tag: str | None,
    data: tuple[str, ...],
    deciding: Any,
    reading: Any,
    as_json: bool,
    **target: Any,
) -> None:
    """Measure a model on rows whose label is known.

    \b
    Examples:
      pusu evaluate penguins.pusu held_out.csv
      pusu evaluate penguins.pusu penguins.csv --leave-one-out
      pusu evaluate loans.pusu held_out.csv --positive defaulted --recall 80%
      pusu evaluate tickets.pusu held_out.csv --accuracy 95%
      pusu evaluate loans.pusu held_out.csv --by region
    """
    evaluation = load(model, tag).evaluate(list(data), **target, **deciding, **reading)
    print_json(evaluation) if as_json else click.echo(evaluation)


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
