"""The form's fields: what each takes, how what was typed in it was read, and what is wrong with it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal
from urllib.parse import quote

from pusu.base.errors import PusuError, did_you_mean, listed
from pusu.base.formatting import shortened
from pusu.base.translation import sentences, tr
from pusu.data.batch import Batch
from pusu.kinds.kind import Kind
from pusu.server.inputs import Input
from pusu.server.service import Row, Service

MAX_MENU = 20  # A category with more values than this is typed, with suggestions.
MAX_FRACTION = 1.5  # A column whose usual numbers pass this does not hold shares from 0 to 1.


@dataclass(frozen=True)
class Field:
    key: str  # The column's name, percent-encoded, as a browser would rewrite a line break in it.
    label: str
    control: Literal["input", "select", "textarea"]
    choices: tuple[str, ...]
    hint: str
    typed: str
    reading: str = ""
    caution: str = ""
    error: str = ""


def read_form(service: Service, form: Mapping[str, str] | None) -> tuple[list[Field], Row | None]:
    """The fields, and the row if a form was submitted. An empty field is an empty cell, as it is in a file."""
    fields = [_field(each, form or {}) for each in service.inputs]
    if form is None:
        return fields, None
    row: Row = {each.name: _cell(each, field.typed) for each, field in zip(service.inputs, fields, strict=True)}
    try:
        batch = service.read(row)
    except PusuError:
        batch = None
    parts = zip(fields, service.inputs, service.classifier.columns, strict=True)
    return [
        _with_feedback(field, each, column, batch or _read_one_cell(service, each, row))
        for field, each, column in parts
    ], row


def _field(column: Input, form: Mapping[str, str]) -> Field:
    key = quote(column.name, safe="")
    typed = form.get(key, "")
    is_menu = column.type == "category" and len(column.values) <= MAX_MENU and typed in ("", *column.values)
    is_long = column.type in ("text", "vector") and not column.separator
    blank = tr("Leaving this empty counts as evidence.") * column.blank_is_evidence
    return Field(
        key,
        column.name,
        "textarea" if is_long else "select" if is_menu else "input",
        column.values,
        sentences(_hint(column, is_menu), blank),
        typed,
    )


def _hint(column: Input, is_menu: bool) -> str:
    if column.type == "category":
        return "" if is_menu else tr("Choose a suggestion, or type a value.")
    if column.separator:
        return tr(
            'Any of {items}, with "{separator}" between them.', items=listed(column.values), separator=column.separator
        )
    if column.type == "vector":
        return tr("Numbers, with commas between them.")
    if column.usual is None:
        return ""
    low, high = map(column.written, column.usual)
    if column.type == "date":
        return tr("A date, usually from {low} to {high}.", low=low, high=high)
    if column.type == "time":
        return tr("A time of day, usually from {low} to {high}.", low=low, high=high)
    return tr("A number, usually from {low} to {high}.", low=low, high=high)


def _cell(column: Input, typed: str) -> object:
    if not typed.strip():
        return None
    if column.type == "vector":
        try:
            return [float(number) for number in typed.strip().strip("[]").replace(",", " ").split()]
        except ValueError:
            pass  # The reader refuses it as it was typed.
    return typed


def _read_one_cell(service: Service, column: Input, row: Row) -> Batch | None:
    """Reads one cell of a row that was refused. Returns None if this cell is refused too."""
    try:
        return service.read({column.name: row[column.name]})
    except PusuError:
        return None


def _with_feedback(field: Field, column: Input, feature: Kind, batch: Batch | None) -> Field:
    if batch is None:
        return replace(field, error=_error_text(column))
    if feature.missing(column.name, batch)[0]:
        if column.blank_is_evidence:
            return replace(field, reading=tr("Read as empty, which counts as evidence."))
        return replace(field, reading=tr("Read as empty, and not used."))
    if column.type in ("number", "date", "time"):
        number = float(feature.read(column.name, batch)[0])
        if question := question_about_percent(column, field.typed, number):
            return replace(field, error=question)
        reading = tr("Read as {value}.", value=column.written(number, exact=True))
        if column.learned and not column.learned[0] <= number <= column.learned[1] and feature.unusual(batch, None):
            return replace(field, reading=reading, caution=tr("That is far from the values that the model learned."))
        return replace(field, reading=reading)
    if column.separator and (unseen := feature.unseen(batch, None)):
        return replace(
            field, caution=tr("The model has never seen these, so they are not used: {items}.", items=listed(unseen))
        )
    if column.type != "category":
        return field
    if feature.unseen(batch, None):
        unknown = tr("The model has never seen this value, so it is not used.")
        return replace(field, caution=unknown + did_you_mean(shortened(field.typed, 100), column.values))
    value = feature.cells.names[feature.cells.find(batch)[0]]
    return replace(field, reading=tr("Read as {value}.", value=shortened(value)))


def _error_text(column: Input) -> str:
    if column.type == "number" and column.example is not None:
        example = column.written(column.example).replace(",", "")
        return tr(
            "This is not a number that the model can use. Type one such as {example}, or leave it empty.",
            example=example,
        )
    if column.type == "date" and column.example is not None:
        message = tr(
            "This is not a date, or its day and month are ambiguous. Type one such as {example}, or leave it empty."
        )
        return message.format(example=column.example)
    if column.type == "time" and column.example is not None:
        return tr("This is not a time of day. Type one such as {example}, or leave it empty.", example=column.example)
    return tr("This can't be read. Correct it, or leave it empty.")


def question_about_percent(column: Input, typed: str, number: float) -> str:
    """A question for the user if a percent sign seems to be missing or extra, since that changes a number 100 times."""
    if column.type != "number" or column.usual is None or column.learned is None:
        return ""
    has_sign = any(sign in typed for sign in "%％")
    if has_sign and column.percent is None and max(map(abs, column.usual)) > MAX_FRACTION:
        message = tr(
            "Do you mean {whole} or {fraction}? This field has no percent sign, so type the number without it."
        )
        return message.format(whole=f"{number * 100:.10g}", fraction=f"{number:.10g}")
    if not has_sign and column.percent == "sign" and abs(number) > max(1, *map(abs, column.learned)):
        message = tr("Do you mean {percent}? Type the percent sign too: without it, this is {huge}.")
        return message.format(percent=f"{number:.10g}%", huge=column.written(number, exact=True))
    return ""
