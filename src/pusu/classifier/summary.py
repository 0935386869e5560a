"""A model's summary, which `train` prints: its classes, its columns' weights and the accuracy to expect."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np

from pusu.base.errors import listed
from pusu.base.formatting import format_count, percent, printable
from pusu.base.translation import language, sentences, tr, translatable, trn
from pusu.classifier.calibration import WITH_REVIEWED, WITHOUT_REVIEWED, Calibration, RareClass
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.history import stale_weights_warning
from pusu.display.blocks import Block, Paragraph, Table, more
from pusu.display.result import Result
from pusu.stats.arrays import as_count

MAX_LINES = 60
MAX_PAIRS = 5
MIN_SLOPE = 0.2
NEGLIGIBLE = 0.005  # A weight that shows as 0.00.
_METHODS = (
    translatable("leave-one-out"),
    translatable("cross-validation"),
    translatable("cross-validation on new values of {column}"),
    translatable("cross-validation on later values of {column}"),
)
_REASONS = {
    "identifier": translatable("left out: an identifier"),
    "empty": translatable("left out: empty"),
    "asked": translatable("left out, as asked"),
    "group": translatable("left out: the group"),
    "not in the sheet": translatable("left out: not in the reviewed sheet"),
}


@dataclass(frozen=True)
class Column:
    kind: str
    weight: float  # Summed over the column's terms. It is 1 in textbook mode.
    left_out: str | None = None  # Why, if its kind is "ignore".
    slope: float = 0.0  # For a number: how far one standard deviation of its normal score moves the log odds, at most.


@dataclass(frozen=True)
class Summary(Result):
    label: str
    textbook: bool
    rows: float
    classes: list[Label]
    class_rows: list[float]
    columns: Mapping[str, Column]
    pairs: Mapping[str, float]  # The weight of each pair, and of each sum, difference or ratio of columns.
    expected_accuracy: float | None
    estimated_by: str | None
    accuracy_interval: tuple[float, float] | None = None  # 95%.
    blanks: Mapping[str, float] = field(default_factory=dict)  # The weight of being blank, where that is evidence.
    rules: Mapping[str, float] = field(default_factory=dict)  # The weight of the trees, by their name and columns.
    meaning: Mapping[str, float] = field(default_factory=dict)  # For each column that an encoder reads, its weight.
    rare_class: RareClass | None = None  # If one class has nine rows in ten: how well the next largest is found.
    stale_weights: str | None = None  # Why the model should be trained again, after much learning or forgetting.
    _largest_share: float | None = field(default=None, repr=False)  # Without copies, if many rows have them.
    _forest_size: int = field(default=0, repr=False)

    @classmethod
    def of(cls, classifier: Classifier) -> "Summary":
        model_spec, sizes = classifier.spec, classifier.counts.sizes
        weights, pairs, blanks, rules = dict.fromkeys(model_spec.kinds, float(model_spec.mode.textbook)), {}, {}, {}
        meaning, slopes, all_rows = {}, dict.fromkeys(model_spec.kinds, 0.0), sizes.sum()
        for feature, terms in zip(
            classifier.features if classifier.weights else [], classifier.term_weights, strict=True
        ):
            counted = np.array([not prior.slope for prior in feature.weight_priors])
            weight = float(counted @ terms @ sizes / all_rows)
            if feature.term_kind == "pair":
                pairs[feature.name] = weight
            elif feature.term_kind == "blank":
                blanks[feature.spec.column] = weight
            elif feature.term_kind == "meaning":
                meaning[feature.spec.column] = weight
            elif feature.term_kind == "rule":
                rules[f"{feature.name}: {', '.join(dict.fromkeys(feature.spec.columns))}"] = weight
            else:
                weights[feature.spec.column] += weight
                by_class = (~counted @ terms).tolist()
                slopes[feature.spec.column] += max(by_class) - min(by_class)
        columns = {name: Column(kind, weights[name], slope=slopes[name]) for name, kind in model_spec.kinds.items()}
        columns |= {name: Column(translatable("ignore"), 0.0, why) for name, why in model_spec.ignored_columns.items()}
        accuracy, method, interval = classifier.estimate or (None, None, None)
        labels, class_rows = list(classifier.classes.labels), [as_count(size) for size in sizes.tolist()]
        rows, calibration = as_count(sizes.sum()), Calibration.stored_in(classifier)
        return cls(
            model_spec.label,
            model_spec.mode.textbook,
            rows,
            labels,
            class_rows,
            columns,
            pairs,
            accuracy,
            method,
            interval,
            blanks,
            rules,
            meaning,
            calibration.rare_class if calibration and classifier.estimate else None,
            stale_weights_warning(classifier),
            calibration.largest_share if calibration and classifier.estimate else None,
            classifier.forest.trees.roots if classifier.forest else 0,
        )

    def heading(self) -> str:
        with language(self._lang):
            sizes = zip(self.classes, map(format_count, self.class_rows), strict=True)
            classes = listed((tr("{label} ({rows})", label=label, rows=rows) for label, rows in sizes), 6)
            return printable(
                trn(
                    "{label}, from {rows} row: {classes}",
                    "{label}, from {rows} rows: {classes}",
                    self.rows,
                    label=self.label,
                    rows=format_count(self.rows),
                    classes=classes,
                )
            )

    def _blocks(self) -> Iterator[Block]:
        yield self.heading()
        yield self._weights()
        yield Paragraph(self._expectation())

    def trees_line(self) -> tuple[str, str, str] | None:
        """How many trees there are, their kind and their weight, for a table of columns."""
        trees = trn("{count:,} tree", "{count:,} trees", self._forest_size or len(self.rules))
        return (
            (trees, tr("forest") if self._forest_size else tr("rules"), f"{sum(self.rules.values()):.2f}")
            if self.rules
            else None
        )

    def _weights(self) -> Table:
        names = list(self.columns)
        if len(names) > MAX_LINES:
            names.sort(key=lambda name: (not self.columns[name].left_out, -self.columns[name].weight))
        lines = [(name, *_column_cells(self.columns[name], self.blanks.get(name, 0.0))) for name in names[:MAX_LINES]]
        lines += [(name, tr("meaning"), f"{weight:.2f}", "") for name, weight in self.meaning.items()]
        pairs = sorted(self.pairs.items(), key=lambda pair: -pair[1])
        lines += [(name, kind_of_pair(name), f"{weight:.2f}", "") for name, weight in pairs[:MAX_PAIRS]]
        if trees := self.trees_line():
            lines.append((*trees, ""))
        hidden = [
            more(len(names) - MAX_LINES, translatable("and {count:,} columns with lower weights")),
            more(len(pairs) - MAX_PAIRS, translatable("and {count:,} more pairs")),
        ]
        return Table((tr("column"), tr("kind"), tr("weight"), ""), lines, "<<><", listed(filter(None, hidden)))

    def _expectation(self) -> list[str]:
        """The lines on how well the model should do."""
        baseline = tr("The largest class is {share}.", share=percent(max(self.class_rows) / self.rows))
        if self._largest_share:
            baseline = tr("Without duplicate rows, the largest class is {share}.", share=percent(self._largest_share))
        if self.expected_accuracy is None:
            unknown = tr("The accuracy to expect is unknown: evaluate on rows that the model hasn't learned.")
            stale = [self.stale_weights[0].upper() + self.stale_weights[1:]] if self.stale_weights else []
            return [sentences(unknown, baseline), *stale]
        low, high = self.accuracy_interval or (None, None)
        if self.accuracy_interval:
            message = tr("Expect an accuracy of about {accuracy:.0%} ({low:.0%} to {high:.0%}), by {method}.")
        else:
            message = tr("Expect an accuracy of about {accuracy:.0%}, by {method}.")
        expected = message.format(accuracy=self.expected_accuracy, low=low, high=high, method=self._method())
        lines = [*self._rare_class_lines(), sentences(expected, baseline)]
        if str(self.estimated_by).endswith(WITHOUT_REVIEWED):
            lines.append(
                tr("That estimate leaves out the rows that review chose, because they are harder than typical rows.")
            )
        elif str(self.estimated_by).endswith(WITH_REVIEWED):
            lines.append(
                tr(
                    "The true accuracy is probably higher, because review chose the hardest rows. For an unbiased "
                    "estimate, label some rows at random."
                )
            )
        return [*lines, tr("That assumes that new rows come from the same source as these.")]

    def _rare_class_lines(self) -> list[str]:
        if not (rare := self.rare_class):
            return []
        low, high = rare.recall_interval
        found = tr(
            "Expect to find about {recall:.0%} ({low:.0%} to {high:.0%}) of {label}, which is {share} of the rows."
        )
        lines = [found.format(recall=rare.recall, low=low, high=high, label=rare.label, share=percent(rare.share))]
        if rare.precision is not None:
            precise = tr("About {precision:.0%} of the rows predicted as {label} will be right.")
            lines.append(precise.format(precision=rare.precision, label=rare.label))
        ranked = tr(
            "The 10% of rows with the highest probability of {label} will include about {recall:.0%} of all {label} "
            "rows."
        )
        return [*lines, ranked.format(label=rare.label, recall=rare.recall_in_top_tenth)]

    def _method(self) -> str:
        """The name of the validation method, translated. A model stores it in English."""
        stored = str(self.estimated_by).removesuffix(WITH_REVIEWED).removesuffix(WITHOUT_REVIEWED)
        for method in _METHODS:
            if found := re.fullmatch(method.format(column="(.*)"), stored, re.DOTALL):
                return tr(method, column="".join(found.groups()))
        return tr(stored)


def why_left_out(reason: str) -> str:
    return tr(_REASONS[reason]) if reason in _REASONS else tr("left out: {reason}", reason=reason)


def _column_cells(column: Column, blank: float) -> tuple[str, str, str]:
    if column.left_out:
        return tr(column.kind), "", why_left_out(column.left_out)
    # The weight leaves the slope out, so a column that acts mostly through its slope would seem to be unused.
    slope = [tr("slope {slope:.2f}", slope=column.slope)] * (column.slope >= max(MIN_SLOPE, 5 * column.weight))
    blanks = [tr("blanks {weight:.2f}", weight=blank)] * (blank >= NEGLIGIBLE)
    return tr(column.kind), f"{column.weight:.2f}", listed(slope + blanks)


def kind_of_pair(name: str) -> str:
    """What to call an entry of `Summary.pairs`, which also holds the sums, differences and ratios of numbers."""
    return tr("pair") if " × " in name else tr("combination")
