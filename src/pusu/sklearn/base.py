"""What the classifier and the regressor share: reading X, and choosing its columns' kinds."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from numbers import Integral
from typing import Any, Self

import numpy as np
import polars as pl
from numpy.typing import ArrayLike
from scipy import sparse

from pusu.api.files import model_of
from pusu.api.model import Model, load_classifier
from pusu.base.errors import PusuError, listed, needs_extra, note
from pusu.base.translation import tr
from pusu.data.io.frames import from_values
from pusu.data.options import ReadOptions
from pusu.data.table import folded
from pusu.kinds.registry import input_types
from pusu.sklearn.inputs import (
    as_bags,
    is_frame,
    is_numeric,
    is_texts,
    transpose_in_blocks,
    validate_features,
)
from pusu.training.updates import NewClassNote, StaleWeightsWarning

with needs_extra("sklearn", "pusu.sklearn"):
    from sklearn.base import BaseEstimator
    from sklearn.utils import check_array
    from sklearn.utils.validation import validate_data

from pusu.classifier.spec import ModelSpec

_WORD_KINDS = tuple(kind for kind, input_type in input_types().items() if input_type == "text")
# Otherwise, whether "NA" is missing would depend on the other rows of the same call.
READING = ReadOptions(missing=[])


class BaseNaiveBayes(BaseEstimator):  # type: ignore[misc]
    kinds: str | Mapping[Any, str] | None
    model_: Model
    textbook = False
    _is_vector = False  # The first release's pickles lack it.

    def fit(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learns afresh. A weight of 3 means that the row occurred three times."""
        if hasattr(self, "model_"):
            del self.model_
        self.partial_fit(X, y, sample_weight=sample_weight)
        return self

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.input_tags.string = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _learn_more_rows(self, rows: pl.DataFrame, weight: str | None) -> Model:
        classifier = load_classifier(self.model_)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", NewClassNote)  # Classes need no declaring.
            if classifier.weights and classifier.counts.sizes.sum() >= 2 * classifier.weights.rows:
                warnings.simplefilter("ignore", StaleWeightsWarning)  # An earlier call said it.
            return with_row_weight(self.model_, weight).learn(rows, **READING)

    def _to_frame(self, X: Any, *, reset: bool) -> pl.DataFrame:
        """X, checked as scikit-learn does, with its columns named as the model has them."""
        cells = validate_features(X)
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
            return pl.DataFrame(dict(zip(self._names, transpose_in_blocks(cells), strict=True)))
        return pl.DataFrame(list(map(from_values, self._names, cells.T.tolist())))

    def _explicit_kinds(self, X: Any, frame: pl.DataFrame) -> dict[str, str]:
        """The kinds that are not left to inference. A number is never a category, so a frame and its array agree."""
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


def note_identifiers(model_spec: ModelSpec) -> None:
    if identifiers := [f'"{column}"' for column, why in model_spec.ignored_columns.items() if why == "identifier"]:
        note(
            tr(
                "left out as an identifier: {identifiers}. To use a column anyway, give kinds={{column: kind}}.",
                identifiers=listed(identifiers),
            )
        )


def unused_name(wanted: object, names: Sequence[str]) -> str:
    name, taken = wanted if isinstance(wanted, str) and wanted else "label", set(map(folded, names))
    while folded(name) in taken:
        name += "_"
    return name


def with_row_weight(model: Model, column: str | None) -> Model:
    classifier = load_classifier(model)
    return model_of(replace(classifier, spec=replace(classifier.spec, row_weight=column)))
