"""`pusu review`."""

from typing import Any

import click

from pusu.cli.destination import check_destination
from pusu.cli.output import raw_option, table_option
from pusu.cli.read_options import load, read_options, tag_option


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@tag_option
@click.option("-n", type=int, default=20, show_default=True, metavar="N", help="How many rows to list, at most.")
@click.option(
    "--leave-one-out",
    is_flag=True,
    help="Use when DATA is the training data: each row is checked as if it had been left out of training.",
)
@click.option(
    "--unlabelled", is_flag=True, help="List rows to label next, even if most rows of DATA already have a label."
)
@click.option(
    "--skip",
    multiple=True,
    metavar="FILE",
    help="Leave out the rows that are in this file, such as an earlier review sheet. Repeatable.",
)
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="Copy this input column to the output, before the results. Repeatable.",
)
@click.option("--keep-all", is_flag=True, help="Copy every input column to the output, before the results.")
@table_option
@raw_option
@read_options
def review(
    model: str,
    tag: str | None,
    data: tuple[str, ...],
    skip: tuple[str, ...],
    output: str | None,
    raw: bool,
    reading: Any,
    **options: Any,
) -> None:
    """List labels that may be wrong, or rows to label next.

    If DATA is labelled, this lists the rows whose label is most likely to be wrong, with the evidence against it. If
    few or none of its rows are labelled, this lists a varied set of the rows that the model is least sure of. Fill in
    that sheet's `label` column, and then train on the sheet together with your original data.

    \b
    Examples:
      pusu review tickets.pusu tickets.csv --leave-one-out -n 50 --keep text
      pusu review tickets.pusu inbox.csv -n 50 -o to_label.xlsx
    """
    from pusu.data.io.output import write_table

    check_destination(output, [model, *data, *skip])
    write_table([load(model, tag).review(list(data), skip=list(skip) or None, **options, **reading)], output, raw=raw)
