"""The top of the report, for whoever decides whether to use the model: how well it does, why, and what to doubt."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from pusu.base.errors import listed, option
from pusu.base.formatting import format_count, percent, rounded_percent, shortened
from pusu.base.translation import sentences, tr, trn
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, class_of_interest
from pusu.classifier.summary import Summary
from pusu.display.blocks import Block, Bullets, Figure, Figures, Section, caution, present
from pusu.evaluation.drift import Drift
from pusu.evaluation.evaluation import Evaluation
from pusu.explain.reasons import class_in_sentence
from pusu.inspection.bins import is_fitted
from pusu.inspection.inspection import Inspection, TopValue
from pusu.inspection.profiles import Profile

MAX_COLUMNS = 4
MIN_ROWS = 30  # Figures from fewer rows get a caution.


@dataclass(frozen=True)
class Opening:
    classifier: Classifier
    decision: DecisionRule
    inspection: Inspection
    profiles: list[Profile]
    evaluation: Evaluation | None
    learned: bool  # Whether the evaluation is of the rows that the model learned.
    drift: Drift | None

    @property
    def positive(self) -> int | None:
        return class_of_interest(self.classifier, self.decision)

    def blocks(self) -> list[Block]:
        if self.evaluation:
            performance: list[Block] = [self._figures(self.evaluation), sentences(*self._measured(self.evaluation))]
        else:
            performance = [sentences(*Summary.of(self.classifier)._expectation())]
        strongest = list(islice(self._strongest_columns(), MAX_COLUMNS))
        return present(
            [
                sentences(*self._introduction()),
                *map(caution, self._cautions()),
                Section(tr("How well it does"), performance, "performance"),
                Section(tr("What matters most"), [Bullets("", strongest)], "strongest") if strongest else None,
            ]
        )

    def _name(self, k: int) -> str:
        return class_in_sentence(self.classifier, k)

    def _introduction(self) -> Iterator[str]:
        sizes, decision = self.classifier.counts.sizes, self.decision
        yield trn(
            "This model predicts {label} from {count:,} column, and has learned from {rows} rows.",
            "This model predicts {label} from {count:,} columns, and has learned from {rows} rows.",
            len(self.classifier.columns),
            label=shortened(self.inspection.label),
            rows=format_count(self.inspection.rows),
        )
        if (k := self.positive) is not None:
            yield tr("Of those, {share} were {label}.", share=percent(sizes[k] / sizes.sum()), label=self._name(k))
        if decision.positive is not None and decision.threshold is not None:
            message = tr("On this page, a row is predicted as {label} if that probability is {threshold} or more.")
            yield message.format(label=self._name(decision.positive), threshold=f"{decision.threshold * 100:.10g}%")
        if decision.exact_prior:
            yield tr("Decisions on this page use the prior that you gave.")
        if decision.cost:
            yield tr("Decisions on this page use the costs that you gave.")

    def _cautions(self) -> Iterator[str]:
        leave_one_out = option("leave_one_out", True)
        if self.learned and not self.decision.leave_one_out:
            yield tr(
                "These figures are too optimistic: they were measured on the rows that the model learned. "
                "Make the report with other rows, or with {option}.",
                option=leave_one_out,
            )
        if self.decision.leave_one_out and not self.learned:
            message = tr(
                "These rows are not quite those that the model learned, so with {option} the figures may be off."
            )
            yield message.format(option=leave_one_out)
        if self.evaluation:
            known = set(self.inspection.classes)
            if unknown := [shortened(label) for label in self.evaluation.classes if label not in known]:
                message = tr("The model has never seen these classes, so their rows count as mistakes: {classes}.")
                yield message.format(classes=listed(unknown, 5))
            if self.evaluation.rows < MIN_ROWS:
                yield tr("With so few rows to measure on, the figures may be far off.")
        if self.drift and (drifted := [shortened(n) for n in self.drift.drifted if self.drift.columns[n].has_weight]):
            message = tr("The new rows differ from the learned ones in {columns}, so predictions may be off.")
            yield message.format(columns=listed(drifted, 5))

    def _figures(self, evaluation: Evaluation) -> Figures:
        guessing = tr("{share} by always predicting the largest class", share=percent(evaluation.baseline))
        figures = [Figure(tr("Right overall"), percent(evaluation.accuracy), guessing)]
        if (k := self.positive) is not None and (score := evaluation.classes[self.inspection.classes[k]]).rows:
            label = self._name(k)
            figures[:0] = [
                Figure(tr("Found"), percent(score.recall), tr("of the rows that are {label}", label=label)),
                Figure(tr("Right when flagged"), percent(score.precision), tr("when it says {label}", label=label)),
            ]
        if evaluation.answered < 1:
            figures.append(Figure(tr("Answered"), percent(evaluation.answered), tr("accuracy counts only these rows")))
        return Figures(figures)

    def _measured(self, evaluation: Evaluation) -> Iterator[str]:
        if self.decision.leave_one_out:
            yield tr(
                "Measured on {rows} rows, each scored as if it were not learned.", rows=format_count(evaluation.rows)
            )
        else:
            yield tr("Measured on {rows} rows whose class is known.", rows=format_count(evaluation.rows))
        if (k := self.positive) is None:
            hardest, score = evaluation._hardest(1)[0]
            if (score.recall or 0) < 1:
                message = tr("The hardest class is {label}: the model finds {share} of its {rows} rows.")
                yield message.format(
                    label=shortened(hardest), share=percent(score.recall), rows=format_count(score.rows)
                )
            return
        label = self.inspection.classes[k]
        rows, found = evaluation.classes[label].rows, evaluation.confusion[label].get(label, 0)
        false_alarms = sum(row.get(label, 0) for true, row in evaluation.confusion.items() if true != label)
        yield tr(
            "Of the {rows} that are {label}, the model finds {found} and misses {missed}. It wrongly flags "
            "{false_alarms} of the other {others}.",
            rows=format_count(rows),
            label=self._name(k),
            found=format_count(found),
            missed=format_count(rows - found),
            false_alarms=format_count(false_alarms),
            others=format_count(evaluation.rows - rows),
        )
        if self.decision.threshold is None and not self.decision.cost and found < rows / 2:
            yield tr("A lower threshold would find more of them, with more false alarms: see Thresholds.")

    def _strongest_columns(self) -> Iterator[str]:
        """For each of the most influential columns, its value or words that most favour a class."""
        inspection = self.inspection
        classes = list(enumerate(inspection.classes))
        for column in (name for name, each in inspection.columns.items() if each.has_weight and not each.left_out):
            values = [
                (k, value)
                for k, label in classes
                for value in inspection.values[label]
                if self.positive in (None, k) and value.column == column and value.value != tr("(filled)")
            ]
            words = [
                tr("{words} for {label}", words=listed(own[:3]), label=self._name(k))
                for k, label in classes
                if (own := [f"“{shortened(each.word)}”" for each in inspection.words[label] if each.column == column])
            ]
            if values:
                yield self._value_sentence(*max(values, key=lambda each: each[1].share - each[1].share_elsewhere))
            elif words:
                yield tr("{column}: {words}.", column=shortened(column), words=tr("; ").join(words[:3]))

    def _value_sentence(self, k: int, value: TopValue) -> str:
        size, total = self.inspection.class_rows[k], self.inspection.rows
        rows = value.share * size + value.share_elsewhere * (total - size)
        if value.value == tr("(blank)"):
            message = tr("Where {column} is blank, {share} of the {rows} rows were {label}, against {overall} of all.")
        elif any(each.name == value.column and is_fitted(each) for each in self.profiles):
            message = tr(
                "Where {column} is {value}, the model expects {share} to be {label}, against {overall} of all."
            )
        else:
            message = tr(
                "Where {column} is {value}, {share} of the {rows} rows were {label}, against {overall} of all."
            )
        return message.format(
            column=shortened(value.column),
            value=shortened(value.value),
            share=rounded_percent(round(value.share * size / rows, 12)),
            rows=format_count(rows),
            label=self._name(k),
            overall=rounded_percent(size / total),
        )
