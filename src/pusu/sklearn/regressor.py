"""pusu as a scikit-learn regressor."""

from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from pusu.api.files import model_of
from pusu.api.model import load_classifier
from pusu.api.training import train_classifier
from pusu.base.errors import needs_extra
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.regressor import Regressor
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import open_source
from pusu.kinds.kind import Mode
from pusu.sklearn.base import READING, BaseNaiveBayes, note_identifiers, unused_name, with_row_weight
from pusu.sklearn.inputs import constraints_of, validate_weights
from pusu.stats.arrays import Floats
from pusu.training.passes import passes_over

with needs_extra("sklearn", "pusu.sklearn"):
    from sklearn.base import RegressorMixin
    from sklearn.utils import assert_all_finite, check_consistent_length, column_or_1d
    from sklearn.utils.validation import check_is_fitted


class NaiveBayesRegressor(RegressorMixin, BaseNaiveBayes):  # type: ignore[misc]
    """Cuts y into ranges, classifies as `NaiveBayes` does, and predicts the posterior mean.

    It takes frames with strings and gaps, arrays, lists of texts, and sparse counts.

    Parameters
    ----------
    kinds : str or dict, default=None
        One kind for every column, or a dict from a column's name or position to its kind, as for `NaiveBayes`.
    bins : dict, default=None
        From a column's name or position to the edges of its ranges or, for a category, to its values in order.
    no_interactions : bool, default=False
        Add no terms for columns that act together.

    Attributes
    ----------
    model_ : pusu.Model
        The fitted model, to explain, save or merge. An array's columns are x0, x1 and so on.
    n_features_in_ : int
        The number of columns seen in `fit`. A list of texts is one.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame whose names are all strings.

    Examples
    --------
    >>> from pusu.sklearn import NaiveBayesRegressor
    >>> X, y = [["van"], ["bike"]] * 50, [30, 10] * 50
    >>> NaiveBayesRegressor().fit(X, y).predict([["van"], ["bike"]]).round().tolist()
    [30.0, 10.0]
    """

    def __init__(
        self,
        *,
        kinds: str | Mapping[Any, str] | None = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        no_interactions: bool = False,
    ) -> None:
        self.kinds = kinds
        self.bins = bins
        self.no_interactions = no_interactions

    def partial_fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Adds rows to the counts. The first call also settles the ranges of y, and the columns' kinds and weights."""
        first = not hasattr(self, "model_")
        assert_all_finite(labels := column_or_1d(y, dtype=np.float64, warn=True), input_name="y")
        frame = self._to_frame(X, reset=first)
        check_consistent_length(frame, labels)
        label = unused_name(getattr(y, "name", None), frame.columns) if first else self.model_.summary.label
        weight = None if sample_weight is None else unused_name("sample_weight", [*frame.columns, label])
        rows = frame.with_columns(pl.Series(label, labels))
        if weight:
            rows = rows.with_columns(pl.Series(weight, validate_weights(sample_weight, frame.height)))
        if first:
            kinds, mode = (
                self._explicit_kinds(X, frame) | {label: "number"},
                Mode(no_interactions=bool(self.no_interactions)),
            )
            constraints = constraints_of(None, self.bins, frame.columns, (), textbook=False)
            classifier = train_classifier(
                passes_over(rows, READING), label, kinds, mode, weight, constraints=constraints, advise=False
            )
            note_identifiers(classifier.spec)
        self.model_ = with_row_weight(model_of(classifier) if first else self._learn_more_rows(rows, weight), None)
        return self

    def predict(self, X: Any) -> Floats:
        """Each row's posterior mean."""
        check_is_fitted(self)
        source, classifier = open_source(self._to_frame(X, reset=False), **READING), load_classifier(self.model_)
        posteriors = score_batches(classifier, source, DecisionRule(), ScoredBatch.posterior)
        return np.concatenate([*map(Regressor(classifier).predict, posteriors)])
