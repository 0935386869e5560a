"""The flags that say how to decide, shared by every command that answers."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click

from pusu.base.errors import PusuError
from pusu.base.translation import tr

_FLAGS = [
    click.option(
        "--prior", multiple=True, metavar="CLASS=P", help='In place of the classes\' shares: A=0.3,B=0.7 or "balanced".'
    ),
    click.option(
        "--cost",
        multiple=True,
        nargs=3,
        metavar="TRUE PREDICTED C",
        help="What a mistake costs, to decide by least expected cost. Others cost 1. Repeatable.",
    ),
    click.option("--min-probability", metavar="P", help="Predict nothing below this probability."),
    click.option("--accuracy", metavar="A", help="Predict only where the model is sure enough to be right this often."),
    click.option("--positive", metavar="CLASS", help="The class to find, set against the rest."),
    click.option("--threshold", metavar="P", help="Predict the positive class from this probability up."),
]
_LEAVE_ONE_OUT = click.option(
    "--leave-one-out", is_flag=True, help="DATA is what the model learned: score each row as if it weren't."
)
_PLAIN_OPTIONS = ("min_probability", "accuracy", "leave_one_out", "positive", "threshold")

coverage_option = click.option(
    "--coverage", metavar="P", help="Add the fewest classes that hold the true one this often."
)
novelty_option = click.option("--novelty", is_flag=True, help="Add how strange each row is, from 0 to 1.")
recall_option = click.option("--recall", metavar="R", help="Choose the threshold that finds this share of the class.")
precision_option = click.option("--precision", metavar="P", help="Choose the threshold that is right this often.")
by_option = click.option(
    "--by", metavar="COLUMN", help="Also give the figures for each value of this column, which need not be a feature."
)


def decision_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes them to the command as one argument, `deciding`."""
    return deployed_decision_options(_LEAVE_ONE_OUT(command))


def deployed_decision_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """The same without `--leave-one-out`, for a model that will see only new rows."""

    @wraps(command)
    def gathered(*arguments: Any, **options: Any) -> Any:
        prior, costs = options.pop("prior"), options.pop("cost")
        deciding = {
            "prior": "balanced" if prior == ("balanced",) else assignments(prior, "--prior", "CLASS=P"),
            "cost": {(true, predicted): cost for true, predicted, cost in costs},
            **{name: options.pop(name, None) for name in _PLAIN_OPTIONS},
        }
        return command(*arguments, deciding=deciding, **options)

    for flag in reversed(_FLAGS):
        gathered = flag(gathered)
    return gathered


def assignments(texts: Iterable[str], flag: str, form: str) -> dict[str, str]:
    """Reads `NAME=VALUE`. A name ends at the last `=`, as `<=50K` may be one."""
    pairs: dict[str, str] = {}
    for text in texts:
        name, _, value = text.rpartition("=")
        if not name:
            raise PusuError(
                tr('{flag} takes {form}, not "{text}". Repeat the flag for each.', flag=flag, form=form, text=text)
            )
        if pairs.setdefault(name, value) != value:
            raise PusuError(tr('{flag} names "{name}" twice. Give it once.', flag=flag, name=name))
    return pairs
