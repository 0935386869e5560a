"""The columns that a request may give, as the schema and the page describe them."""

from typing import Any, NamedTuple

from pusu.classifier.classifier import Classifier
from pusu.kinds.descriptions import as_written
from pusu.kinds.kind import Kind

MAX_SUGGESTIONS = 200
USUAL = 0.05, 0.5, 0.95  # The quantiles that give the usual range, and the example between them.


class Input(NamedTuple):
    name: str
    type: str  # The kind's `input_type`.
    example: Any = None  # A JSON value.
    values: tuple[str, ...] = ()  # A category's commonest values.
    learned: tuple[float, float] | None = None  # The range of a number, or of a date in seconds.
    usual: tuple[float, float] | None = None  # The range that holds most rows.
    blank_is_evidence: bool = False
    currency: str = ""
    unit: str = ""
    percent: str | None = None  # As in the column's format: "sign", "points" or None.

    def written(self, number: float, exact: bool = False) -> str:
        """With its unit. Unless it is to be exact, it is rounded to what the column's spread makes useful."""
        if self.type == "date":
            return as_written(number, "date")[: None if exact else 10]
        scale = 100 if self.percent == "sign" else 1
        if not exact and self.usual and (spread := (self.usual[1] - self.usual[0]) * scale):
            number = round(number * scale, max(0, 1 - int(f"{spread:e}".partition("e")[2]))) / scale
        is_large = max(map(abs, [number, *(self.usual or ())])) >= 10_000  # A year gets no comma.
        digits = format(number * scale + 0.0, ",.12g" if is_large else ".12g")
        return f"{self.currency}{digits}{'%' * (self.percent == 'sign')} {self.unit}".rstrip()


def inputs_of(classifier: Classifier) -> list[Input]:
    weighted = zip(classifier.features, classifier.term_weights, strict=False)
    blanks = {feature.spec.column for feature, weights in weighted if feature.term_kind == "blank" and weights.any()}
    inputs = []
    for column in classifier.columns:
        written = classifier.spec.schema.format_of(column.spec.column)
        described = _input(column)._replace(blank_is_evidence=column.spec.column in blanks, percent=written.percent)
        inputs.append(described._replace(currency=written.currency or "", unit=written.unit or ""))
    return inputs


def _input(column: Kind) -> Input:
    name, input_type = column.spec.column, column.input_type
    if column.is_text:
        return Input(name, input_type, "some text")
    if (points := column.points()) is None or not points.rows.any():
        return Input(name, input_type)
    if points.names is not None or points.numbers is None:
        values = tuple(map(str, points.cells.head(MAX_SUGGESTIONS)))
        return Input(name, input_type, values[0], values)
    numbers = points.numbers if points.starts is None else points.starts
    rows = points.rows.sum(axis=1).cumsum()
    low, median, high = (float(numbers[rows.searchsorted(rows[-1] * share)]) for share in USUAL)
    learned = float(numbers[0]), float(points.numbers[-1])
    example = as_written(median, "date") if points.dated else float(f"{median:.6g}")
    return Input(name, input_type, example, learned=learned, usual=(low, high) if low < high else learned)
