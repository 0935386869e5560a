"""A model whose label holds any number of tags."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, NoReturn, Unpack, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.api.model import Model, PredictOptions, kept_columns
from pusu.api.tags.evaluation import TagEvaluation, evaluate_tags
from pusu.base.errors import listed, note, option
from pusu.base.lang_option import takes_lang
from pusu.base.translation import tr
from pusu.classifier.classes import Label
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.scoring import ScoredBatch
from pusu.classifier.tags import Tagger, TagSummary, one_tag_at_a_time, threshold_of
from pusu.data.options import ReadOptions
from pusu.data.source import Data, Source
from pusu.evaluation.drift import Drift
from pusu.evaluation.monitoring import monitored

if TYPE_CHECKING:
    from pusu.explain.explanation import Explanation


def _needs_classes(method: str) -> Any:
    def refuse(*arguments: Any, **options: Any) -> NoReturn:
        raise one_tag_at_a_time(method)

    return refuse


class TagModel(Model):
    """A multi-label model. Each tag has its own probability, and is predicted if that reaches `threshold` (0.5).

    `classes` are the tags. `tag(name)` gives an ordinary model of one tag against the rest, for all that needs classes:
    priors, costs, reasons, `inspect`, `report`, `review` and `export`.
    """

    _classifier: Tagger

    @property
    def classes(self) -> list[Label]:
        return list(self._classifier.tags)

    @cached_property
    def summary(self) -> TagSummary:
        return replace(TagSummary.of_tags(self._classifier), _lang=self._lang)

    def _repr_html_(self) -> str:
        return self.summary._repr_html_()

    def tag(self, name: object) -> Model:
        """A model of two classes: this tag, and "not" this tag. It reads labels as tags, as this model does."""
        return Model(self._classifier.model_of(self._classifier.find(name, option("tag"))))

    @takes_lang
    def predict(self, data: Data, *, lang: str | None = None, **options: Unpack[PredictOptions]) -> NDArray[Any]:
        """A list of tags for each row."""
        threshold = threshold_of(options)

        def lists(scored: ScoredBatch) -> NDArray[Any]:
            chosen = self._classifier.predicted_tags(self._classifier.probabilities(scored), threshold)
            return np.fromiter(chosen.to_list(), object, len(chosen))

        return self._reader._collect_array(data, _for_reader(options), lists, np.empty(0, object), monitored)

    @takes_lang
    def predict_proba(
        self, data: Data, *, lang: str | None = None, **options: Unpack[PredictOptions]
    ) -> NDArray[np.float64]:
        """P(tag | row), with a column for each of `classes`. A row's probabilities need not add up to 1."""
        empty = np.empty((0, len(self._classifier.tags)))
        return self._reader._collect_array(data, _for_reader(options), self._classifier.probabilities, empty, monitored)

    @takes_lang
    def evaluate(self, data: Data, *, lang: str | None = None, **options: Any) -> TagEvaluation:  # type: ignore[override]
        """Micro and macro F1, calibration, and each tag's precision and recall."""
        _refuse_given({name: options.pop(name, None) for name in ("recall", "precision", "by")})
        asked = cast(PredictOptions, options)
        return evaluate_tags(self._classifier, *self._source_and_decision(data, asked), threshold_of(asked))

    @takes_lang
    def explain(
        self,
        data: Data,
        *,
        row: int | None = None,
        tag: object = None,
        joint: bool = False,
        lang: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> "Explanation":
        """Explains one tag of one row. Without `tag`, it is the row's most probable one."""
        from pusu.explain.explain import explain, one_row

        if tag is not None:
            return super().explain(data, row=row, tag=tag, joint=joint, **options)
        scored = one_row(self._classifier.reader, *self._source_and_decision(data, options), row)
        probabilities = self._classifier.probabilities(scored)
        predicted = listed(self._classifier.predicted_tags(probabilities, threshold_of(options))[0]) or tr("none")
        message = tr(
            "the row's predicted tags are: {tags}. The most probable one is explained here. Choose another with "
            "{option}."
        )
        note(message.format(tags=predicted, option=option("tag")))
        return explain(self._classifier.scored_for(self._classifier.most_probable_tag(probabilities), scored), joint)

    @takes_lang
    def drift(self, data: Data, *, lang: str | None = None, **options: Unpack[ReadOptions]) -> Drift:
        return self._reader.drift(data, **options)

    log_joint, review, inspect, report, export, sample = map(
        _needs_classes, ("log_joint", "review", "inspect", "report", "export", "sample")
    )

    @property
    def _reader(self) -> Model:
        return Model(self._classifier.reader)

    def _source_and_decision(
        self, data: Data, options: PredictOptions, measuring: bool = False
    ) -> tuple[Source, DecisionRule]:
        return self._reader._source_and_decision(data, _for_reader(options))

    def _frames(
        self, data: Data, options: PredictOptions, keep: Sequence[str], keep_all: bool, **parts: Any
    ) -> Iterator[pl.DataFrame]:
        rank = parts.pop("rank", None)
        _refuse_given(parts)
        source, decision = self._source_and_decision(data, options)
        keep = kept_columns(source, keep, keep_all)
        return self._classifier.predictions(
            source, decision, threshold_of(options), keep=keep, rank=rank, score=monitored
        )


def _for_reader(options: PredictOptions) -> PredictOptions:
    _refuse_given({name: options.get(name) for name in ("prior", "cost", "min_probability", "accuracy", "positive")})
    return options | {"threshold": None}


def _refuse_given(options: dict[str, Any]) -> None:
    for name in (name for name, value in options.items() if value):
        raise one_tag_at_a_time(option(name))
