"""The flags that say how a result is written, and a result as one JSON value."""

import click

from pusu.base.json_values import as_json

json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value and nothing else.")
raw_option = click.option(
    "--raw", is_flag=True, help="Put no ' before a cell that a spreadsheet would run as a formula."
)
table_option = click.option(
    "-o", "--output", metavar="FILE", help="A .csv, .tsv, .parquet or .xlsx file, in place of standard output."
)


def print_json(value: object) -> None:
    click.echo(as_json(value))
