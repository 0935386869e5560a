"""`pusu learn`, `pusu forget` and `pusu merge`."""

from collections.abc import Callable, Iterable
from pathlib import Path

import click

import pusu
from pusu.base import interrupts
from pusu.cli.destination import check_model_destination
from pusu.cli.output import json_option, print_json
from pusu.cli.read_options import read_options
from pusu.cli.stdout import after_saving
from pusu.data.options import ReadOptions

_output_option = click.option(
    "-o", "--output", metavar="MODEL", help="Save the updated model to this file, instead of overwriting MODEL."
)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@_output_option
@read_options
@json_option
def learn(model: str, data: tuple[str, ...], output: str | None, reading: ReadOptions, as_json: bool) -> None:
    """Update a model with more labelled rows.

    \b
    Example:
      pusu learn tickets.pusu today.csv
    """
    check_model_destination(output, data)
    _change(model, output or model, lambda old: old.learn(list(data), **reading), as_json)


@click.command()
@click.argument("model")
@click.argument("data", nargs=-1, required=True)
@_output_option
@read_options
@json_option
def forget(model: str, data: tuple[str, ...], output: str | None, reading: ReadOptions, as_json: bool) -> None:
    """Remove learned rows from a model.

    \b
    Example:
      pusu forget tickets.pusu mislabelled.csv
    """
    check_model_destination(output, data)
    _change(model, output or model, lambda old: old.forget(list(data), **reading), as_json)


@click.command()
@click.argument("models", nargs=-1, required=True)
@click.option("-o", "--output", required=True, metavar="MODEL", help="The model file to write.")
@json_option
def merge(models: tuple[str, ...], output: str, as_json: bool) -> None:
    """Combine several models into one by adding their counts.

    The models must have the same label and the same kinds of columns, and be all textbook models or none. The result is
    exact if they were trained with the same --like.

    \b
    Example:
      pusu merge north.pusu south.pusu -o all.pusu
    """
    check_model_destination(output, ())
    _save(lambda _: pusu.merge(models), models, output, as_json)


def _change(model: str, output: str, change: "Callable[[pusu.Model], pusu.Model]", as_json: bool) -> None:
    _save(lambda old: change(old or pusu.load(model)), [model], output, as_json)


def _save(make: "Callable[[pusu.Model | None], pusu.Model]", inputs: Iterable[str], output: str, as_json: bool) -> None:
    """Makes a model and saves it.

    If the output is one of the inputs, it stays locked from loading to saving, and `make` is given its model.
    """

    def made(old: "pusu.Model | None") -> "pusu.Model":
        model = make(old)
        interrupts.ignore()  # Exit 130 means that nothing was changed.
        return model

    if any(Path(output).resolve() == Path(each).resolve() for each in inputs):
        model = pusu.update(output, made)
    else:
        (model := made(None)).save(output)
    with after_saving(output):
        print_json(model.summary) if as_json else click.echo(model.summary.heading())
