"""The columns that a request may give, as the schema and the page describe them."""

from typing import Any, NamedTuple

from pusu.classifier.classifier import Classifier
from pusu.data.schema import ColumnFormat
from pusu.kinds.descriptions import as_written
from pusu.kinds.kind import Kind
from pusu.kinds.points import points_of

MAX_SUGGESTIONS = 200
USUAL = 0.05, 0.5, 0.95  # The quantiles that give the usual range, and the example between them.


class Input(NamedTuple):
    name: str
    type: str  # The kind's `input_type`, or "time" for a time of day.
    example: Any = None  # A JSON value.
    values: tuple[str, ...] = ()  # A category's commonest values, or a set's commonest items.
    learned: tuple[float, float] | None = None  # The range of a number, or of a date in seconds.
    usual: tuple[float, float] | None = None  # The range that holds most rows.
    blank_is_evidence: bool = False
    currency: str = ""
    unit: str = ""
    separator: str = ""  # What stands between the items of a set.
    percent: str | None = None  # As in the column's format: "sign", "points" or None.

    def written(self, number: float, exact: bool = False) -> str:
        """Formats a number with its unit. Unless `exact` is set, it is rounded to suit the column's spread."""
        if self.type == "date":
            return as_written(number, "date")[: None if exact else 10]
        if self.type == "time":
            return as_written(number if exact else number // 60 * 60, "time")
        scale = 100 if self.percent == "sign" else 1
        if not exact and self.usual and (spread := (self.usual[1] - self.usual[0]) * scale):
            number = round(number * scale, max(0, 1 - int(f"{spread:e}".partition("e")[2]))) / scale
        is_large = max(map(abs, [number, *(self.usual or ())])) >= 10_000  # A year gets no comma.
        digits = format(number * scale + 0.0, ",.12g" if is_large else ".12g")
        return f"{self.currency}{digits}{'%' * (self.percent == 'sign')} {self.unit}".rstrip()


def inputs_of(classifier: Classifier) -> list[Input]:
    weighted = zip(classifier.features, classifier.term_weights, strict=False)
    blanks = {feature.spec.column for feature, weights in weighted if feature.term_kind == "blank" and weights.any()}
    schema = classifier.spec.schema
    return [
        _input(column, schema.format_of(column.spec.column))._replace(blank_is_evidence=column.spec.column in blanks)
        for column in classifier.columns
    ]


def _input(column: Kind, written: ColumnFormat) -> Input:
    name, input_type = column.spec.column, "time" if written.type == "time" else column.input_type
    if written.separator:
        items = column.tables["words"]
        values = tuple(items.spelled().gather((-items.key_totals).argsort(kind="stable")[:MAX_SUGGESTIONS]))
        return Input(name, input_type, values[0] if values else None, values, separator=written.separator[0])
    if column.is_text:
        return Input(name, input_type, "some text")
    if (points := points_of(column)) is None or not points.rows.any():
        return Input(name, input_type)
    if points.names is not None or points.numbers is None:
        values = tuple(map(str, points.cells.head(MAX_SUGGESTIONS)))
        return Input(name, input_type, values[0], values)
    numbers = points.numbers if points.starts is None else points.starts
    rows = points.rows.sum(axis=1).cumsum()
    low, median, high = (float(numbers[rows.searchsorted(rows[-1] * share)]) for share in USUAL)
    learned = float(numbers[0]), float(points.numbers[-1])
    example = float(f"{median:.6g}") if input_type == "number" else as_written(median, input_type)
    usual, currency, unit = (low, high) if low < high else learned, written.currency or "", written.unit or ""
    return Input(
        name, input_type, example, learned=learned, usual=usual, currency=currency, unit=unit, percent=written.percent
    )
