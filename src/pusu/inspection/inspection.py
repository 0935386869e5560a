"""What a model has learned: the result of `inspect`, and its description as blocks."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from pusu.base.errors import listed
from pusu.base.formatting import format_count, format_odds_factor, percent, shortened
from pusu.base.translation import sentences, tr, translatable, trn
from pusu.classifier.classes import Label
from pusu.classifier.summary import kind_of_pair, why_left_out
from pusu.display.blocks import BLUE, PALETTE, Bar, Block, Keyed, Paragraph, Section, Table, more, present, remark
from pusu.display.result import Result
from pusu.kinds.descriptions import interval_name

MAX_CLASSES = 100  # The largest ones are shown.
FEW_CLASSES = 8  # Past this, a class gets one line.
_SMALLER_CLASSES = translatable("and {count:,} smaller classes")

Ends = tuple[str | None, str | None]


@dataclass(frozen=True)
class ColumnImportance:
    kind: str
    weight: float  # 1 in plain naive Bayes. At 0 the column is no evidence.
    influence: float | None  # How far it moves the probabilities by itself, from 0 to 1. None for a text or vector.
    left_out: str | None = None  # Why, if its kind is "ignore".
    blank_weight: float | None = None  # The weight of being blank or filled, if the model counts that.
    has_weight: bool = True  # By itself, by its blanks, or together with other columns.
    meaning_weight: float | None = None  # The weight of a text's meaning, if an encoder reads it.


@dataclass(frozen=True)
class TopValue:
    column: str
    value: str  # Or a range of numbers.
    share: float  # The share of the class's rows that have it.
    share_elsewhere: float
    odds: float  # What the model multiplies the class's odds by.


@dataclass(frozen=True)
class TopWord:
    column: str
    word: str
    lift: float  # How many times as common it is in the class as in the rest, with a pseudocount of 2.


@dataclass(frozen=True)
class TopRule:
    rule: str
    label: Label  # The class that it favours.
    rows: float  # The learned rows that meet it.
    rate: float  # The share of them in that class.
    odds: float  # The class's odds among them, over its odds among all rows. Few rows are shrunk toward 1.


@dataclass(frozen=True)
class DecisionRange:
    """The numbers from `low` up to `high`, for which a column by itself gives one decision.

    It includes `low` and excludes `high`. An open end holds as far as the learned numbers go.
    """

    low: float | None  # None at an open end.
    high: float | None
    prediction: Label
    share: float  # The share of all rows that are in the range.


@dataclass(frozen=True)
class OverestimatedCell:
    """The combination that independence overestimates most, in one class."""

    label: Label
    values: tuple[str, str]
    rows: int
    expected_rows: float


@dataclass(frozen=True)
class DependentPair:
    """Two columns that are not independent within the classes.

    The `remedy` is a term for the pair, weights that add up to less than 2, or (always in textbook mode) none.
    """

    columns: tuple[str, str]
    strength: float  # Within the classes, from 0 to 1.
    remedy: Literal["pair", "lower weights", "none"]
    weights: tuple[float, float]
    overrated: list[OverestimatedCell]  # The worst first.


@dataclass(frozen=True)
class Likelihood:
    """A line of a table of likelihoods."""

    value: str  # A category's value, a word, or a range of numbers. Empty for a fitted distribution.
    probability: Mapping[Label, float] | None  # P(value | class). None for a fitted distribution.
    exact: Mapping[Label, str] | None  # The same as "a/b", in a textbook model.
    working: Mapping[Label, str]  # The counts that give it, or the fitted distribution with its parameters.


@dataclass(frozen=True)
class Likelihoods:
    """The numbers that naive Bayes multiplies."""

    prior: Likelihood
    columns: Mapping[str, list[Likelihood]]
    _omitted: Mapping[str, int] = field(repr=False)  # How many of each column's rarer values are not listed.


@dataclass(frozen=True)
class Inspection(Result):
    label: str
    textbook: bool
    rows: float
    classes: list[Label]
    class_rows: list[float]
    expected_accuracy: float | None
    columns: Mapping[str, ColumnImportance]  # The most influential first.
    pairs: Mapping[str, float]  # Each pair's weight.
    values: Mapping[Label, list[TopValue]]
    words: Mapping[Label, list[TopWord]]
    thresholds: Mapping[str, list[DecisionRange]]
    dependence: list[DependentPair] | None  # None if it wasn't measured.
    rules: list[TopRule] = field(default_factory=list)
    likelihoods: Likelihoods | None = None  # If they were asked for. Then they are all that is printed.
    _top: int = field(default=8, repr=False)
    _ranges: Mapping[str, list[Ends]] = field(default_factory=dict, repr=False)  # The thresholds, as text.
    _weaker: int = field(default=0, repr=False)  # Dependent pairs that the model didn't keep.
    _measured: str = field(default="", repr=False)  # The rows and columns on which dependence was measured.
    _trees: tuple[str, str, str] | None = field(default=None, repr=False)  # Their line in the table of columns.

    def _blocks(self) -> list[Block]:
        if self.likelihoods:
            return [self._heading(), *self._likelihood_tables(self.likelihoods)]
        sections = self._values(), self._words(), self._rules(), self._thresholds(), self._dependence()
        return present([self._heading(), self._class_table(), *self._column_table(), *sections])

    def _heading(self) -> str:
        if self.textbook:
            model = tr("A textbook model of {label}: {classes}, {rows}.")
        else:
            model = tr("A weighted model of {label}: {classes}, {rows}.")
        classes = trn("{count:,} class", "{count:,} classes", len(self.classes))
        rows = trn("{rows} row", "{rows} rows", self.rows, rows=format_count(self.rows))
        expected = tr("Expect an accuracy of about {accuracy:.0%}.")
        return sentences(
            model.format(label=shortened(self.label), classes=classes, rows=rows),
            expected.format(accuracy=self.expected_accuracy) if self.expected_accuracy else "",
        )

    def _colour(self, label: Label) -> str:
        return PALETTE[self.classes.index(label)] if len(self.classes) <= len(PALETTE) else BLUE

    def _keyed(self, label: Label) -> Keyed | str:
        """A class's name, with its colour if it has one of its own."""
        return Keyed(shortened(label), self._colour(label)) if len(self.classes) <= len(PALETTE) else shortened(label)

    def _largest(self, most: int) -> list[Label]:
        """The largest classes, in their usual order."""
        indices = sorted(range(len(self.classes)), key=lambda k: -self.class_rows[k])[:most]
        return [self.classes[k] for k in sorted(indices)]

    def _class_table(self) -> Table:
        shown = self._largest(self._top if len(self.classes) > 3 * self._top else len(self.classes))
        sizes, largest = dict(zip(self.classes, self.class_rows, strict=True)), max(self.class_rows)
        lines = [
            (
                self._keyed(label),
                Bar.of(rows / largest, self._colour(label)),
                format_count(rows),
                percent(rows / self.rows),
            )
            for label, rows in ((label, sizes[label]) for label in shown)
        ]
        hidden = more(len(self.classes) - len(shown), _SMALLER_CLASSES)
        return Table((tr("class"), "", tr("rows"), tr("prior")), lines, footer=hidden)

    def _column_table(self) -> list[Block]:
        lines = [
            (shortened(name), *_column_cells(column)) for name, column in list(self.columns.items())[: 3 * self._top]
        ]
        hidden = more(len(self.columns) - len(lines), translatable("and {count:,} more columns"))
        heaviest = sorted(self.pairs.items(), key=lambda pair: -pair[1])[: self._top]
        lines += [(shortened(name), kind_of_pair(name), f"{weight:.2f}", "", "") for name, weight in heaviest]
        if self._trees:
            lines.append((*self._trees, "", ""))
        how_to_read = tr(
            "A weight multiplies a column's evidence: it is 1 in plain naive Bayes. Influence is how far the column "
            "moves the probabilities by itself, from 0 (not at all) to 1 (it settles the class)."
        )
        header = tr("column"), tr("kind"), tr("weight"), tr("influence"), ""
        return [Table(header, lines, "<<>><", hidden), remark(how_to_read)]

    def _values(self) -> Section | None:
        if not any(self.values.values()):
            return None
        if len(self.classes) > FEW_CLASSES:
            names = {label: list(map(_column_and_value, own)) for label, own in self.values.items()}
            return Section(tr("Strongest values"), [self._by_class(names)], "values")
        lines = [
            (
                self._keyed(label),
                _column_and_value(v),
                percent(v.share),
                percent(v.share_elsewhere),
                format_odds_factor(v.odds),
            )
            for label, own in self.values.items()
            for v in own
        ]
        header = tr("for"), tr("value"), tr("of its rows"), tr("of the others"), tr("odds")
        how_to_read = tr(
            "The two shares show how common the value is in this class and in the other classes. The last column is "
            "the factor by which the value multiplies the odds of the class."
        )
        return Section(
            tr("Strongest values"), [Table(header, lines, "<<", grouped=True), remark(how_to_read)], "values"
        )

    def _words(self) -> Section | None:
        if not any(self.words.values()):
            return None
        names = {label: self._word_labels(own) for label, own in self.words.items()}
        return Section(tr("Strongest words"), [self._by_class(names)], "words")

    def _word_labels(self, words: Sequence[TopWord]) -> list[str]:
        """Labels for some words, which name their columns if the model has several texts."""
        several = sum(column.influence is None and not column.left_out for column in self.columns.values()) > 1
        return [shortened(each.word) + f" ({shortened(each.column)})" * several for each in words]

    def _by_class(self, names: Mapping[Label, list[str]]) -> Table:
        labels = [label for label in self._largest(max(MAX_CLASSES, self._top)) if names[label]]
        hidden = more(sum(map(bool, names.values())) - len(labels), _SMALLER_CLASSES)
        return Table((), [(self._keyed(label), names[label]) for label in labels], "<<", hidden)

    def _rules(self) -> Section | None:
        if not self.rules:
            return None
        lines = [
            (
                self._keyed(each.label),
                format_count(each.rows),
                percent(each.rate),
                format_odds_factor(each.odds),
                each.rule,
            )
            for each in sorted(self.rules, key=lambda each: self.classes.index(each.label))
        ]
        table = Table((tr("for"), tr("rows"), tr("rate"), tr("odds"), tr("rule")), lines, "<>>><", grouped=True)
        how_to_read = tr(
            "The rules come from the model's trees. Beside each are the learned rows that meet it, the share of those "
            "in the class, and how much higher the odds of the class are among them than among all rows."
        )
        return Section(tr("Strongest rules"), [table, remark(how_to_read)], "rules")

    def _thresholds(self) -> Section | None:
        if not self.thresholds:
            return None
        flipping = [name for name, ranges in self.thresholds.items() if len(ranges) > 1]
        lines = [
            (shortened(name), interval_name(*ends), shortened(each.prediction), percent(each.share))
            for name in flipping[: self._top]
            for each, ends in zip(self.thresholds[name], self._ranges[name], strict=True)
        ]
        hidden = more(len(flipping) - self._top, translatable("and {count:,} more columns with thresholds"))
        header = tr("column"), tr("range"), tr("decision"), tr("of all rows")
        blocks: list[Block] = [Table(header, lines, "<<<", hidden, grouped=True)] if lines else []
        if incomplete := [shortened(name) for name in flipping[: self._top] if has_gaps(self.thresholds[name])]:
            blocks.append(tr("More thresholds lie between the ranges shown: {columns}", columns=listed(incomplete, 40)))
        if constant := [shortened(name) for name in self.thresholds if name not in flipping]:
            blocks.append(tr("The same prediction at every value: {columns}", columns=listed(constant, 40)))
        title = tr("Thresholds: the prediction from one numeric column, when all the others are missing")
        return Section(title, blocks, "flips")

    def _dependence(self) -> Section | None:
        if self.dependence is None:
            return None
        if not self.dependence:
            message = tr("No two columns were found to depend on each other within the classes, on {sample}.")
            return Section(tr("Independence"), [message.format(sample=self._measured)], "dependence")
        shown = self.dependence[: self._top]
        lines = [(" × ".join(map(shortened, each.columns)), f"{each.strength:.2f}", _remedy(each)) for each in shown]
        hidden = more(len(self.dependence) + self._weaker - len(shown), translatable("and {count:,} weaker pairs"))
        examples = [_overestimate(each, cell) for each in shown for cell in each.overrated[: 1 if shown[1:] else None]]
        how_to_read = tr(
            "Naive Bayes assumes that the columns are independent within each class, and these are not. A strength of "
            "1 means that one column is completely determined by the other."
        )
        twice = tr("A textbook model doesn't correct for this, so it counts the evidence that they share twice.")
        blocks = [
            Table((tr("columns"), tr("strength"), tr("what the model did")), lines, "<><", hidden),
            Paragraph(examples) if examples else None,
            remark(sentences(how_to_read, twice * self.textbook)),
        ]
        return Section(
            tr("Where independence fails, on {sample}", sample=self._measured), present(blocks), "dependence"
        )

    def _likelihood_tables(self, likelihoods: Likelihoods) -> Iterator[Block]:
        """The prior and likelihood tables.

        With more than a few classes, the counts and the smaller classes are left out.
        """
        shown = self._largest(max(FEW_CLASSES, self._top))

        def cells(line: Likelihood) -> Iterator[str]:
            for label in shown:
                if line.probability is None:
                    yield line.working[label]
                    continue
                value = line.exact[label] if line.exact else f"{line.probability[label]:.4g}"
                yield " = ".join(dict.fromkeys(filter(None, [line.working[label] * (len(shown) <= 4), value])))

        names, label = [shortened(each) for each in shown], shortened(self.label)
        hidden = more(len(self.classes) - len(shown), _SMALLER_CLASSES)
        yield Table((label, *names), [(f"P({label})", *cells(likelihoods.prior))], footer=hidden)
        for column, lines in likelihoods.columns.items():
            rows = [(shortened(line.value), *cells(line)) for line in lines]
            hidden = more(likelihoods._omitted[column], translatable("and {count:,} rarer values"))
            yield Table((f"P({shortened(column)} | {label})", *names), rows, footer=hidden)
        if not self.textbook:
            yield remark(
                tr(
                    "This model also has a weight for each column, so its probabilities are not the plain product of "
                    "these likelihoods."
                )
            )


def has_gaps(decision_ranges: Sequence[DecisionRange]) -> bool:
    """Whether some narrow ranges between these were left out."""
    return [None, *(each.high for each in decision_ranges)] != [*(each.low for each in decision_ranges), None]


def _column_and_value(value: TopValue) -> str:
    return f"{shortened(value.column)}: {shortened(value.value)}"


def _column_cells(column: ColumnImportance) -> tuple[str, str, str, str]:
    """The cells of a column's line: its kind, weight, influence and a remark."""
    if column.left_out:
        return tr(column.kind), "", "", why_left_out(column.left_out)
    blanks = tr("blanks {weight:.2f}", weight=column.blank_weight) if round(column.blank_weight or 0, 2) else ""
    meaning = "" if column.meaning_weight is None else tr("meaning {weight:.2f}", weight=column.meaning_weight)
    others = listed(filter(None, [meaning, blanks]))
    influence = "" if column.influence is None else f"{column.influence:.2f}"
    return tr(column.kind), f"{column.weight:.2f}", influence, others if column.has_weight else tr("adds nothing")


def _remedy(pair: DependentPair) -> str:
    lowered = tr("lower weights: {one:.2f} and {two:.2f}", one=pair.weights[0], two=pair.weights[1])
    return {"pair": tr("counts them as a pair"), "lower weights": lowered, "none": tr("nothing")}[pair.remedy]


def _overestimate(pair: DependentPair, cell: OverestimatedCell) -> str:
    first, second, one, two = map(shortened, (*pair.columns, *cell.values))
    return tr(
        "In {label}, {first} {one} with {second} {two}: independence expects {expected:,.0f} rows, "
        "and the data has {rows:,}.",
        label=shortened(cell.label),
        first=first,
        one=one,
        second=second,
        two=two,
        expected=cell.expected_rows,
        rows=cell.rows,
    )
