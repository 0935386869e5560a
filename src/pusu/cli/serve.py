"""`pusu serve`."""

from typing import Any

import click

from pusu.cli.decision_options import coverage_option, deployed_decision_options, novelty_option


@click.command()
@click.argument("model")
@click.option(
    "--listen",
    default="127.0.0.1:8000",
    show_default=True,
    metavar="HOST:PORT",
    help="The address and port to listen on.",
)
@click.option(
    "--allow-host",
    multiple=True,
    metavar="NAME",
    help="Also accept requests for this host name, such as the one that a reverse proxy passes on. Repeatable.",
)
@coverage_option
@novelty_option
@deployed_decision_options
def serve(model: str, listen: str, allow_host: tuple[str, ...], deciding: Any, **additions: Any) -> None:
    """Serve predictions over HTTP, with a web page to try the model.

    POST a row, or a list of rows, as JSON to /predict, or one row to /explain. /openapi.json describes the columns and
    the limits. When the MODEL file is replaced, the server loads the new model. There is no authentication.

    \b
    Example:
      pusu serve penguins.pusu &
      curl 127.0.0.1:8000/predict -d '{"island": "Dream", "bill_length_mm": 50.1}'
    """
    from pusu.server.run import serve

    serve(None, model, listen, deciding | additions, allow_host)
