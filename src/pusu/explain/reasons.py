"""A default model's reasons for one answer, as sentences with the counts behind them."""

import math
import re
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pusu.base.formatting import format_count, format_odds_factor, rounded_percent, shortened
from pusu.base.translation import sentences, tr, trn
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import class_of_interest
from pusu.classifier.reasons import SimilarRows, similar_rows
from pusu.classifier.scoring import ScoredBatch
from pusu.display.blocks import BLUE, ORANGE, Bar, Block, Keyed, Table, remark
from pusu.explain.parts import Part, log_odds_between
from pusu.kinds.descriptions import Phrases, without_row
from pusu.kinds.kind import Feature
from pusu.stats.arrays import ratio

MAX_REASONS = 10
MIN_LOG_ODDS = 0.05  # A weaker reason would be shown as ×1.0.
MAX_LOG_ODDS = 50.0
LONGEST_RULE = 200  # Characters.
_NEEDS_ITS_COLUMN = re.compile(r"(?i)[\W\d]+|.|true|false|yes|no")  # "41% were 1" would say nothing.


def class_in_sentence(classifier: Classifier, k: int) -> str:
    name = shortened(classifier.classes.labels[k])
    return f"{shortened(classifier.spec.label)}={name}" if _NEEDS_ITS_COLUMN.fullmatch(name) else name


def _rounded(value: str | None) -> str | None:
    """Rounds a computed number, which may have 17 digits, to six. Other values are unchanged."""
    return f"{float(value):.6g}" if value and re.fullmatch(r"-?\d{1,5}\.\d{9,}", value) else value


@dataclass(frozen=True)
class Reasons:
    """The reasons for one class against the runner-up. Each multiplies the odds of one of the two."""

    scored: ScoredBatch
    parts: list[Part]  # As `merged` gives them.
    sides: tuple[int, int]  # The chosen class and the runner-up.

    def blocks(self) -> list[Block]:
        signed = list(
            zip(
                log_odds_between(np.array([p.scores for p in self.parts]), self.sides).tolist(), self.parts, strict=True
            )
        )
        evidence = sorted((each for each in signed if each[1].feature), key=lambda each: -abs(each[0]))
        strong = [each for each in evidence if abs(each[0]) >= MIN_LOG_ODDS and each[1].kind != "rest"][:MAX_REASONS]
        shown = {id(part) for _, part in strong}
        lines = [(log_odds, self._sentence(part, log_odds)) for log_odds, part in strong]
        for sign in 1, -1:
            if weak := [log_odds for log_odds, part in evidence if log_odds * sign > 1e-6 and id(part) not in shown]:
                lines.append(
                    (sum(weak), trn("{count:,} weaker reason.", "{count:,} weaker reasons together.", len(weak)))
                )
        lines += [
            (log_odds, self._prior_or_intercept_sentence(part, log_odds))
            for log_odds, part in signed
            if not part.feature
        ]
        lines = [(min(max(x, -MAX_LOG_ODDS), MAX_LOG_ODDS), text) for x, text in lines if abs(x) >= MIN_LOG_ODDS]
        if not lines:
            return [tr("Nothing in this row favours one class over another.")]
        longest, rows = max(1.0, *(abs(log_odds) for log_odds, _ in lines)), []
        for k, sign, colour in zip(self.sides, (1, -1), (BLUE, ORANGE), strict=True):
            side = Keyed(tr("For {label}", label=self._name(k)), colour)
            rows += [
                (side, format_odds_factor(math.exp(abs(log_odds))), Bar.of(abs(log_odds) / longest, colour), sentence)
                for log_odds, sentence in lines
                if log_odds * sign > 0
            ]
        how_to_read = tr("×2 means that a reason doubles the odds of its class against the other.")
        return [Table((), rows, "<><<", grouped=True), remark(how_to_read)]

    def _name(self, k: int) -> str:
        return class_in_sentence(self.scored.classifier, k)

    def _favoured(self, log_odds: float) -> tuple[int, int]:
        """The class that some evidence is for, and the one that it is against."""
        return self.sides if log_odds > 0 else (self.sides[1], self.sides[0])

    def _prior_or_intercept_sentence(self, part: Part, log_odds: float) -> str:
        if part.kind == "bias":
            return tr("The intercept, which is the same for every row.")
        if self.scored.decision.exact_prior:
            return tr("The prior that you gave.")
        label, other = map(self._name, self._favoured(log_odds))
        return tr("Among all rows, {label} is more common than {other}.", label=label, other=other)

    def _sentence(self, part: Part, log_odds: float) -> str:
        assert part.feature is not None
        if part.kind == "phrase":
            return self._phrase_sentence(part.feature, str(part.value), log_odds)
        column, value = shortened(part.feature.spec.column), shortened(_rounded(part.value), 60)
        if part.kind == "meaning":
            message = tr("The meaning of {column}, in {words}.") if part.value else tr("The meaning of {column}.")
            return message.format(column=column, words=value)
        if part.feature is self.scored.classifier.forest:
            return self._about_forest(part, log_odds)
        group = similar_rows(part.feature, self.scored.batch, self.scored.loo)
        if part.kind == "blank":
            is_blank = part.value == tr("yes")
            fact = (tr("{column} is blank") if is_blank else tr("{column} is filled in")).format(column=column)
        elif part.kind == "rule":
            fact = shortened(part.value, LONGEST_RULE)
        elif part.value is None:
            return tr("The values of {column}, taken together.", column=column)
        elif part.kind == "pair" and group and " × " in part.name:
            fact = shortened(group.name, LONGEST_RULE)
        else:
            name = shortened(part.name, LONGEST_RULE) if part.kind == "pair" else shortened(part.name)
            fact = tr("{column} is {value}", column=name, value=value)
            if group and group.name.casefold() != part.value.strip().casefold():
                return self._with_counts(fact, group, log_odds, cell=shortened(group.name, 60))
        return self._with_counts(fact, group, log_odds, together=part.kind in ("rule", "pair"))

    def _about_forest(self, part: Part, log_odds: float) -> str:
        if part.value is None or part.counts is None:
            return tr("The columns taken together, beyond what each says alone.")
        fact = tr("The columns taken together, as in {rule}", rule=shortened(part.value, LONGEST_RULE))
        counts, totals = (
            without_row(each, self.scored.loo) for each in (part.counts, self.scored.classifier.counts.sizes)
        )
        return self._with_counts(fact, SimilarRows(part.value, counts, totals), log_odds, together=True)

    def _with_counts(
        self, fact: str, group: SimilarRows | None, log_odds: float, cell: str = "", together: bool = False
    ) -> str:
        """A fact with the training counts behind it.

        The counts are left out if they point the other way from the term, which allows for the other columns.
        """
        if group is None or not group.counts.sum() > 0:
            return tr("{fact}.", fact=fact)
        favoured, other = self._favoured(log_odds)
        quoted = class_of_interest(self.scored.classifier, self.scored.decision)
        k = quoted if quoted is not None and quoted in self.sides else favoured
        shares, rows = ratio(group.counts, group.totals), float(group.counts.sum())
        rate, overall = group.counts[k] / rows, group.totals[k] / group.totals.sum()
        share, of_all = rounded_percent(rate), rounded_percent(overall)
        two_classes = len(group.counts) == 2  # Then one class's share implies the other's, and is quoted alone.
        share_agrees = (rate > overall) == (k == favoured) and share != of_all
        if not shares[favoured] > shares[other] or (two_classes and not share_agrees):
            if together:
                return tr("{fact}: together they say more than they do one by one.", fact=fact)
            return tr("{fact}, once the other columns are allowed for.", fact=fact)
        values = {
            "fact": fact,
            "cell": cell,
            "rows": format_count(rows),
            "share": share,
            "overall": of_all,
            "label": self._name(k),
        }
        sentence = self._share_sentence(group.expected, rows, values)
        if two_classes:
            return sentence
        rival = other if k == favoured else favoured
        share, of_all = (rounded_percent(each[rival] / each.sum()) for each in (group.counts, group.totals))
        message = tr("For {label}, that is {share} against {overall}.")
        return sentences(sentence, message.format(label=self._name(rival), share=share, overall=of_all))

    @staticmethod
    def _share_sentence(expected: bool, rows: float, values: dict[str, str]) -> str:
        if expected:
            return tr(
                "{fact}: of similar rows ({cell}), the fitted curves expect {share} to be {label}, against {overall} "
                "of all.",
                **values,
            )
        if values["cell"]:
            return trn(
                "{fact}: {share} of the {rows} similar row ({cell}) was {label}, against {overall} of all.",
                "{fact}: {share} of the {rows} similar rows ({cell}) were {label}, against {overall} of all.",
                rows,
                **values,
            )
        return trn(
            "{fact}: {share} of the {rows} such row was {label}, against {overall} of all.",
            "{fact}: {share} of the {rows} such rows were {label}, against {overall} of all.",
            rows,
            **values,
        )

    def _phrase_sentence(self, text: Feature, phrase: str, log_odds: float) -> str:
        """A sentence on a word or phrase. For a single word, it says how much more common it is in one class."""
        favoured, other = sides = self._favoured(log_odds)
        values = {"column": shortened(text.name), "phrase": shortened(phrase)}
        words = self._words[text]
        for index in (words.names == phrase).arg_true().head(1):
            times = math.exp(float(log_odds_between(words.table[[index]], sides)[0] / words.times[index]))
            if times >= 1.05:
                message = tr('{column} has "{phrase}", which is {times} times as common in {label} as in {other}.')
                written = f"{times:.1f}" if times < 9.95 else f"{times:,.0f}"
                return message.format(times=written, label=self._name(favoured), other=self._name(other), **values)
        return tr('{column} has "{phrase}".', **values)

    @cached_property
    def _words(self) -> dict[Feature, Phrases]:
        """The plain likelihood of each word of each text."""
        texts = (each for each in self.scored.classifier.columns if each.is_text)
        return {text: text.phrases(self.scored.batch, self.scored.loo, textbook=True) for text in texts}
