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
@click.option(
    "--to",
    required=True,
    type=click.Choice(["sql", "points"]),
    help="What to write: a SQL query (sql) or a scorecard (points).",
)
@click.option(
    "-o", "--output", metavar="FILE", help="Write to this file instead of standard output. A scorecard can be .xlsx."
)
@click.option(
    "--dialect",
    metavar="NAME",
    help="For sql: the database, which is sqlite, duckdb, postgres or mysql. bigquery, snowflake and spark are also "
    "accepted, but untested.",
)
@click.option("--table", metavar="NAME", help="For sql: the table or view to score, such as loans.applicants.")
@click.option(
    "--keep",
    multiple=True,
    metavar="COLUMN",
    help="For sql: copy this column to the output, before the results. Repeatable.",
)
@click.option("--reasons", type=int, metavar="N", help="For sql: add the N strongest reasons, as `pusu predict` does.")
@click.option("--base-points", type=float, metavar="N", help="For points: the score at the base odds.  [default: 600]")
@click.option(
    "--base-odds",
    type=float,
    metavar="N",
    help="For points: the base odds, as N to 1 against the positive class.  [default: 50]",
)
@click.option(
    "--double-odds", type=float, metavar="N", help="For points: how many points double the odds (PDO).  [default: 20]"
)
@click.option(
    "--max-lines",
    type=int,
    metavar="N",
    help="For points: the maximum number of lines on the scorecard.  [default: 100]",
)
@tag_option
@raw_option
@deployed_decision_options
def export(
    model: str, tag: str | None, data: tuple[str, ...], output: str | None, raw: bool, deciding: Any, **options: Any
) -> None:
    """Export a model as a SQL query or as a points scorecard.

    The query returns the same columns as `pusu predict`. A scorecard is a table of points that can be added up by hand.
    It needs a model with two classes, and approximates that model. Give DATA to measure how close it comes.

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
