"""`pusu serve`."""

from typing import Any

import click

from pusu.cli.decision_options import coverage_option, deployed_decision_options, novelty_option


@click.command()
@click.argument("model")
@click.option("--listen", default="127.0.0.1:8000", show_default=True, metavar="HOST:PORT", help="Where to listen.")
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Also answer to this name, as a reverse proxy may pass on. Repeatable.",
)
@coverage_option
@novelty_option
@deployed_decision_options
def serve(model: str, listen: str, allow_host: tuple[str, ...], deciding: Any, **additions: Any) -> None:
    """Answer over HTTP, with a page on which to try the model.

    POST a row, or a list of rows, as JSON to /predict, or one row to /explain. /openapi.json has the columns and the
    limits. When MODEL is replaced, the new model takes over. There are no passwords.

    \b
    Example:
      pusu serve penguins.pusu &
      curl 127.0.0.1:8000/predict -d '{"island": "Dream", "bill_length_mm": 50.1}'
    """
    from pusu.server.run import serve

    serve(None, model, listen, deciding | additions, allow_host)
