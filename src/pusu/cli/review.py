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
@click.option("--leave-one-out", is_flag=True, help="DATA is what the model learned: judge each row by the others.")
@click.option("--unlabelled", is_flag=True, help="Choose among the rows without a label, though others have one.")
@click.option("--skip", multiple=True, metavar="FILE", help="Don't ask again for the rows of this sheet. Repeatable.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="Copy an input column in front. Repeatable.")
@click.option("--keep-all", is_flag=True, help="Copy every input column in front.")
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
    """List the labels most likely to be wrong, or the rows most worth labelling.

    If DATA has labels, each listed row comes with the evidence against its label. If it has few or none, the rows are a
    varied choice of those that the model is least sure of. Fill in their `label`, and train on that sheet beside the
    first file.

    \b
    Examples:
      pusu review tickets.pusu tickets.csv --leave-one-out -n 50 --keep text
      pusu review tickets.pusu inbox.csv -n 50 -o to_label.xlsx
    """
    from pusu.data.io.output import write_table

    check_destination(output, [model, *data, *skip])
    write_table([load(model, tag).review(list(data), skip=list(skip) or None, **options, **reading)], output, raw=raw)
