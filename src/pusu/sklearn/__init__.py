"""pusu as a scikit-learn classifier. docs/scikit-learn.md is its manual."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from pusu.api.model import Model, load_classifier
from pusu.api.training import mode_of, train_classifier
from pusu.base.errors import PusuError, PusuWarning, listed, needs_extra, note
from pusu.base.translation import tr
from pusu.classifier.decisions import DecisionRule, normalised, posterior_of
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.inference.first_pass import FirstPass
from pusu.data.inference.scan import Request
from pusu.data.io.frames import from_values
from pusu.data.options import ReadOptions
from pusu.data.parse.numbers import canonical
from pusu.data.source import open_source
from pusu.data.table import folded
from pusu.kinds.registry import input_types
from pusu.sklearn.inputs import (
    as_bags,
    checked_cells,
    checked_labels,
    checked_weights,
    constraints_of,
    is_frame,
    is_numeric,
    is_texts,
    transposed,
)
from pusu.stats.arrays import Floats
from pusu.training.constraints import Constraints, warn_of_contradictions
from pusu.training.passes import LocalPasses, passes_over

with needs_extra("sklearn", "pusu.sklearn"):
    from sklearn.base import BaseEstimator, ClassifierMixin
    from sklearn.utils import check_array, check_consistent_length
    from sklearn.utils.validation import check_is_fitted, validate_data

__all__ = ["NaiveBayes"]

_WORD_KINDS = tuple(kind for kind, input_type in input_types().items() if input_type == "text")
# Otherwise, whether "NA" is a gap would depend on the other rows of the same call.
_READING = ReadOptions(missing=[])


class NaiveBayes(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """Naive Bayes for frames with strings and gaps, arrays, lists of texts, and sparse counts.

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
        Add no pairs or rules, so that each column acts by itself.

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
    _is_vector = False  # The first release's pickles lack it, and those of 0.1.0 lack these:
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

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learns afresh. A weight of 3 means that the row occurred three times."""
        if hasattr(self, "model_"):
            del self.model_
        return self.partial_fit(X, y, sample_weight=sample_weight)

    def partial_fit(
        self, X: Any, y: ArrayLike, classes: ArrayLike | None = None, sample_weight: ArrayLike | None = None
    ) -> Self:
        """Adds rows to the counts. The first call also settles the columns' kinds and weights.

        A class may first appear in any call. One that is declared in `classes` has a probability of 0 until it does.
        """
        first = not hasattr(self, "model_")
        labels, found = checked_labels(y)
        frame = self._frame(X, reset=first)
        check_consistent_length(frame, labels)
        known = [*([] if first else [self.classes_]), *([] if classes is None else [checked_labels(classes)[1]])]
        every = _united([*known, found])
        spellings = _spellings(
            (every.astype(str) if every.dtype.kind in "mM" else every).tolist(), {} if first else self._spellings
        )

        label = _unused(getattr(y, "name", None), frame.columns) if first else load_classifier(self.model_).spec.label
        weight = None if sample_weight is None else _unused("sample_weight", [*frame.columns, label])
        rows = frame.with_columns((labels.replace(spellings) if labels.dtype == pl.String else labels).alias(label))
        if weight:
            rows = rows.with_columns(pl.Series(weight, checked_weights(sample_weight, frame.height)))
        if first:
            constraints = constraints_of(
                self.monotonic_cst, self.bins, frame.columns, [*spellings.values()], self.textbook
            )
            model = self._trained(rows, label, weight, self._kinds(X, frame), constraints)
        else:
            model = self._learned(rows, weight)

        places = {spelling: place for place, spelling in enumerate(spellings.values())}
        self._prior = _prior(self.prior, spellings, model)
        self._spellings: dict[Any, Any] = spellings
        self._places = [places[each] for each in model.classes]
        self.classes_: NDArray[Any] = every
        self.model_: Model = _weighted_by(model, None)
        return self

    def predict(self, X: Any) -> NDArray[Any]:
        """Each row's most probable class."""
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_proba(self, X: Any) -> Floats:
        """P(class | row), with a column for each of `classes_`."""
        return self._by_class(X, ScoredBatch.posterior, 0.0)

    def predict_log_proba(self, X: Any) -> Floats:
        """ln P(class | row), which stays finite where the probability rounds to 0."""
        return self._by_class(X, _log_posterior, -np.inf)

    def _by_class(self, X: Any, work: Callable[[ScoredBatch], Floats], without_rows: float) -> Floats:
        check_is_fitted(self)
        frame, classifier = self._frame(X, reset=False), load_classifier(self.model_)
        decision = DecisionRule.of(classifier.counts, {"prior": self._prior})
        table = np.full((frame.height, len(self.classes_)), without_rows)
        table[:, self._places] = np.concatenate(
            [*score_batches(classifier, open_source(frame, **_READING), decision, work)]
        )
        return table

    def _trained(
        self, rows: pl.DataFrame, label: str, weight: str | None, kinds: dict[str, str], constraints: Constraints
    ) -> Model:
        mode = mode_of(self.textbook, self.smoothing, self.variance, self.smooth_prior, self.no_interactions)
        passes = _UnsampledBags(rows) if self._counts_words and mode.textbook else passes_over(rows, _READING)
        classifier = train_classifier(
            passes, label, kinds | {label: "category"}, mode, weight, constraints=constraints, advise=False
        )
        warn_of_contradictions(classifier)
        model_spec = classifier.spec
        if identifiers := [f'"{column}"' for column, why in model_spec.ignored_columns.items() if why == "identifier"]:
            note(
                tr(
                    "left out as an identifier: {identifiers}. To use a column anyway, give kinds={{column: kind}}.",
                    identifiers=listed(identifiers),
                )
            )
        if self._counts_words and mode.textbook and model_spec.features[0].kind != "text":
            model_spec = model_spec.with_features(
                [replace(model_spec.features[0], settings={"vocabulary": self.n_features_in_})]
            )
        return Model(replace(classifier, spec=model_spec))

    def _learned(self, rows: pl.DataFrame, weight: str | None) -> Model:
        classifier = load_classifier(self.model_)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "new to the model", PusuWarning)  # Classes need no declaring.
            if classifier.weights and classifier.counts.sizes.sum() >= 2 * classifier.weights.rows:
                warnings.filterwarnings("ignore", "the weights were fitted on", PusuWarning)  # It has been said.
            return _weighted_by(self.model_, weight).learn(rows, **_READING)

    def _frame(self, X: Any, *, reset: bool) -> pl.DataFrame:
        """X, checked as scikit-learn does, with its columns named as the model has them."""
        cells = checked_cells(X)
        validate_data(self, X if is_frame(X) else cells, reset=reset, skip_check_array=True)
        if reset:
            is_text = isinstance(self.kinds, str) and self.kinds in _WORD_KINDS
            self._counts_words = sparse.issparse(cells) or (is_text and is_numeric(cells))
            self._is_vector = str(self.kinds) == "vector" and not self._counts_words and is_numeric(cells)
        if self._is_vector:
            numbers = cells.to_numpy() if isinstance(cells, pl.DataFrame) else cells
            return pl.DataFrame({"vector": check_array(numbers, dtype=np.float64, order="C", input_name="X")})
        if self._counts_words:
            return as_bags(cells, canonical=reset and not self.textbook).to_frame("counts")
        if sparse.issparse(cells):
            raise PusuError(tr("X is sparse, but the model was fitted on dense columns. Pass X.toarray()."))
        if reset:
            unnamed = ["text"] if is_texts(X) else [f"x{position}" for position in range(self.n_features_in_)]
            self._names = list(getattr(self, "feature_names_in_", unnamed))
        if isinstance(cells, pl.DataFrame):
            return cells.rename(dict(zip(cells.columns, self._names, strict=True)))
        if is_numeric(cells):
            return pl.DataFrame(dict(zip(self._names, transposed(cells), strict=True)))
        return pl.DataFrame(list(map(from_values, self._names, cells.T.tolist())))

    def _kinds(self, X: Any, frame: pl.DataFrame) -> dict[str, str]:
        """Those that are not left to inference. Numbers are measurements, so that a frame and its array agree."""
        asked, names = self.kinds or {}, frame.columns
        if not isinstance(asked, str | Mapping):
            raise PusuError(tr("kinds takes one kind, or a dict from columns to kinds, not {asked!r}.", asked=asked))
        if self._counts_words and asked and asked not in _WORD_KINDS:
            raise PusuError(
                tr(
                    "a sparse matrix counts words, so kinds is one of {word_kinds}, not {asked!r}. For other "
                    "kinds, pass X.toarray().",
                    word_kinds=listed(_WORD_KINDS),
                    asked=asked,
                )
            )
        if isinstance(asked, str):
            return dict.fromkeys(names, asked)
        text, number = ("multinomial", "gaussian") if self.textbook else ("text", "number")
        if self._counts_words or is_texts(X):
            usual = dict.fromkeys(names, text)
        else:
            usual = {name: number for name, dtype in frame.schema.items() if dtype.is_numeric()}
            declared = zip(names, getattr(X, "dtypes", ()), strict=False)
            usual |= {
                name: "category" for name, dtype in declared if str(dtype).lower().startswith(("categor", "enum"))
            }
        if outside := [key for key in asked if isinstance(key, Integral) and not -len(names) <= int(key) < len(names)]:
            raise PusuError(
                tr(
                    "kinds names the position {outside}, but X has {count:,} columns, counted from 0.",
                    outside=outside[0],
                    count=len(names),
                )
            )
        return usual | {names[int(key)] if isinstance(key, Integral) else key: kind for key, kind in asked.items()}


class _UnsampledBags(LocalPasses):
    """The textbook mode learns nothing from a sample of a matrix's rows, and drawing one takes longer than counting."""

    def __init__(self, rows: pl.DataFrame) -> None:
        super().__init__(open_source(rows, **_READING))
        self._without_words = rows.with_columns(counts=as_bags(sparse.csr_array((rows.height, 1)), canonical=False))

    def first_pass(self, request: Request) -> FirstPass:
        return passes_over(self._without_words, _READING).first_pass(request)


def _united(classes: list[NDArray[Any]]) -> NDArray[Any]:
    if len({(each.dtype.kind == "b", each.dtype.kind in "iuf") for each in classes}) > 1:
        raise PusuError(
            tr("labels can't mix types: {value}. Convert y.", value=listed(repr(each.item(0)) for each in classes))
        )
    return np.unique(np.concatenate(classes))


def _spellings(classes: list[Any], so_far: Mapping[Any, Any]) -> dict[Any, Any]:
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


def _unused(wanted: object, names: Sequence[str]) -> str:
    name, taken = wanted if isinstance(wanted, str) and wanted else "label", set(map(folded, names))
    while folded(name) in taken:
        name += "_"
    return name


def _weighted_by(model: Model, column: str | None) -> Model:
    classifier = load_classifier(model)
    return Model(replace(classifier, spec=replace(classifier.spec, row_weight=column)))


def _prior(asked: Any, spellings: Mapping[Any, Any], model: Model) -> Any:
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
