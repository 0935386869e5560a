"""The options that the commands of `pusu mail` share, and the filter that they describe."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import click

if TYPE_CHECKING:
    from pusu.mail import SpamFilter

Command = TypeVar("Command", bound=Callable[..., Any])

db_option = click.option("--db", metavar="FILE", help="The database file.  [default: ~/.local/share/pusu/mail.db]")


def threshold_options(command: Command) -> Command:
    above = click.option(
        "--spam-above",
        type=float,
        metavar="P",
        help="A message is spam if its probability of spam is P or more.  [default: 0.99]",
    )
    below = click.option(
        "--ham-below",
        type=float,
        metavar="P",
        help="A message is ham if its probability of spam is P or less. Between the two thresholds it is unsure.  "
        "[default: 0.45]",
    )
    return above(below(command))


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value is not None}


def open_filter(db: str | None, **thresholds: float | None) -> "SpamFilter":
    from pusu.mail import SpamFilter

    return SpamFilter(db, **given(thresholds))
