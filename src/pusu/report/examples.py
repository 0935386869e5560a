"""The report's examples: the most confident mistakes, explained. They are the only rows that a report quotes."""

import heapq
import re
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from pusu.base.formatting import shortened
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, posterior_of
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.display.blocks import Cards, Section, caution, remark
from pusu.explain.explain import explain

MAX_EXAMPLES = 100


class Mistake(NamedTuple):
    margin: float  # The log odds of the prediction. The probabilities of confident mistakes all round to 1.
    predicted: int
    scored: ScoredBatch


def examples_section(classifier: Classifier, source: Source, decision: DecisionRule, count: int) -> Section:
    by_batch = score_batches(classifier, source, decision, lambda scored: _mistakes(scored, count), labelled=True)
    mistakes = heapq.nlargest(count, chain.from_iterable(by_batch), key=lambda mistake: mistake.margin)
    if not mistakes:
        return Section(tr("Mistakes"), [tr("No mistakes.")], "mistakes")
    blocks = (
        caution(tr("This section quotes rows of the data. Check it before you share the page.")),
        remark(tr("The wrong predictions with the highest probability. Check their labels first.")),
        Cards([_card(mistake) for mistake in mistakes], "wide"),
    )
    return Section(tr("Mistakes"), blocks, "mistakes")


def _card(mistake: Mistake) -> Section:
    scored, labels = mistake.scored, mistake.scored.classifier.classes.labels
    title = tr(
        "Predicted {predicted}, but it is {true} ({place})",
        predicted=shortened(labels[mistake.predicted]),
        true=shortened(labels[scored.targets.classes[0]]),
        place=_place(scored.batch.place(0)),
    )
    explanation = explain(scored)
    return Section(title, [explanation._headline, *explanation._working])


def _mistakes(scored: ScoredBatch, count: int) -> list[Mistake]:
    """The most confident mistakes in a batch, except where the model lacks the true class."""
    scores, targets = scored.scores(), scored.targets
    posterior = posterior_of(scores, scored.batch)
    chosen = scored.decision.decide(posterior)
    rows = np.flatnonzero((chosen >= 0) & (targets.classes >= 0) & (chosen != targets.classes) & (targets.weights > 0))
    own, others = scores[rows, chosen[rows]].clip(min=-1e300), scores[rows]
    others[np.arange(len(rows)), chosen[rows]] = -np.inf
    margins = own - np.logaddexp.reduce(others, axis=1)
    most_confident = np.argsort(-margins, kind="stable")[:count]
    return [
        Mistake(margin, chosen[row], replace(scored, batch=scored.batch.take([row])))
        for margin, row in zip(margins[most_confident].tolist(), rows[most_confident].tolist(), strict=True)
    ]


def _place(place: str) -> str:
    """A row's place without the file's folders, since a report may be shared."""
    place = place.replace("\\", "/").rpartition("/")[2]
    if not (found := re.fullmatch(r"(?:(.*), )?(line|row) (\d+)", place)):
        return place
    file, unit, number = found.groups()
    where = tr("line {number}", number=number) if unit == "line" else tr("row {number}", number=number)
    return tr("{file}, {place}", file=file, place=where) if file else where
