"""A trained model."""

import io
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, Unpack, cast, overload

import numpy as np
import polars as pl
from numpy.typing import NDArray

from pusu.base.errors import PusuError, did_you_mean, listed, option
from pusu.base.files import PathLike
from pusu.base.lang_option import takes_lang
from pusu.base.translation import current_language, tr
from pusu.classifier import model_file
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionOptions, DecisionRule, Number, ServeOptions
from pusu.classifier.predictions import predictions
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.classifier.spec import ModelSpec
from pusu.classifier.summary import Summary
from pusu.data.io.frames import POSITION, as_pandas
from pusu.data.options import ReadOptions
from pusu.data.source import Data, Source, open_source
from pusu.evaluation.drift import Drift
from pusu.evaluation.monitoring import drift, monitored
from pusu.training.passes import count_labelled, is_dask, passes_over

if TYPE_CHECKING:
    from pusu.evaluation.evaluation import Evaluation
    from pusu.explain.explanation import Explanation
    from pusu.export.export import ExportOptions
    from pusu.inspection.inspection import Inspection


class PredictOptions(DecisionOptions, ReadOptions, total=False):
    """How to read the data, and how to decide."""


class Model:
    """A trained model. It never changes, so threads can share it, and `learn` and `forget` return a new one.

    `data` is a path, a frame, a list of dicts, or a dict for one row. The methods that predict all take:

    - `prior`: `{class: probability}` or `"balanced"`, in place of the classes' shares
    - `cost`: `{(true, predicted): cost}`, to decide by least expected cost; other mistakes cost 1
    - `min_probability`: a row gets no prediction if its probability is below this
    - `accuracy`: chooses `min_probability`, so that the rows with a prediction are right this often
    - `positive` and `threshold`: predict that class from this probability up, and otherwise the best of the others
    - `leave_one_out`: the data is what the model learned, so score each row as if it hadn't been

    and the reading options: `missing`, `decimal`, `date_order` and `names`, which default to those of training, and
    `encoding`, `separator`, `header_line`, `no_header`, `sheet` and `table`.
    `lang="zh"` gives a call's result, warnings and errors in Chinese.
    The `predict` methods warn, once in a call, if a column has drifted or rows have no evidence.
    For a Dask frame, `predict`, `predict_proba` and `log_joint` give a lazy Dask array.
    """

    def __init__(self, _classifier: Classifier, /) -> None:
        """Models come from `pusu.train`, `pusu.load` and `pusu.merge`."""
        if not isinstance(_classifier, Classifier):
            raise PusuError(
                tr("Model can't be called directly. Get a model from pusu.train(data, label=...) or pusu.load(path).")
            )
        self._classifier, self._lang = _classifier, current_language()  # The language in which it prints.

    def __getstate__(self) -> bytes:
        """A pickle holds the model file, so that later releases can open it too."""
        model_file.write(self._classifier, file := io.BytesIO(), tr("the pickle"))
        return file.getvalue()

    def __setstate__(self, state: bytes) -> None:
        self._classifier, self._lang = model_file.read(io.BytesIO(state), tr("the pickled model")), current_language()

    @property
    def classes(self) -> list[Label]:
        return list(self._classifier.classes.labels)

    @cached_property
    def summary(self) -> Summary:
        """The rows, the classes, each column's kind and weight, and the accuracy to expect."""
        return replace(Summary.of(self._classifier), _lang=self._lang)

    def __repr__(self) -> str:
        return f"<pusu.Model of {self.summary.heading()}>"

    def __str__(self) -> str:
        return str(self.summary)

    def _repr_html_(self) -> str:
        return self.inspect(lang=self._lang)._repr_html_()

    def tag(self, name: object) -> "Model":
        """For a model of tags: the two-class model of one tag against the rest."""
        raise PusuError(
            tr(
                "this model has classes, not tags. Leave out {tag}, or train with {tags}.",
                tag=option("tag"),
                tags=option("tags"),
            )
        )

    @takes_lang
    def predict(self, data: Data, *, lang: str | None = None, **options: Unpack[PredictOptions]) -> NDArray[Any]:
        """Each row's predicted class.

        It is None where the probability is too low for `min_probability` or `accuracy`.
        """
        abstains = options.get("min_probability") or options.get("accuracy")
        labels = np.array([*self.classes, None], object) if abstains else self._classifier.classes.array
        return self._collect_array(data, options, lambda scored: labels[scored.decided()[0]], labels[:0], monitored)

    @takes_lang
    def predict_proba(
        self, data: Data, *, lang: str | None = None, **options: Unpack[PredictOptions]
    ) -> NDArray[np.float64]:
        """The posterior, P(class | row), with a column for each of `classes`."""
        return self._collect_array(
            data, options, ScoredBatch.posterior, np.empty((0, len(self._classifier.classes))), monitored
        )

    @takes_lang
    def log_joint(
        self, data: Data, *, lang: str | None = None, **options: Unpack[PredictOptions]
    ) -> NDArray[np.float64]:
        """ln P(row, class) in the plain generative model, with a column for each of `classes`."""
        return self._collect_array(data, options, ScoredBatch.log_joint, np.empty((0, len(self._classifier.classes))))

    @takes_lang
    def predict_frame(
        self,
        data: Data,
        *,
        keep: Sequence[str] = (),
        keep_all: bool = False,
        joint: bool = False,
        reasons: int = 0,
        rank: Label | None = None,
        top: int | None = None,
        coverage: Number | None = None,
        novelty: bool = False,
        lang: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> Any:
        """The table that `pusu predict` writes.

        For pandas input it is pandas, with the same index, and otherwise Polars.
        """
        parts = {"joint": joint, "reasons": reasons, "rank": rank, "top": top, "coverage": coverage, "novelty": novelty}
        if (frame := as_pandas(data)) is None:
            return pl.concat(self._frames(data, options, keep, keep_all, **parts), how="vertical_relaxed")
        source = self._source(frame, options)
        kept = list(map(source.find, kept_columns(source, keep, keep_all)))
        result = pl.concat(self._frames(source, options, [*kept, POSITION], False, **parts), how="vertical_relaxed")
        return _with_index(result.drop(POSITION), frame, result[POSITION].cast(pl.Int64).to_numpy(), kept)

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
        """Explains one row's prediction. If the data has many rows, `row` picks one, counted from 1.

        With `joint`, it also prints each term's log odds, the joint and the evidence.
        """
        from pusu.explain.explain import explain, one_row

        if tag is not None:
            return self.tag(tag).explain(data, row=row, joint=joint, **options)
        return explain(one_row(self._classifier, *self._source_and_decision(data, options), row), joint)

    def sample(self, n: int, *, seed: int | None = None) -> pl.DataFrame:
        """Rows drawn from the joint distribution, with their label. The same `n` and `seed` give the same rows."""
        from pusu.classifier.sampling import sample_rows

        return pl.concat(sample_rows(self._classifier, n, seed))

    @takes_lang
    def evaluate(
        self,
        data: Data,
        *,
        recall: Number | None = None,
        precision: Number | None = None,
        by: str | None = None,
        lang: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> "Evaluation":
        """Accuracy, log loss, calibration and the confusion matrix, on rows that have the label.

        With `positive`, also that class's average precision and thresholds. `recall` or `precision` chooses one.
        With `accuracy`, the result's `min_probability` is the lowest that reaches it on these rows.
        With `by`, its `segments` have the figures for each value of that column.
        """
        from pusu.evaluation.metrics import evaluate, with_threshold

        source, decision = self._source_and_decision(data, options, measuring=True)
        decision = with_threshold(self._classifier, source, decision, recall, precision)
        return evaluate(self._classifier, source, decision, by)

    @takes_lang
    def drift(self, data: Data, *, lang: str | None = None, **options: Unpack[ReadOptions]) -> Drift:
        """Compares each column of some new rows, which need no label, with the rows that were learned."""
        return drift(self._classifier, self._source_and_decision(data, cast(PredictOptions, options))[0])

    @takes_lang
    def review(
        self,
        data: Data,
        *,
        n: int = 20,
        leave_one_out: bool = False,
        unlabelled: bool = False,
        skip: "Data | None" = None,
        keep: Sequence[str] = (),
        keep_all: bool = False,
        lang: str | None = None,
        **options: Unpack[ReadOptions],
    ) -> Any:
        """The `n` labels most likely to be wrong. Without labels, or with `unlabelled`, the rows to label next.

        `skip` holds rows that are not to be labelled again, such as earlier sheets.
        The result is a pandas frame with those rows' index for pandas, and else a Polars frame.
        """
        from pusu.evaluation.review import review

        source, decision = self._source_and_decision(
            data, cast(PredictOptions, options | {"leave_one_out": leave_one_out})
        )
        kept = dict.fromkeys([*source.tables[0].row_names, *kept_columns(source, keep, keep_all)])
        skipped = None if skip is None else self._source(skip, {})
        result = review(self._classifier, source, decision, n, list(kept), unlabelled, skipped)
        if (frame := as_pandas(data)) is None:
            return result
        return _with_index(result, frame, result["row"].to_numpy() - 1, map(source.find, kept))

    @takes_lang
    def inspect(
        self, *, columns: Iterable[str] = (), top: int | None = None, likelihoods: bool = False, lang: str | None = None
    ) -> "Inspection":
        """What the model has learned: the `top` values and words for each class, thresholds, and dependent columns.

        With `likelihoods`, it also has the prior and the tables of P(value | class), and prints only those.
        """
        from pusu.inspection.inspect import inspect

        return inspect(self._classifier, columns=columns, top=top, likelihoods=likelihoods).inspection

    @takes_lang
    def report(
        self,
        path: PathLike,
        data: "Data | None" = None,
        *,
        examples: int = 0,
        recall: Number | None = None,
        precision: Number | None = None,
        by: str | None = None,
        lang: str | None = None,
        **options: Unpack[PredictOptions],
    ) -> None:
        """Writes one offline HTML page on what the model believes and, given labelled rows, how well it does.

        The page quotes no row of the data, unless `examples` asks for that many of the worst mistakes.
        `by` adds the figures for each value of that column.
        """
        from pusu.evaluation.metrics import with_threshold
        from pusu.report.page import write_report

        check_path(path, tr("the HTML file to write, as its first argument"))
        source = None if data is None else self._source(data, options)
        decision = DecisionRule.of(self._classifier.counts, options)
        decision = with_threshold(self._classifier, source, decision, recall, precision)
        write_report(self._classifier, path, source, decision, examples, by)

    @overload
    def export(self, *, to: Literal["sql"], **options: "Unpack[ExportOptions]") -> str: ...

    @overload
    def export(
        self, data: "Data | None" = None, *, to: Literal["points"], **options: "Unpack[ExportOptions]"
    ) -> pl.DataFrame: ...

    @takes_lang
    def export(self, data: "Data | None" = None, *, to: str, **options: "Unpack[ExportOptions]") -> str | pl.DataFrame:
        """The model as a SQL query, for a `dialect` and a `table` and with any `reasons`, or as a scorecard.

        A scorecard takes `base_points`, `base_odds`, `double_odds` and `max_lines`. A warning says how far it is from
        the model, as measured on `data` if that is given.
        """
        from pusu.export.export import export

        return export(self._classifier, to, None if data is None else self._source(data, {}), options)

    @takes_lang
    def serve(
        self,
        *,
        listen: str = "127.0.0.1:8000",
        watch: PathLike | None = None,
        allow_host: Sequence[str] = (),
        lang: str | None = None,
        **options: Unpack[ServeOptions],
    ) -> None:
        """Serves predictions over HTTP until SIGTERM or SIGINT. The model file `watch` is reloaded when it changes.

        On loopback, it refuses requests for any host name but localhost and those in `allow_host`.
        """
        from pusu.server.run import serve

        serve(self._classifier, watch, listen, options, allow_host)

    @takes_lang
    def learn(self, data: Data, *, lang: str | None = None, **options: Unpack[ReadOptions]) -> "Model":
        """Returns a new model that has also learned these rows."""
        from pusu.training import updates

        passes = passes_over(data, options)
        counts = count_labelled(passes, spec_for_more_rows(self._classifier))
        return type(self)(updates.learn(self._classifier, counts, passes.name))

    @takes_lang
    def forget(self, data: Data, *, lang: str | None = None, **options: Unpack[ReadOptions]) -> "Model":
        """Returns a new model without these rows. Raises an error for rows that were never learned."""
        from pusu.training import updates

        passes = passes_over(data, options)
        counts = count_labelled(passes, spec_for_more_rows(self._classifier))
        return type(self)(updates.forget(self._classifier, counts, passes.name))

    def save(self, path: PathLike) -> None:
        """Writes the model to a file, which `pusu.load` reads."""
        check_path(path, tr("a model's file"))
        model_file.save(self._classifier, path)

    def _source_and_decision(
        self, data: Data, options: PredictOptions, measuring: bool = False
    ) -> tuple[Source, DecisionRule]:
        """Opens the data, and parses the options that control predictions."""
        if is_dask(data):
            raise PusuError(
                tr(
                    "only predict, predict_proba and log_joint accept a Dask frame. For other methods, pass "
                    "frame.compute()."
                )
            )
        source, decision = self._source(data, options), DecisionRule.of(self._classifier.counts, options)
        return source, decision if measuring else decision.for_predicting().calibrated(self._classifier)

    def _source(self, data: Data, options: PredictOptions) -> Source:
        spec = self._classifier.spec
        return open_source(data, **_read_options(options)).expecting(spec.kinds, spec.schema)

    def _collect_array(
        self,
        data: Data,
        options: PredictOptions,
        work: Callable[[ScoredBatch], Any],
        empty: NDArray[Any],
        score: Callable[..., Iterator[Any]] = score_batches,
    ) -> NDArray[Any]:
        """Calls `work` on each scored batch, and concatenates the arrays. `empty` is the result for no rows."""
        if is_dask(data):
            from pusu.training.cluster import map_partitions

            return map_partitions(
                data, _read_options(options), lambda part: self._collect_array(part, options, work, empty)
            )
        return np.concatenate([empty, *score(self._classifier, *self._source_and_decision(data, options), work)])

    def _frames(
        self, data: Data, options: PredictOptions, keep: Sequence[str], keep_all: bool, **parts: Any
    ) -> Iterator[pl.DataFrame]:
        source, decision = self._source_and_decision(data, options)
        keep = kept_columns(source, keep, keep_all)
        return predictions(self._classifier, source, decision, keep=keep, score=monitored, **parts)


def spec_for_more_rows(classifier: Classifier) -> ModelSpec:
    """The model's spec, set to read a label in another letter case as the class that the model has."""
    spec = classifier.spec
    return replace(spec, schema=spec.schema.with_classes(spec.label, classifier.classes.names))


def kept_columns(source: Source, keep: Sequence[str], keep_all: bool) -> Sequence[str]:
    return [*source.always_kept, *(source.columns if keep_all else [keep] if isinstance(keep, str) else keep)]


def _with_index(result: pl.DataFrame, frame: Any, positions: Any, kept: Iterable[str]) -> Any:
    """The result as pandas, with the index of the frame's rows at `positions`. `kept` columns get their types back."""
    rows = frame.iloc[positions]
    table = result.to_pandas().set_axis(rows.index)
    names = list(map(str, frame.columns))
    for name in kept:
        shown = f"{name} (input)" if f"{name} (input)" in table and f"{name} (input)" not in names else name
        table[shown] = rows.iloc[:, names.index(name)].array
    return table


def _read_options(options: PredictOptions) -> ReadOptions:
    for name in options.keys() - PredictOptions.__annotations__:
        known = PredictOptions.__annotations__
        raise PusuError(
            tr(
                'there is no option "{name}".{suggestion} Options: {known}',
                name=name,
                suggestion=did_you_mean(name, known),
                known=listed(known),
            )
        )
    return cast(
        ReadOptions, {name: value for name, value in options.items() if name not in DecisionOptions.__annotations__}
    )


def check_path(path: object, what: str) -> None:
    if not isinstance(path, str | os.PathLike):
        raise PusuError(tr("this takes the path of {what}, not a {type}.", what=what, type=type(path).__name__))


def load_classifier(model: Model | PathLike) -> Classifier:
    """The classifier inside a model, or inside a model file."""
    if isinstance(model, Model):
        return model._classifier
    check_path(model, tr("a model's file"))
    return model_file.load(model)
