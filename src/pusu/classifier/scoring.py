"""Reads rows and scores them, a batch at a time, on every core."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.parallel import parallel_imap
from pusu.base.translation import tr
from pusu.classifier.classes import row_weights
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, posterior_of
from pusu.classifier.spec import ModelSpec
from pusu.data.batch import Batch
from pusu.data.source import Source
from pusu.kinds.text.text import TokenisedBatch
from pusu.stats.arrays import Floats, Ints
from pusu.stats.targets import Targets

Result = TypeVar("Result")


@dataclass(frozen=True, eq=False)
class ScoredBatch:
    """A batch of rows with a model's scores for them. Each part is worked out when it is first asked for."""

    classifier: Classifier
    spec: ModelSpec  # The model's spec, without its row weights if the data has none.
    batch: Batch
    decision: DecisionRule
    index: int = 0  # The batch's place among those of its source.

    @cached
    def targets(self) -> Targets:
        """The rows' own labels, with −1 for one that the model lacks, and their weights."""
        codes, names, _ = self.batch.labels(self.spec.label)
        return Targets(self.classifier.classes.find(names)[codes], row_weights(self.spec, self.batch))

    @cached
    def loo(self) -> Targets | None:
        if not self.decision.leave_one_out:
            return None
        classes, weights = self.targets.classes, self.targets.weights
        for row in np.flatnonzero((classes < 0) & (weights > 0))[:1]:
            message = tr(
                '{place}: the model has no class "{label}", so this is not its training data. Leave out {option}, '
                "which is only for training data."
            )
            place, label = self.batch.place(int(row)), self.batch.cell(self.spec.label, row)
            raise PusuError(message.format(place=place, label=label, option=option("leave_one_out")))
        return Targets(classes.clip(min=0), weights.clip(max=1) if self.spec.weight_scale == 1 else weights)

    @cached
    def _scores(self) -> Floats:
        return self.classifier.scores(self.batch, self.loo, self.decision.prior)

    def scores(self) -> Floats:
        return self._scores

    def keeping_tokens(self) -> "ScoredBatch":
        """The same rows, scored now, with their texts' tokens kept. This batch gets the scores but no tokens."""
        tokenised = replace(self, batch=TokenisedBatch(self.batch))
        vars(self)["_scores"] = tokenised.scores()
        return tokenised

    def rows_without_evidence(self) -> Ints:
        """The rows whose scores are exactly the log prior. A model of one class has none."""
        scores, prior = self._scores, self.classifier.log_prior(self.loo, self.decision.prior)
        if scores.shape[1] == 1 or not (same := scores[:, 0] == prior[..., 0]).any():
            return np.empty(0, int)
        return np.flatnonzero(same & (scores == prior).all(axis=1))

    def log_joint(self) -> Floats:
        return self.classifier.log_joint(self.batch, self.loo, self.decision.prior)

    def posterior(self) -> Floats:
        return posterior_of(self.scores(), self.batch)

    def decided(self) -> tuple[Ints, Floats]:
        """Each row's class (−1 for none), and the posterior."""
        posterior = self.posterior()
        return self.decision.decide(posterior), posterior


def score_batches(
    classifier: Classifier,
    source: Source,
    decision: DecisionRule,
    work: Callable[[ScoredBatch], Result],
    *,
    labelled: bool = False,
    keep: Iterable[str] = (),
) -> Iterator[Result]:
    """Scores the source in parallel, and yields the result of `work` for each batch, in order."""
    model_spec = classifier.spec
    if model_spec.row_weight and not source.has(model_spec.row_weight):
        model_spec = replace(model_spec, row_weight=None)
    batches = model_spec.batches(source, tr("Scoring"), labelled=labelled or decision.leave_one_out, keep=keep)
    return parallel_imap(
        lambda each: work(ScoredBatch(classifier, model_spec, each[1], decision, each[0])),
        enumerate(classifier.chunks(batches)),
    )
