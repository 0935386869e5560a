"""`pusu export`."""

from typing import Any

import click

from pusu.base.files import atomic_write
from pusu.cli.decision_options import deployed_decision_options
from pusu.cli.destination import check_destination
from pusu.cli.output import raw_option
from pusu.cli.read_options import load, tag_option


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1)
@click.option("--to", required=True, type=click.Choice(["sql", "points"]), help="A query, or a scorecard.")
@click.option("-o", "--output", metavar="FILE", help="In place of standard output. A scorecard may be .xlsx.")
@click.option(
    "--dialect", metavar="NAME", help="SQL: sqlite, duckdb, postgres or mysql. Untested: bigquery, snowflake, spark."
)
@click.option("--table", metavar="NAME", help="SQL: the table or view to score, such as loans.applicants.")
@click.option("--keep", multiple=True, metavar="COLUMN", help="SQL: copy a column in front. Repeatable.")
@click.option("--reasons", type=int, metavar="N", help="SQL: add the N strongest reasons, as `pusu predict` does.")
@click.option("--base-points", type=float, metavar="N", help="Points: the score at the base odds.  [default: 600]")
@click.option("--base-odds", type=float, metavar="N", help="Points: N to 1 against the positive class.  [default: 50]")
@click.option("--double-odds", type=float, metavar="N", help="Points: how many double the odds.  [default: 20]")
@click.option("--max-lines", type=int, metavar="N", help="Points: the most lines on the card.  [default: 100]")
@tag_option
@raw_option
@deployed_decision_options
def export(
    model: str, tag: str | None, data: tuple[str, ...], output: str | None, raw: bool, deciding: Any, **options: Any
) -> None:
    """Write a model as a SQL query, or as a scorecard to add up by hand.

    The query gives the columns of `pusu predict`. A scorecard is for two classes, and is a rounded form of the model:
    with DATA, the difference is measured on those rows.

    \b
    Examples:
      pusu export loans.pusu --to sql --dialect postgres --table applicants --keep id -o score.sql
      pusu export loans.pusu held_out.csv --to points --positive default -o card.xlsx
    """
    from pusu.data.io.output import write_table

    check_destination(output, [model, *data])
    options["keep"] = options["keep"] or None
    exported = load(model, tag).export(list(data) or None, **options, **deciding)
    if not isinstance(exported, str):
        write_table([exported], output, raw=raw)
    elif output in (None, "-"):
        click.echo(exported.encode(), nl=False)
    else:
        with atomic_write(output) as file:
            file.write(exported.encode())
