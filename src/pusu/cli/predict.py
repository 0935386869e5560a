"""`pusu predict`, `pusu evaluate` and `pusu drift`."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any

import click

import pusu
from pusu.base.errors import note
from pusu.base.translation import tr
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

if TYPE_CHECKING:
    import polars as pl


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True, metavar="DATA... | COLUMN=VALUE...")
@tag_option
@table_option
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Copy this input column to the output, before the results. Repeatable.",
)
@click.option("--keep-all", is_flag=True, help="Copy every input column to the output, before the results.")
@click.option(
    "--top",
    type=int,
    metavar="K",
    help="List only the K most probable classes, instead of a probability column for every class.",
)
@coverage_option
@novelty_option
@click.option(
    "--joint",
    is_flag=True,
    help="Add the log joint probability ln P(row, class) of each class, and the log evidence ln P(row).",
)
@click.option(
    "--reasons",
    type=int,
    default=0,
    metavar="N",
    help="Add the N values or words that count most towards each prediction.",
)
@click.option(
    "--rank",
    metavar="CLASS",
    help="Sort the rows by this class's probability, highest first. Add --keep to see which row is which.",
)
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
    """Predict each row's class and its probabilities, or each row's number.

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
    frames = loaded._frames(data_or_row(data, loaded), deciding | reading, **parts)
    if output and (deciding.get("accuracy") or deciding.get("min_probability")):
        frames = _noting_unanswered(frames)
    write_table(frames, output, raw=raw)


def _noting_unanswered(frames: Iterable["pl.DataFrame"]) -> Iterator["pl.DataFrame"]:
    """Passes the predictions on, and then says how many of them are empty, if any are."""
    rows = empty = 0
    for frame in frames:
        rows += frame.height
        empty += frame["prediction"].null_count() if "prediction" in frame.columns else 0
        yield frame
    if empty:
        message = tr("the prediction is empty for {empty:,} of {rows:,} rows, where the model is not sure enough.")
        note(message.format(empty=empty, rows=rows))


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
    """Measure a model's accuracy and other metrics on labelled rows.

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
    """Check whether new rows differ from the training data.

    DATA needs no label. A column has drifted if its distribution has changed by an amount that is both statistically
    significant and large enough to matter. The exit code is 1 if any column has drifted.

    \b
    Example:
      pusu drift loans.pusu this_month.csv
    """
    result = pusu.load(model).drift(list(data), **reading)
    print_json(result) if as_json else click.echo(result)
    return int(bool(result.drifted))
