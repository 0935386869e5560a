"""A model's fit on the validation rows, to which forward selection adds features."""

from typing import NamedTuple

import numpy as np

from pusu.base.cached import cached
from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import Counts
from pusu.classifier.spec import ModelSpec
from pusu.kinds.forest import Votes
from pusu.kinds.kind import Feature, FeatureSpec, WeightPrior
from pusu.stats.arrays import Floats
from pusu.training.ordinal_fitter import fitter_for
from pusu.training.sample import TrainingSample
from pusu.training.terms import Terms
from pusu.training.validation import ValidationSet
from pusu.training.weight_fitter import gain

ROOM_FOR_TERMS = 47  # As many pairs and combinations as can be added, and one more term for a numeric label.
PRIOR = WeightPrior("zero", 5.0)  # The penalty on the weight of every feature that is added here.


class HeldOutForest(NamedTuple):
    spec: FeatureSpec
    votes: Votes  # For the validation rows.


class Search:
    def __init__(self, model_spec: ModelSpec, sample: TrainingSample, counts: Counts, room: int = 0) -> None:
        """`room` is how many more terms must fit in memory, beside those of `model_spec`."""
        self.sample = sample
        self.validation = ValidationSet.of(sample, model_spec, counts, room)
        self.loss, self.by_fold = self.validation.loss, self.validation.classifiers(model_spec, counts)
        self.model = self.by_fold[0] if self.validation.folds[0].counted is None else Classifier(model_spec, counts)
        terms = Terms.of(self.by_fold, self.validation, room)
        self.specs, self.accuracies = list(terms.specs), terms.accuracies  # The specs of all features but a forest.
        self.fitter = fitter_for(terms, self.loss, self.by_fold[0].ordinal)
        self.added: list[FeatureSpec] = []
        self.forest: HeldOutForest | None = None
        self._update()

    @cached
    def _gains(self) -> dict[Feature, float]:
        return dict(
            zip(self.model.features, (own.max() for own in self.model.by_feature(self.fitter.gains)), strict=True)
        )

    def strongest(self, features: list[Feature], limit: int) -> list[Feature]:
        """Those of the features that say most by themselves, in their own order."""
        kept = set(sorted(features, key=lambda feature: -self._gains[feature])[:limit])
        return [feature for feature in features if feature in kept]

    def gains_alone(self, features: list[Feature]) -> Floats:
        """About how many nats each would gain over the prior by itself."""
        return np.array([self._gains[feature] for feature in features])

    def counted_by_fold(self, specs: list[FeatureSpec]) -> list[Classifier]:
        """For each fold of the validation rows, a model of these features alone, with the sample's counts."""
        model_spec = self.model.spec.with_features(specs)
        return self.validation.classifiers(model_spec, self.sample.count(model_spec))

    def held_out_terms(self, specs: list[FeatureSpec]) -> Floats:
        """Features × classes × validation rows, for features that have one term each."""
        return Terms.of(self.counted_by_fold(specs), self.validation).values

    def gain(self, term: Floats) -> float:
        term = self.model.ordinal.smoothed_terms(term) if self.model.ordinal else term
        return gain(term, self.posterior, self.gradient, self.loss.weights, PRIOR.l2)

    def add(self, specs: list[FeatureSpec], terms: Floats) -> None:
        self.specs, self.added = [*self.specs, *specs], [*self.added, *specs]
        self.fitter.add(terms, PRIOR)
        self._update()

    def _update(self) -> None:
        self.scores = self.fitter.fit.scores
        self.log_loss, self.posterior = self.loss.value_and_posterior(self.scores)
        self.gradient = self.loss.gradient(self.posterior)

    def derivatives(self) -> Floats:
        """Rows × 2 × classes: the gradient and the diagonal of the Hessian, as gradient boosting uses them."""
        hessian = self.posterior * (1 - self.posterior) * self.loss.weights.astype(np.float32)
        return np.ascontiguousarray(np.stack([self.gradient, hessian]).transpose(2, 0, 1), np.float32)
