"""pusu as a scikit-learn classifier and regressor. docs/scikit-learn.md is their manual."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from pusu.api.model import Model, load_classifier
from pusu.api.training import mode_of, train_classifier
from pusu.base.errors import PusuError, listed, needs_extra
from pusu.base.translation import tr
from pusu.classifier.decisions import DecisionRule, normalised, posterior_of
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.inference.first_pass import FirstPass
from pusu.data.inference.scan import Request
from pusu.data.parse.numbers import canonical
from pusu.data.source import open_source
from pusu.sklearn.base import READING, BaseNaiveBayes, note_identifiers, unused_name, with_row_weight
from pusu.sklearn.inputs import (
    as_bags,
    constraints_of,
    validate_labels,
    validate_weights,
)
from pusu.sklearn.regressor import NaiveBayesRegressor
from pusu.stats.arrays import Floats
from pusu.training.constraints import Constraints, warn_of_contradictions
from pusu.training.passes import LocalPasses, passes_over

with needs_extra("sklearn", "pusu.sklearn"):
    from sklearn.base import ClassifierMixin
    from sklearn.utils import check_consistent_length
    from sklearn.utils.validation import check_is_fitted

__all__ = ["NaiveBayes", "NaiveBayesRegressor"]


class NaiveBayes(ClassifierMixin, BaseNaiveBayes):  # type: ignore[misc]
    """Naive Bayes for frames with strings and missing values, arrays, lists of texts, and sparse counts.

    Parameters
    ----------
    kinds : str or dict, default=None
        One kind for every column, or a dict from a column's name or position to its kind: "category", "number",
        "gaussian", "poisson", "date", "text", "multinomial", "bernoulli" or "ignore". Under "text", "multinomial" or
        "bernoulli", a table of numbers is taken as counts of words, as a sparse matrix always is. Under "vector",
        it is one vector, whose dimensions may be correlated.
    textbook : bool, default=False
        The plain algorithm, with the numbers of `GaussianNB` on an array and of `MultinomialNB` on sparse counts.
    smoothing : float, default=None
        Added to every count, as `alpha` is. Only with `textbook`, where None means 1.
    variance : {"population", "sample"}, default=None
        Divide by n or by n − 1. Only with `textbook`, where None means n.
    prior : "balanced", dict or array-like of shape (n_classes,), default=None
        In place of the classes' shares of the rows.
    smooth_prior : bool, default=False
        Add the smoothing to each class's count too. Only with `textbook`.
    monotonic_cst : array-like of int of shape (n_features,) or dict, default=None
        For each column, 1 if the probability of the second class may only rise as the column rises, -1 if it may only
        fall, and 0 for no constraint. A dict is by name or position. Only for two classes.
    bins : dict, default=None
        From a column's name or position to the edges of its ranges or, for a category, to its values in order.
    no_interactions : bool, default=False
        Add no terms for columns that act together.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    model_ : pusu.Model
        The fitted model, to explain, save or merge. An array's columns are x0, x1 and so on.
    n_features_in_ : int
        The number of columns seen in `fit`. A list of texts is one.
    feature_names_in_ : ndarray of shape (n_features_in_,)
        Their names, if `X` was a frame whose names are all strings.

    Examples
    --------
    >>> from pusu.sklearn import NaiveBayes
    >>> NaiveBayes().fit(["cheap pills", "team lunch"], ["spam", "ham"]).predict(["lunch?"]).tolist()
    ['ham']
    """

    # The attributes _spellings, _places, _prior, _names and _counts_words are in users' pickles: never rename them.
    # The pickles of 0.1.0 lack these:
    smooth_prior, monotonic_cst, bins, no_interactions = False, None, None, False

    def __init__(
        self,
        *,
        kinds: str | Mapping[Any, str] | None = None,
        textbook: bool = False,
        smoothing: float | None = None,
        variance: Literal["population", "sample"] | None = None,
        prior: Literal["balanced"] | Mapping[Any, float] | Sequence[float] | None = None,
        smooth_prior: bool = False,
        monotonic_cst: Mapping[Any, int] | Sequence[int] | None = None,
        bins: Mapping[Any, Sequence[Any]] | None = None,
        no_interactions: bool = False,
    ) -> None:
        self.kinds = kinds
        self.textbook = textbook
        self.smoothing = smoothing
        self.variance = variance
        self.prior = prior
        self.smooth_prior = smooth_prior
        self.monotonic_cst = monotonic_cst
        self.bins = bins
        self.no_interactions = no_interactions

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Adds rows to the counts. The first call also settles the columns' kinds and weights.

        A class may first appear in any call. One that is declared in `classes` has a probability of 0 until it does.
        """
        first = not hasattr(self, "model_")
        labels, found = validate_labels(y)
        frame = self._to_frame(X, reset=first)
        check_consistent_length(frame, labels)
        known = [*([] if first else [self.classes_]), *([] if classes is None else [validate_labels(classes)[1]])]
        every = _union_of_classes([*known, found])
        spellings = _model_labels(
            (every.astype(str) if every.dtype.kind in "mM" else every).tolist(), {} if first else self._spellings
        )

        label = (
            unused_name(getattr(y, "name", None), frame.columns) if first else load_classifier(self.model_).spec.label
        )
        weight = None if sample_weight is None else unused_name("sample_weight", [*frame.columns, label])
        rows = frame.with_columns((labels.replace(spellings) if labels.dtype == pl.String else labels).alias(label))
        if weight:
            rows = rows.with_columns(pl.Series(weight, validate_weights(sample_weight, frame.height)))
        if first:
            constraints = constraints_of(
                self.monotonic_cst, self.bins, frame.columns, [*spellings.values()], self.textbook
            )
            model = self._train_model(rows, label, weight, self._explicit_kinds(X, frame), constraints)
        else:
            model = self._learn_more_rows(rows, weight)

        places = {spelling: place for place, spelling in enumerate(spellings.values())}
        self._prior = _model_prior(self.prior, spellings, model)
        self._spellings: dict[Any, Any] = spellings
        self._places = [places[each] for each in model.classes]
        self.classes_: NDArray[Any] = every
        self.model_: Model = with_row_weight(model, None)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """P(class | row), with a column for each of `classes_`."""
        return self._score_by_class(X, ScoredBatch.posterior, 0.0)

    def predict_log_proba(self, X: Any) -> Floats:
        """ln P(class | row), which stays finite where the probability rounds to 0."""
        return self._score_by_class(X, _log_posterior, -np.inf)

    def _score_by_class(self, X: Any, work: Callable[[ScoredBatch], Floats], without_rows: float) -> Floats:
        check_is_fitted(self)
        frame, classifier = self._to_frame(X, reset=False), load_classifier(self.model_)
        decision = DecisionRule.of(classifier.counts, {"prior": self._prior})
        table = np.full((frame.height, len(self.classes_)), without_rows)
        table[:, self._places] = np.concatenate(
            [*score_batches(classifier, open_source(frame, **READING), decision, work)]
        )
        return table

    def _train_model(
        self, rows: pl.DataFrame, label: str, weight: str | None, kinds: dict[str, str], constraints: Constraints
    ) -> Model:
        mode = mode_of(self.textbook, self.smoothing, self.variance, self.smooth_prior, self.no_interactions)
        passes = _MatrixPasses(rows) if self._counts_words and mode.textbook else passes_over(rows, READING)
        classifier = train_classifier(
            passes, label, kinds | {label: "category"}, mode, weight, constraints=constraints, advise=False
        )
        warn_of_contradictions(classifier)
        note_identifiers(model_spec := classifier.spec)
        if self._counts_words and mode.textbook and model_spec.features[0].kind != "text":
            model_spec = model_spec.with_features(
                [replace(model_spec.features[0], settings={"vocabulary": self.n_features_in_})]
            )
        return Model(replace(classifier, spec=model_spec))


class _MatrixPasses(LocalPasses):
    """The textbook mode learns nothing from a sample of a matrix's rows, and drawing one takes longer than counting."""

    def __init__(self, rows: pl.DataFrame) -> None:
        super().__init__(open_source(rows, **READING))
        self._without_words = rows.with_columns(counts=as_bags(sparse.csr_array((rows.height, 1)), canonical=False))

    def first_pass(self, request: Request) -> FirstPass:
        return passes_over(self._without_words, READING).first_pass(request)


def _union_of_classes(classes: list[NDArray[Any]]) -> NDArray[Any]:
    if len({(each.dtype.kind == "b", each.dtype.kind in "iuf") for each in classes}) > 1:
        raise PusuError(
            tr("labels can't mix types: {value}. Convert y.", value=listed(repr(each.item(0)) for each in classes))
        )
    return np.unique(np.concatenate(classes))


def _model_labels(classes: list[Any], so_far: Mapping[Any, Any]) -> dict[Any, Any]:
    """Each class's label in the model. Quotes keep apart those that pusu reads as one, such as "2" and "2.0"."""

    def readings(label: str) -> set[str]:
        return {canonical(label, "."), canonical(label, ",")}

    taken, spellings = {each for old in so_far.values() if isinstance(old, str) for each in readings(old)}, {}
    for label in classes:
        spelling = so_far.get(label, label)
        if isinstance(label, str) and label not in so_far:
            while not spelling or spelling != spelling.strip() or readings(spelling) & taken:
                spelling = f'"{spelling}"'
            taken |= readings(spelling)
        spellings[label] = spelling
    return spellings


def _model_prior(asked: Any, spellings: Mapping[Any, Any], model: Model) -> Any:
    """The prior in the model's labels. Classes that have no rows yet leave their share to the others."""
    if asked is not None and not isinstance(asked, str):
        if not isinstance(asked, Mapping) and np.shape(asked) != (len(spellings),):
            raise PusuError(
                tr("prior needs one number for each of the classes: {spellings}.", spellings=listed(spellings))
            )
        asked = asked if isinstance(asked, Mapping) else dict(zip(spellings, asked, strict=True))
        if unknown := [label for label in asked if label not in spellings]:
            raise PusuError(
                tr(
                    "prior names {unknown!r}, which is not a class. Classes: {classes}",
                    unknown=unknown[0],
                    classes=listed(map(repr, spellings)),
                )
            )
        counted = set(model.classes)
        left = 1 - sum(p for label, p in asked.items() if spellings[label] not in counted)
        shares = {spellings[label]: p for label, p in asked.items() if spellings[label] in counted and left > 1e-9}
        asked = shares if left == 1 else {label: round(p / left, 12) for label, p in shares.items()}
    DecisionRule.of(load_classifier(model).counts, {"prior": asked})  # So that fit refuses a bad one, and not predict.
    return asked


def _log_posterior(scored: ScoredBatch) -> Floats:
    scores = scored.scores()
    log_total = normalised(scores)[1]
    if np.isinf(log_total).any():
        posterior_of(scores, scored.batch)  # Refuses, and names the row.
    return scores - log_total[:, None]
