"""The flags that say how a result is written, and a result as one JSON value."""

import click

from pusu.base.json_values import as_json

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
raw_option = click.option(
    "--raw",
    is_flag=True,
    help="Write cells unchanged. By default, a ' is put before text that a spreadsheet would run as a formula.",
)
table_option = click.option(
    "-o",
    "--output",
    metavar="FILE",
    help="Write to this .csv, .tsv, .parquet or .xlsx file instead of standard output.",
)


def print_json(value: object) -> None:
    click.echo(as_json(value))
