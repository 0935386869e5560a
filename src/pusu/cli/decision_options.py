"""The flags that control how probabilities become predictions, shared by every command that predicts."""

from collections.abc import Callable, Iterable
from functools import wraps
from typing import Any

import click

from pusu.base.errors import PusuError
from pusu.base.translation import tr

_FLAGS = [
    click.option(
        "--prior",
        multiple=True,
        metavar="CLASS=P",
        help='Use this prior instead of the classes\' shares of the training data: A=0.3,B=0.7, or "balanced" for '
        "equal shares.",
    ),
    click.option(
        "--cost",
        multiple=True,
        nargs=3,
        metavar="TRUE PREDICTED C",
        help="The cost C of predicting PREDICTED when the class is TRUE. Other mistakes cost 1, and the class with "
        "the least expected cost is predicted. Repeatable.",
    ),
    click.option("--min-probability", metavar="P", help="Leave the prediction empty if its probability is below P."),
    click.option(
        "--accuracy",
        metavar="A",
        help="Leave the least certain predictions empty, so that the rest have an accuracy of A, such as 95%.",
    ),
    click.option(
        "--positive",
        metavar="CLASS",
        help="The positive class: the one that you want to find. All other classes count as negative.",
    ),
    click.option("--threshold", metavar="P", help="Predict the positive class when its probability is P or more."),
]
_LEAVE_ONE_OUT = click.option(
    "--leave-one-out",
    is_flag=True,
    help="Use when DATA is the training data: each row is scored as if it had been left out of training.",
)
_PLAIN_OPTIONS = ("min_probability", "accuracy", "leave_one_out", "positive", "threshold")

coverage_option = click.option(
    "--coverage",
    metavar="P",
    help="Add a prediction set: the fewest classes that include the true class with probability P, such as 95%.",
)
novelty_option = click.option(
    "--novelty",
    is_flag=True,
    help="Add a novelty score from 0 to 1, which is high for a row that is unlike the training data.",
)
recall_option = click.option(
    "--recall",
    metavar="R",
    help="Choose the threshold that gives this recall: the share of positive rows that are found.",
)
precision_option = click.option(
    "--precision",
    metavar="P",
    help="Choose the threshold that gives this precision: the share of positive predictions that are right.",
)


def _one_column(context: click.Context, parameter: click.Parameter, columns: tuple[str, ...]) -> str | None:
    """Refuses a second column, where Click would keep the last and drop the others in silence."""
    if len(columns) > 1:
        raise PusuError(tr("--by takes one column. Run the command once for each."))
    return columns[0] if columns else None


by_option = click.option(
    "--by",
    multiple=True,
    callback=_one_column,
    metavar="COLUMN",
    help="Also report the metrics separately for each value of this column. It need not be a feature.",
)


def decision_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Adds the flags, and passes them to the command as one argument, `deciding`."""
    return deployed_decision_options(_LEAVE_ONE_OUT(command))


def deployed_decision_options(command: Callable[..., Any]) -> Callable[..., Any]:
    """Like `decision_options`, but without `--leave-one-out`, for a model that will see only new rows."""

    @wraps(command)
    def wrapper(*arguments: Any, **options: Any) -> Any:
        prior, costs = options.pop("prior"), options.pop("cost")
        deciding = {
            "prior": "balanced" if prior == ("balanced",) else assignments(prior, "--prior", "CLASS=P"),
            "cost": {(true, predicted): cost for true, predicted, cost in costs},
            **{name: options.pop(name, None) for name in _PLAIN_OPTIONS},
        }
        return command(*arguments, deciding=deciding, **options)

    for flag in reversed(_FLAGS):
        wrapper = flag(wrapper)
    return wrapper


def assignments(texts: Iterable[str], flag: str, form: str) -> dict[str, str]:
    """Parses `NAME=VALUE` arguments into a dict. A name ends at the last `=`, since it may be a class like `<=50K`."""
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
