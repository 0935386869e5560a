"""What a model concluded about one row, in words and as a table of the classes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from pusu.base.errors import listed, option
from pusu.base.formatting import percent, shortened
from pusu.base.quantities import fraction
from pusu.base.translation import sentences, tr
from pusu.classifier.decisions import normalised
from pusu.classifier.reasons import runner_up
from pusu.classifier.scoring import ScoredBatch
from pusu.display.blocks import Block, Bullets, Table
from pusu.explain.derivation import Exact, written
from pusu.explain.reasons import class_in_sentence
from pusu.explain.remarks import Remarks
from pusu.stats.arrays import Floats

MAX_CLASSES = 5
MAX_REMARKS = 5


@dataclass(frozen=True, eq=False)
class Verdict:
    scored: ScoredBatch
    scores: Floats
    posterior: Floats
    log_joint: Floats
    exact: Exact | None

    @classmethod
    def of(cls, scored: ScoredBatch, exact: Exact | None) -> "Verdict":
        scores = scored.scores()
        return cls(scored, scores[0], normalised(scores)[0][0], scored.log_joint()[0], exact)

    @property
    def textbook(self) -> bool:
        return self.scored.classifier.weights is None

    @property
    def possible(self) -> bool:
        return bool(self.posterior.any())

    @cached_property
    def names(self) -> list[str]:
        return [shortened(str(label)) for label in self.scored.classifier.classes.labels]

    @cached_property
    def log_evidence(self) -> float:
        return float(np.logaddexp.reduce(self.log_joint))

    @cached_property
    def expected_cost(self) -> Floats | None:
        decision = self.scored.decision
        return decision.expected_cost(self.posterior[None])[0] if decision.cost and self.possible else None

    @cached_property
    def chosen(self) -> int | None:
        chosen = int(self.scored.decision.decide(self.posterior[None])[0])
        return chosen if chosen >= 0 and self.possible else None

    @cached_property
    def sides(self) -> tuple[int, int]:
        """The class that was chosen, or would have been but for the minimum probability, and its nearest rival."""
        best = replace(self.scored.decision, min_probability=0).decide(self.posterior[None])
        return int(best[0]), int(runner_up(self.scores[None], best)[0])

    @property
    def side_names(self) -> tuple[str, str]:
        return self.names[self.sides[0]], self.names[self.sides[1]]

    @cached_property
    def ranked(self) -> list[int]:
        return list(dict.fromkeys([*self.sides, *np.argsort(-self.scores, kind="stable").tolist()]))

    @property
    def worked(self) -> list[int]:
        """The classes whose joint is worked out in full."""
        return self.ranked if len(self.ranked) <= MAX_CLASSES else self.ranked[:2]

    def fractions(self) -> dict[str, Any] | None:
        if self.exact is None:
            return None
        labels, (joint, evidence, posterior) = self.scored.classifier.classes.labels, self.exact
        return {
            "joint": dict(zip(labels, map(str, joint), strict=True)),
            "evidence": str(evidence),
            "posterior": dict(zip(labels, map(str, posterior), strict=True)),
        }

    def headline(self) -> str:
        if not self.possible:
            return tr(
                "Every class is impossible: each has a factor of 0, so there is no posterior. Train with {smoothing} "
                "above 0, and give every class a prior above 0.",
                smoothing=option("smoothing"),
            )
        (best, rival), decision = self.sides, self.scored.decision
        values = {"claim": f"{shortened(self.scored.spec.label)} = {self.names[best]}"}
        values["chance"] = self._probability(best, beside=decision.min_probability if self.chosen is None else None)
        if self.chosen is None:
            values["least"] = percent(decision.min_probability, 2, trim=True)
            return tr("No prediction: {claim} has probability {chance}, under the {least} asked for.", **values)
        if decision.positive is not None and decision.threshold is not None:
            values["threshold"] = f"{decision.threshold * 100:.10g}%"
            values["chance"] = self._probability(decision.positive, beside=decision.threshold)
            if best == decision.positive:
                return tr("{claim}: its probability, {chance}, reaches the threshold of {threshold}.", **values)
            return tr(
                "{claim}: the probability of {positive}, {chance}, is under the threshold of {threshold}.",
                positive=class_in_sentence(self.scored.classifier, decision.positive),
                **values,
            )
        if decision.cost:
            return tr("{claim}, which has the least expected cost. Its probability is {chance}.", **values)
        tie = best != rival and np.isclose(self.posterior[best], self.posterior[rival], rtol=1e-12, atol=0)
        return sentences(
            tr("{claim}, with probability {chance}.", **values),
            tr("It ties with {rival}, and comes first.", rival=self.names[rival]) if tie else "",
        )

    def table(self) -> Table:
        ranked, exact = self.ranked, self.exact
        shown = len(ranked) if len(ranked) <= MAX_CLASSES + 1 else MAX_CLASSES
        groups = [[k] for k in ranked[:shown]] + [ranked[shown:]] * (shown < len(ranked))
        names = [self.names[group[0]] if len(group) == 1 else _more(len(group)) for group in groups]
        joints = [
            written(
                exact and exact.joint[group[0]] if len(group) == 1 else None, np.logaddexp.reduce(self.log_joint[group])
            )
            for group in groups
        ]
        columns = [
            [tr("class"), *names, tr("evidence")],
            [tr("joint"), *joints, written(exact and exact.evidence, self.log_evidence)],
        ]
        if self.possible:
            if not self.textbook:
                columns.append(
                    [tr("joint ÷ evidence"), *(self._percent(self.log_joint, group) for group in groups), ""]
                )
            fractions = [fraction(exact.posterior[group[0]]) for group in groups] if exact else []
            percents = [self._percent(self.scores, group) for group in groups]
            if fractions and shown == len(ranked) and not any("≈" in each for each in fractions):
                columns += [[tr("posterior"), *fractions, ""], ["", *percents, ""]]
            else:
                columns.append([tr("posterior"), *percents, ""])
        if self.expected_cost is not None:
            costs = [f"{self.expected_cost[group[0]]:.4g}" if len(group) == 1 else "" for group in groups]
            columns.append([tr("expected cost"), *costs, ""])
        header, *rows = zip(*columns, strict=True)
        return Table(header, rows)

    def formula(self) -> str:
        if self.textbook:
            return tr("evidence = sum of the joints, posterior = joint ÷ evidence")
        return tr(
            "The joint probability assumes that the columns and words are independent. The posterior corrects for "
            "that with weights."
        )

    def _probability(self, k: int, beside: float | None = None) -> str:
        """Formats a class's probability, with enough decimals to tell it from the limit `beside`."""
        decimals = 2 if self.textbook else 1
        while beside and decimals < 10 and 1e-11 < abs(self.posterior[k] - beside) < 10.0 ** -(decimals + 2):
            decimals += 1
        return self._percent(self.scores, k, decimals)

    def _percent(self, scores: Floats, classes: int | list[int], decimals: int = 2) -> str:
        """Formats the probability of some classes. It is 0% or 100% only if that is exact, and not from rounding."""
        chosen = np.atleast_1d(scores[classes])
        total = np.logaddexp.reduce(scores)
        share = float(normalised(scores[None])[0][0, classes].sum()) if np.isfinite(total) else 0.0
        inside, possible = np.isfinite(chosen).sum(), np.isfinite(scores).sum()
        return percent(min(max(share, 1e-9), 1 - 1e-9) if 0 < inside < possible else round(share), decimals, trim=True)


def _more(count: int) -> str:
    return tr("({count:,} more)", count=count)


def remark_blocks(remarks: Remarks, texts: list[str]) -> Iterator[Block]:
    if missing := [name for name in remarks.missing if name not in remarks.counted_blanks]:
        yield tr("Missing, so no evidence: {columns}", columns=listed(map(shortened, missing)))
    if values := [f"{shortened(name)} = {shortened(v[0])}" for name, v in remarks.unseen.items() if name not in texts]:
        yield tr("Never seen, so no evidence: {values}", values=listed(values))
    for name in [name for name in texts if name in remarks.unseen][:MAX_REMARKS]:
        words = listed(map(shortened, remarks.unseen[name]))
        yield tr("Never seen in {column}: {words}", column=name, words=words)
    if remarks.unusual:
        more = len(remarks.unusual) - MAX_REMARKS
        signs = remarks.unusual[:MAX_REMARKS] + [_more(more)] * (more > 0)
        yield Bullets(
            tr("This row is unlike the training data, so the prediction may be unreliable:"), signs, "caution"
        )
