"""The state of a forward selection: the features chosen so far, and their fit on the validation rows."""

import numpy as np

from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import Counts
from pusu.classifier.spec import ModelSpec
from pusu.kinds.kind import Feature, FeatureSpec, WeightPrior
from pusu.stats.arrays import Floats
from pusu.training.ordinal_fitter import fitter_for
from pusu.training.sample import TrainingSample
from pusu.training.terms import Terms
from pusu.training.validation import ValidationSet
from pusu.training.weight_fitter import gain

ROOM_FOR_TERMS = 40
PRIOR = WeightPrior("zero", 5.0)  # That of every feature which is chosen here.


class Search:
    def __init__(self, model_spec: ModelSpec, sample: TrainingSample, counts: Counts) -> None:
        """`counts` are the sample's own."""
        self.sample, self.model = sample, Classifier(model_spec, counts)
        self.validation = ValidationSet.of(sample, model_spec, counts, ROOM_FOR_TERMS)
        self.loss = self.validation.loss
        classifiers = self.validation.classifiers(model_spec, counts) if sample.splitter else [self.model]
        self._fitter = fitter_for(Terms.of(classifiers, self.validation), self.loss, self.model.ordinal)
        gains = [own.max() for own in self.model.by_feature(self._fitter.gains)]
        self._gains = dict(zip(self.model.features, gains, strict=True))
        self.chosen: list[FeatureSpec] = []
        self._update()

    def strongest(self, features: list[Feature], limit: int) -> list[Feature]:
        """Those of the model's features that say most by themselves, in their own order."""
        kept = set(sorted(features, key=lambda feature: -self._gains[feature])[:limit])
        return [feature for feature in features if feature in kept]

    def gains_alone(self, features: list[Feature]) -> Floats:
        """About how many nats each would gain over the prior by itself."""
        return np.array([self._gains[feature] for feature in features])

    def held_out_terms(self, specs: list[FeatureSpec]) -> Floats:
        """Features × classes × validation rows, for features that have one term each."""
        model_spec = self.model.spec.with_features(specs)
        classifiers = self.validation.classifiers(model_spec, self.sample.count(model_spec))
        return Terms.of(classifiers, self.validation).values

    def gain(self, term: Floats) -> float:
        term = self.model.ordinal.smoothed_terms(term) if self.model.ordinal else term
        return gain(term, self.posterior, self.gradient, self.loss.weights, PRIOR.l2)

    def add(self, specs: list[FeatureSpec], terms: Floats) -> None:
        self.chosen += specs
        self._fitter.add(terms, PRIOR)
        self._update()

    def _update(self) -> None:
        self.scores = self._fitter.fit.scores
        self.log_loss, self.posterior = self.loss.value_and_posterior(self.scores)
        self.gradient = self.loss.gradient(self.posterior)

    def derivatives(self) -> Floats:
        """Rows × 2 × classes: the gradient and the diagonal of the Hessian, as gradient boosting uses them."""
        hessian = self.posterior * (1 - self.posterior) * self.loss.weights.astype(np.float32)
        return np.ascontiguousarray(np.stack([self.gradient, hessian]).transpose(2, 0, 1), np.float32)
