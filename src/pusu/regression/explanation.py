"""The reasons for one predicted number, which add up from the average to the prediction."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pusu.base.files import PathLike
from pusu.base.formatting import format_count, percent, shortened
from pusu.base.translation import language, tr, trn
from pusu.classifier.reasons import similar_rows
from pusu.classifier.regressor import Regressor
from pusu.display.blocks import BLUE, GREY, ORANGE, Block, Chart, SignedBar, Table, headline
from pusu.display.result import Result
from pusu.explain.remarks import Remarks
from pusu.explain.verdict import remark_blocks
from pusu.kinds.kind import Kind
from pusu.regression.evaluation import COVERAGE, default_tail
from pusu.regression.scoring import ScoredNumbers

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MAX_REASONS = 10
MAX_WORDS = 100  # For one text. Weaker ones are summed into its rest.
WIDTH, LINE_HEIGHT = 560, 30


@dataclass(frozen=True)
class Effect:
    """One term's effect. `kind` is "column"; for a text, "phrase" or "rest"; or "rule" for what the trees add."""

    name: str  # The column's name.
    kind: str
    value: str | None  # The cell or the phrase. None if the cell is blank.
    effect: float  # In the label's unit.


class _Line(NamedTuple):
    fact: str
    effect: float  # Rounded, so that the lines add up as they are shown.
    evidence: str = ""


@dataclass(frozen=True)
class NumberExplanation(Result):
    """Why a row got its prediction, which is `average` plus the effects of all `terms`. `print` it to see them."""

    prediction: float
    low: float | None  # With `high`, the range that holds the label `coverage` of the time, if the model has ranges.
    high: float | None
    coverage: float | None
    average: float
    terms: list[Effect] = field(repr=False)  # The largest first.
    missing: list[str]
    unseen: Mapping[str, list[str]]  # Each column's value, or words, that the model never saw.
    unusual: list[str]  # A sentence for each way in which the row is unlike those learned.
    _regressor: Regressor = field(repr=False, compare=False)
    _lines: list[_Line] = field(repr=False, compare=False)
    _headline: str = field(repr=False, compare=False)
    _remarks: list[Block] = field(repr=False, compare=False)

    def _blocks(self) -> list[Block]:
        return [headline(self._headline), *self._working]

    @property
    def _working(self) -> list[Block]:
        written, longest = self._regressor.written, max((abs(line.effect) for line in self._lines), default=0) or 1.0
        rows: list[tuple[object, ...]] = [(tr("The average"), written(self.average), "", "")]
        rows += [
            (fact, written(effect, signed=True), SignedBar(effect / longest), evidence)
            for fact, effect, evidence in self._lines
        ]
        rows.append((tr("The prediction"), written(self.prediction), "", ""))
        return [Table((), rows, "<><<", marked=[len(rows) - 1]), *self._remarks]

    def plot(self, path: PathLike) -> None:
        """Draws the steps from the average to the prediction, to a .svg or .png file."""
        from pusu.display.pictures import save_picture

        with language(self._lang):
            size = WIDTH, LINE_HEIGHT * (len(self._lines) + 2)
            title = tr("From the average to the prediction")
            save_picture(Chart(self._headline, self._draw, size, title), path)

    def _draw(self, axes: "Axes") -> None:
        written, effects = self._regressor.written, np.array([line.effect for line in self._lines])
        ends, places = self.average + np.cumsum(np.append(0, effects)), range(1, len(effects) + 1)
        bars = axes.barh(places, effects, left=ends[:-1], color=[BLUE if each > 0 else ORANGE for each in effects])
        axes.bar_label(bars, [written(each, signed=True) for each in effects], padding=4)
        for place, number in (0, self.average), (len(effects) + 1, self.prediction):
            axes.plot(number, place, "o", color=GREY)
            axes.annotate(written(number), (number, place), (8, 0), textcoords="offset points", va="center")
        names = [tr("The average"), *(line.fact for line in self._lines), tr("The prediction")]
        axes.set_yticks(range(len(names)), names)
        room = (np.ptp(ends) or 1) * 0.2  # For the numbers at the bars' ends.
        axes.set(xlim=(ends.min() - room, ends.max() + room), ylim=(len(names) - 0.4, -0.6))
        axes.locator_params(axis="x", nbins=5)
        axes.xaxis.set_major_formatter(lambda number, _: written(number))
        axes.set_xlabel(shortened(self._regressor.classifier.spec.label))
        axes.tick_params(axis="y", length=0)
        axes.grid(axis="x")


def explain_number(numbers: ScoredNumbers, coverage: float | None = None) -> NumberExplanation:
    """Explains a batch of one row."""
    regressor, scored, classifier = numbers.regressor, numbers.scored, numbers.scored.classifier
    prediction, average = float(numbers.predictions[0]), float(numbers.averages[0])
    values = {"label": shortened(classifier.spec.label), "prediction": regressor.written(prediction)}
    low, high, title = None, None, tr("{label}: about {prediction}", **values)
    if (tail := default_tail(regressor) if coverage is None else regressor.tail_for(coverage)) is not None:
        coverage, (low, high) = coverage or COVERAGE, (float(end[0]) for end in numbers.interval(tail))
        message = tr("{label}: about {prediction}, and from {low} to {high} with a probability of {coverage}")
        ends = {"low": regressor.written(low, as_learned=True), "high": regressor.written(high, as_learned=True)}
        title = message.format(coverage=percent(coverage, trim=True), **ends, **values)
    terms = [term for column in classifier.columns for term in _terms(numbers, column)]
    if classifier.forest and numbers.effect_of_forest[0]:
        terms.append(Effect(classifier.forest.name, "rule", None, float(numbers.effect_of_forest[0])))
    terms.sort(key=lambda term: -abs(term.effect))
    remarks = Remarks.on(scored, int(numbers.posterior.argmax()))
    blocks = list(remark_blocks(remarks, [each.name for each in classifier.columns if each.is_text]))
    return NumberExplanation(
        *(prediction, low, high, coverage, average, terms, remarks.missing, remarks.unseen, remarks.unusual),
        *(regressor, _lines(numbers, terms), title, blocks),
    )


def _terms(numbers: ScoredNumbers, column: Kind) -> Iterator[Effect]:
    name, batch = column.spec.column, numbers.scored.batch
    effect, is_blank = float(numbers.effects[name][0]), column.missing(name, batch)[0]
    if is_blank or not column.is_text:
        if effect or not is_blank:
            yield Effect(name, "column", None if is_blank else (batch.cell(name, 0) or "").strip(), effect)
        return
    for _, words, effects in numbers.word_effects(column):
        strongest = [
            index for index in np.argsort(-np.abs(effects), kind="stable")[:MAX_WORDS].tolist() if effects[index]
        ]
        yield from (Effect(name, "phrase", words[index], float(effects[index])) for index in strongest)
        effect -= float(effects[strongest].sum())
    yield Effect(name, "rest", None, effect)


def _lines(numbers: ScoredNumbers, terms: list[Effect]) -> list[_Line]:
    decimals = numbers.regressor.decimals
    visible = [term for term in terms if abs(term.effect) >= 0.5 * 10.0**-decimals]
    shown = visible if len(visible) == len(terms) <= MAX_REASONS + 1 else visible[:MAX_REASONS]
    lines = [_Line(_fact(numbers, term), term.effect, _similar_rows(numbers, term)) for term in shown]
    if weak := [term for term in terms[len(shown) :] if term.effect]:
        fact = trn("{count:,} weaker reason", "{count:,} weaker reasons together", len(weak))
        lines.append(_Line(fact, sum(term.effect for term in weak)))
    totals = np.round(numbers.averages[0] + np.cumsum([0, *(line.effect for line in lines)]), decimals)
    rounded = (line._replace(effect=step) for line, step in zip(lines, np.diff(totals).tolist(), strict=True))
    return [line for line in rounded if line.effect]


def _fact(numbers: ScoredNumbers, term: Effect) -> str:
    column = shortened(term.name)
    if term.kind == "phrase":
        return tr('{column} has "{phrase}"', column=column, phrase=shortened(term.value))
    if term.kind == "rule":
        return tr("these values together")
    if term.kind == "rest":
        return tr("the rest of {column}", column=column)
    if term.value is None:
        return tr("{column} is blank", column=column)
    return tr("{column} is {value}", column=column, value=shortened(term.value))


def _similar_rows(numbers: ScoredNumbers, term: Effect) -> str:
    """Describes the average of similar rows, but only if it points the same way as the effect."""
    scored, regressor = numbers.scored, numbers.regressor
    if term.kind != "column" or not term.value:
        return ""
    column = next(each for each in scored.classifier.columns if each.spec.column == term.name)
    group = similar_rows(column, scored.batch, scored.loo)
    if group is None or group.expected or not (rows := float(group.counts.sum())) > 0:
        return ""
    average = float(group.counts @ regressor.moments.mean) / rows
    if (average - regressor.mean) * term.effect <= 0:
        return tr("once the other columns are allowed for")
    values = {"rows": format_count(rows), "cell": shortened(group.name), "average": regressor.written(average)}
    if group.name.casefold() == str(term.value).casefold():
        return trn("{rows} such row has about {average}", "{rows} such rows average about {average}", rows, **values)
    return trn(
        "{rows} similar row ({cell}) has about {average}",
        "{rows} similar rows ({cell}) average about {average}",
        rows,
        **values,
    )
