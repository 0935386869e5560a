"""What `train` prints for a number: the label, each column's typical effect, and the error to expect."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from pusu.base.formatting import format_count, printable
from pusu.base.translation import language, tr, translatable, trn
from pusu.classifier.regressor import Regressor
from pusu.classifier.summary import MAX_LINES, Summary, why_left_out
from pusu.display.blocks import Bar, Block, Paragraph, Table, more
from pusu.display.result import Result


@dataclass(frozen=True)
class ColumnEffect:
    kind: str
    effect: float  # How far the column moves a prediction on average, up or down, in the label's unit.
    left_out: str | None = None  # Why, if its kind is "ignore".


@dataclass(frozen=True)
class NumberSummary(Result):
    """A summary of a model of a number. Expected errors are None after an update, or with too few rows."""

    label: str
    rows: float
    mean: float
    lowest: float
    highest: float
    columns: Mapping[str, ColumnEffect]
    expected_mae: float | None
    mae_interval: tuple[float, float] | None  # 95%.
    expected_rmse: float | None
    expected_r2: float | None
    baseline_mae: float | None  # The MAE of always predicting the mean.
    estimated_by: str | None
    stale_weights: str | None  # Why the model should be trained again, after much learning or forgetting.
    _regressor: Regressor = field(repr=False, compare=False)
    _of_ranges: Summary = field(repr=False, compare=False)

    @classmethod
    def of(cls, regressor: Regressor) -> "NumberSummary":
        ranges, errors = Summary.of(regressor.classifier), regressor.classifier.estimate and regressor.errors
        columns = {
            name: ColumnEffect(column.kind, regressor.typical_effects.get(name, 0.0), column.left_out)
            for name, column in ranges.columns.items()
        }
        return cls(
            ranges.label,
            ranges.rows,
            regressor.mean,
            *regressor.extremes,
            columns,
            errors.mae if errors else None,
            errors.mae_interval if errors else None,
            errors.rmse if errors else None,
            errors.r2 if errors else None,
            errors.baseline_mae if errors else None,
            ranges.estimated_by if errors else None,
            ranges.stale_weights,
            regressor,
            ranges,
        )

    def heading(self) -> str:
        with language(self._lang):
            lowest, highest = (self._regressor.written(end, as_learned=True) for end in (self.lowest, self.highest))
            text = trn(
                "{label}, from {rows} row: {lowest} to {highest}, with a mean of {mean}",
                "{label}, from {rows} rows: {lowest} to {highest}, with a mean of {mean}",
                self.rows,
                label=self.label,
                rows=format_count(self.rows),
                lowest=lowest,
                highest=highest,
                mean=self._regressor.written(self.mean),
            )
            return printable(text)

    def _blocks(self) -> Iterator[Block]:
        yield self.heading()
        yield self._column_table()
        yield Paragraph(self._expectation())

    def _column_table(self) -> Table:
        columns = sorted(self.columns.items(), key=lambda item: (bool(item[1].left_out), -item[1].effect))
        largest = max(column.effect for _, column in columns) or 1.0
        lines = [
            (name, tr(column.kind), "", "", why_left_out(column.left_out))
            if column.left_out
            else (
                name,
                tr(column.kind),
                "±" + self._regressor.written(column.effect),
                Bar.of(column.effect / largest),
                "",
            )
            for name, column in columns[:MAX_LINES]
        ]
        hidden = more(len(columns) - MAX_LINES, translatable("and {count:,} more columns"))
        return Table((tr("column"), tr("kind"), tr("typical effect"), "", ""), lines, "<<><<", hidden)

    def _expectation(self) -> list[str]:
        if self.expected_mae is None or not (errors := self._regressor.errors):
            stale = [self.stale_weights[0].upper() + self.stale_weights[1:]] if self.stale_weights else []
            return [
                tr("The expected error is unknown. To measure it, evaluate on rows that the model hasn't learned."),
                *stale,
            ]
        mae, low, high, baseline = map(self._regressor.written, (errors.mae, *errors.mae_interval, errors.baseline_mae))
        expected = tr("Expect predictions to be off by about {mae} on average ({low} to {high}), by {method}.")
        compared = tr("Always guessing the mean would be off by {baseline}. R² is about {r2:z.2f}.")
        return [
            expected.format(mae=mae, low=low, high=high, method=self._of_ranges._method()),
            compared.format(baseline=baseline, r2=errors.r2),
            tr("That assumes that new rows come from the same source as these."),
        ]
