"""A model whose label is a number."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Unpack

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.api.model import Model, PredictOptions, check_path, kept_columns
from pusu.base.errors import command_line, option
from pusu.base.files import PathLike
from pusu.base.lang_option import takes_lang
from pusu.base.translation import tr
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.regressor import Regressor, needs_classes
from pusu.data.options import ReadOptions
from pusu.data.source import Data, Source
from pusu.evaluation.monitoring import monitored
from pusu.regression.predictions import Outputs, predictions
from pusu.regression.scoring import ScoredNumbers, refuse_class_options
from pusu.regression.summary import NumberSummary
from pusu.regression.updates import warn_of_labels_outside

if TYPE_CHECKING:
    from pusu.regression.evaluation import NumberEvaluation
    from pusu.regression.explanation import NumberExplanation
    from pusu.regression.inspection import NumberInspection


def _needs_classes(method: str) -> Any:
    def refuse(self: Model, *arguments: Any, **options: Any) -> NoReturn:
        raise needs_classes(f"pusu {method}" if command_line.get() else f"`{method}`", self._classifier.spec.label)

    return refuse


class NumberModel(Model):
    """A model of a number. It predicts the posterior mean, and its `classes` are the label's ranges.

    `predict_proba` gives the probability of each. Options that choose between classes, such as `cost`, are refused.
    """

    @cached_property
    def _regressor(self) -> Regressor:
        return Regressor(self._classifier)

    @cached_property
    def summary(self) -> NumberSummary:  # type: ignore[override]
        """The label's mean, each column's kind and typical effect, and the error to expect."""
        return replace(NumberSummary.of(self._regressor), _lang=self._lang)

    @takes_lang
    def predict(self, data: Data, *, lang: str | None = None, **options: Unpack[PredictOptions]) -> NDArray[Any]:
        """A number for each row."""
        refuse_class_options(options, self._classifier.spec.label)
        return self._collect_array(
            data, options, lambda scored: ScoredNumbers(self._regressor, scored).predictions, np.empty(0), monitored
        )

    @takes_lang
    def explain(  # type: ignore[override]
        self, data: Data, *, row: int | None = None, tag: object = None, lang: str | None = None, **options: Any
    ) -> "NumberExplanation":
        """Each column's effect on one row's prediction. If the data has many rows, `row` picks one, counted from 1."""
        from pusu.explain.explain import one_row
        from pusu.regression.explanation import explain_number

        if tag is not None:
            self.tag(tag)  # Refuses.
        scored = one_row(self._classifier, *self._source_and_decision(data, self._without(options, "joint")), row)
        return explain_number(ScoredNumbers(self._regressor, scored))

    @takes_lang
    def evaluate(  # type: ignore[override]
        self, data: Data, *, by: str | None = None, lang: str | None = None, **options: Any
    ) -> "NumberEvaluation":
        """The mean absolute error, the root mean squared error and R². With `by`, also for each value of a column."""
        from pusu.regression.evaluation import evaluate

        return evaluate(
            self._regressor, *self._source_and_decision(data, self._without(options, "recall", "precision")), by
        )

    @takes_lang
    def inspect(  # type: ignore[override]
        self, *, columns: Iterable[str] = (), top: int | None = None, likelihoods: bool = False, lang: str | None = None
    ) -> "NumberInspection":
        """The summary, and the average label for the values of the strongest columns, or of those named."""
        from pusu.regression.inspection import inspect

        refuse_class_options({"likelihoods": likelihoods}, self._classifier.spec.label)
        return inspect(self._regressor, columns, top)

    @takes_lang
    def report(
        self,
        path: PathLike,
        data: "Data | None" = None,
        *,
        examples: int = 0,
        by: str | None = None,
        lang: str | None = None,
        **options: Any,
    ) -> None:
        """Writes one offline HTML page on what the model has learned and, given labelled rows, on its errors."""
        from pusu.report.regression import write_number_report

        check_path(path, tr("the HTML file to write, as its first argument"))
        asked = self._without(options, "recall", "precision")
        source = None if data is None else self._source(data, asked)
        write_number_report(
            self._regressor, path, source, DecisionRule.of(self._classifier.counts, asked), examples, by
        )

    @takes_lang
    def export(self, data: "Data | None" = None, *, to: str, **options: Any) -> Any:
        """The model as a SQL query, for a `dialect` and a `table` and with any `reasons`."""
        if to == "points":
            raise needs_classes(option("to", "points"), self._classifier.spec.label)
        return super().export(data, to=to, **self._without(options))  # type: ignore[call-overload]

    @takes_lang
    def learn(self, data: Data, *, lang: str | None = None, **options: Unpack[ReadOptions]) -> "Model":
        """A model that has also counted these rows. The label's ranges stay as they are."""
        model = super().learn(data, **options)
        warn_of_labels_outside(self._regressor, Regressor(model._classifier))
        return model

    log_joint, review = map(_needs_classes, ("log_joint", "review"))

    def _without(self, options: dict[str, Any], *names: str) -> Any:
        """The options, less some that only a model of classes has. Any such option that is in use is refused."""
        refuse_class_options(options, self._classifier.spec.label)
        return {name: value for name, value in options.items() if name not in names}

    def _source_and_decision(
        self, data: Data, options: PredictOptions, measuring: bool = False
    ) -> tuple[Source, DecisionRule]:
        refuse_class_options(options, self._classifier.spec.label)
        return super()._source_and_decision(data, options)

    def _frames(
        self, data: Data, options: PredictOptions, keep: Sequence[str], keep_all: bool, **parts: Any
    ) -> Iterator[pl.DataFrame]:
        refuse_class_options(parts, self._classifier.spec.label)
        source, decision = self._source_and_decision(data, options)
        outputs = Outputs.of(self._regressor, parts["coverage"], parts["novelty"])
        return predictions(outputs, source, decision, kept_columns(source, keep, keep_all), parts["reasons"])
