"""`pusu.train`."""

import os
from collections.abc import Hashable, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from numbers import Real
from typing import Any, Literal, Unpack

from pusu.api.files import model_of
from pusu.api.model import Model, load_classifier, spec_for_more_rows
from pusu.api.tags.training import train_tags
from pusu.base.errors import PusuError, listed, note, option
from pusu.base.files import PathLike
from pusu.base.lang_option import takes_lang
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.regressor import needs_classes
from pusu.classifier.spec import ModelSpec
from pusu.data.inference.first_pass import FirstPass
from pusu.data.inference.scan import Request, TooManyNumbers
from pusu.data.options import ReadOptions
from pusu.data.source import Data
from pusu.data.table import folded
from pusu.kinds.kind import Mode
from pusu.kinds.registry import input_types
from pusu.kinds.text.meaning import Meaning
from pusu.regression import training as regression
from pusu.training import diagnostics, fitting, updates
from pusu.training.constraints import Constraints
from pusu.training.dependence import with_dependence
from pusu.training.folds import Splitter
from pusu.training.passes import Passes, count_labelled, passes_over
from pusu.training.sample import TrainingSample

MAX_MEAN_OF_SHARES = 0.5  # Row weights with a mean up to this are shares, and not counts.


@takes_lang
def train(
    data: Data,
    *,
    label: str | None = None,
    kinds: Mapping[str, str] | None = None,
    textbook: bool = False,
    smoothing: float | None = None,
    variance: Literal["population", "sample"] | None = None,
    smooth_prior: bool = False,
    row_weight: str | None = None,
    rescale_weights: bool = False,
    group: str | None = None,
    time: str | None = None,
    ignore_blanks: bool = False,
    tags: str | None = None,
    meaning: bool = False,
    encoder: PathLike | None = None,
    monotone: Mapping[str, Literal["increasing", "decreasing"]] | None = None,
    positive: object = None,
    bins: Mapping[str, Any] | None = None,
    no_interactions: bool = False,
    like: Model | PathLike | None = None,
    scheduler: Any = None,
    lang: str | None = None,
    **options: Unpack[ReadOptions],
) -> Model:
    """Learns to predict the column `label` from the others.

    `data` is a file, a folder, a glob or a list of them, a Polars, pandas, Arrow or Dask frame, or a list of dicts.

    - `kinds`: `{column: kind}`, where the inferred kind is not the one you want. `{label: "number"}` predicts a
      quantity, and `{label: "category"}` classes
    - `textbook`: the plain algorithm, with `smoothing` (1) added to each count, and a `variance` that divides by n
      ("population") or n − 1 ("sample"). `smooth_prior` adds the smoothing to each class's count too
    - `row_weight`: a column that says how often each row occurred; `rescale_weights` brings its mean to 1
    - `group`: a column that says which rows belong together; the weights and the estimate are then for new groups
    - `time`: a column of dates or numbers; the weights and the estimate are then for later rows
    - `ignore_blanks`: an empty cell is no evidence, as in textbook mode
    - `tags`: the separator in a label that holds any number of tags. Labels that are lists need none
    - `meaning`: text is also read by a sentence encoder, which `encoder` may name: a folder, or a model on the hub
    - `monotone`: `{column: "increasing"}` or `"decreasing"`: the only way in which the probability of the class
      `positive` may move as the column rises
    - `bins`: `{column: [a, b]}`, for the ranges below a, from a to under b, and from b up; or a category's values in
      order, with a list for those that share a bin
    - `no_interactions`: add no pairs, combinations or rules, so that each column acts by itself
    - `like`: a model from which to take everything but the counts, so that the two merge exactly
    - `scheduler`: a Dask scheduler's address, or a `distributed.Client`, whose workers then read and count the data
    - `lang`: `"zh"` for warnings, errors and the model's summary in Chinese
    """
    if kinds is not None and not isinstance(kinds, Mapping):
        raise PusuError(tr("kinds takes a dict such as {example}.", example='{"postcode": "category"}'))
    _check_columns(label=label, row_weight=row_weight, group=group, time=time)
    if tags is not None and not (isinstance(tags, str) and tags):
        raise PusuError(
            tr(
                "{tags} takes the text between one tag and the next, such as {example}.",
                tags=option("tags"),
                example=option("tags", ";"),
            )
        )
    if encoder is not None and not (isinstance(encoder, str | os.PathLike) and encoder):
        raise PusuError(
            tr("{encoder} takes a folder, or the name of a model on the Hugging Face hub.", encoder=option("encoder"))
        )
    if textbook and (meaning or encoder):
        raise PusuError(
            tr(
                "{meaning} can't be used with {textbook}, because a textbook model has no weights with which to "
                "combine embeddings and words. Leave one of them out.",
                meaning=option("meaning"),
                textbook=option("textbook"),
            )
        )
    settings: dict[str, Any] = {
        "rescale_weights": rescale_weights,
        "group": group,
        "time": time,
        "ignore_blanks": ignore_blanks,
        "tags": tags,
        "meaning": meaning,
        "encoder": encoder,
    }
    if like is not None:
        given = {"kinds": kinds, "textbook": textbook, "smoothing": smoothing is not None, "variance": variance}
        given |= {"smooth_prior": smooth_prior, "no_interactions": no_interactions}
        given |= {"monotone": bool(monotone), "positive": positive is not None, "bins": bool(bins)}
        if clashing := [option(name) for name, value in (given | settings).items() if value]:
            raise PusuError(
                tr(
                    "{like} takes its settings from the other model, so leave out {clashing}.",
                    like=option("like"),
                    clashing=listed(clashing),
                )
            )
        return model_of(_train_like(passes_over(data, options, scheduler), load_classifier(like), label, row_weight))
    if label is None:
        raise PusuError(tr("say which column to predict, with {label}.", label=option("label")))
    if rescale_weights and row_weight is None:
        raise PusuError(
            tr(
                "{rescale_weights} needs {row_weight}.",
                rescale_weights=option("rescale_weights"),
                row_weight=option("row_weight"),
            )
        )
    mode = mode_of(textbook, smoothing, variance, smooth_prior, no_interactions)
    settings["constraints"] = Constraints.of(monotone, positive, bins, textbook=mode.textbook)
    return model_of(train_classifier(passes_over(data, options, scheduler), label, kinds, mode, row_weight, **settings))


def _check_columns(**columns: str | None) -> None:
    """Checks the options that each name one column."""
    given = {name: column for name, column in columns.items() if column is not None}
    for name, column in given.items():
        if not isinstance(column, Hashable):
            raise PusuError(
                tr(
                    "{name} takes the name of one of the data's columns, not a {type}.",
                    name=name,
                    type=type(column).__name__,
                )
            )
    if "group" in given and "time" in given:
        raise PusuError(
            tr(
                "{group} and {time} can't be used together. Use {group} if you will predict for new groups, or {time} "
                "if you will predict for later rows.",
                group=option("group"),
                time=option("time"),
            )
        )
    for name, other in product(given.keys() & {"group", "time"}, given.keys() & {"label", "row_weight"}):
        if folded(given[name]) == folded(given[other]):
            raise PusuError(
                tr(
                    '{option} and {other} both name "{given}". They need different columns.',
                    option=option(name),
                    other=option(other),
                    given=given[name],
                )
            )


def mode_of(
    textbook: bool, smoothing: float | None, variance: str | None, smooth_prior: bool, no_interactions: bool
) -> Mode:
    if smooth_prior and not textbook:
        raise PusuError(tr("{option} needs {other}.", option=option("smooth_prior"), other=option("textbook")))
    if not textbook and (smoothing is not None or variance is not None):
        raise PusuError(
            tr(
                "{smoothing} and {variance} can only be used with {textbook}. Without it, the smoothing is chosen "
                "from the data.",
                smoothing=option("smoothing"),
                variance=option("variance"),
                textbook=option("textbook"),
            )
        )
    if smoothing is not None and not (isinstance(smoothing, Real) and 0 <= smoothing <= 1e100):
        raise PusuError(
            tr(
                "{smoothing} takes a number from 0 to 1e100, not {given!r}.",
                smoothing=option("smoothing"),
                given=smoothing,
            )
        )
    if variance not in (None, "population", "sample"):
        raise PusuError(
            tr(
                '{variance} takes "population" or "sample", not {given!r}.',
                variance=option("variance"),
                given=variance,
            )
        )
    return Mode(
        bool(textbook),
        1.0 if smoothing is None else float(smoothing),
        variance or "population",
        bool(smooth_prior),
        bool(no_interactions) and not textbook,
    )


def train_classifier(
    passes: Passes,
    label: str,
    kinds: Mapping[str, str] | None,
    mode: Mode,
    row_weight: str | None = None,
    *,
    rescale_weights: bool = False,
    group: str | None = None,
    time: str | None = None,
    ignore_blanks: bool = False,
    tags: str | None = None,
    meaning: bool = False,
    encoder: PathLike | None = None,
    constraints: Constraints | None = None,
    advise: bool = True,
) -> Classifier:
    """Trains a classifier on data that is read in passes.

    Without `advise`, there is no warning about the data, and no time goes on an estimate of accuracy.
    """
    split_by, kinds = tuple(name for name in (group, time) if name is not None), dict(kinds or {})
    if group is not None:
        kinds = {name: kind for name, kind in kinds.items() if folded(name) != folded(group)} | {group: "ignore"}
    found = _first_pass(passes, Request(label, input_types(), row_weight, kinds, mode.textbook, split_by, tags))
    if found.weight < (1e-200 if rescale_weights else 1e-20) or found.weight > 1e200:
        raise PusuError(
            tr(
                'the weights in "{row_weight}" add up to {weight:g}, which is too extreme to compute with. Rescale '
                "them so that a typical weight is near 1.",
                row_weight=row_weight,
                weight=found.weight,
            )
        )
    if not (rescale_weights or mode.textbook) and found.weight <= MAX_MEAN_OF_SHARES * found.rows:
        rescale_weights = True  # As repeats, weights that add up to 1 would be a single row, and almost no evidence.
        if advise:
            message = tr(
                'the weights in "{column}" are too small to be numbers of rows, so they are rescaled to a mean of 1.'
            )
            note(message.format(column=row_weight))
    model_spec, splitter = ModelSpec.of(found, mode, found.rows / found.weight if rescale_weights else 1.0), None
    if model_spec.edges is not None:
        if constraints and constraints.monotone:
            raise needs_classes(option("monotone"), found.label)
        model_spec = regression.with_positions(model_spec, found.sample)
    model_spec = constraints.applied(model_spec, found.sample) if constraints else model_spec
    if meaning or encoder:
        meanings = Meaning.specs_for(model_spec.texts, found.sample, os.fspath(encoder) if encoder else None)
        model_spec = model_spec.with_features([*model_spec.features, *meanings])
    if group is not None:
        splitter = Splitter.by_group(found.sampled[0], found.sample)
        model_spec = replace(model_spec, ignored_columns={**model_spec.ignored_columns, splitter.column: "group"})
    elif time is not None:
        splitter = Splitter.by_time(found.sampled[0], found.kinds.get(found.sampled[0]), found.sample)
    if splitter and advise:
        diagnostics.warn_of_splitter(splitter, found.sample)
    if model_spec.tags:
        return train_tags(model_spec, found.sample, splitter, partial(count_labelled, passes), blanks=not ignore_blanks)
    sample = TrainingSample.of(model_spec, found.sample, splitter, found.reviewed)
    result = fitting.train(
        model_spec, sample, partial(count_labelled, passes), blanks=not ignore_blanks, estimated=advise
    )
    if model_spec.edges is not None:
        classifier = regression.with_errors(result, sample)
        if advise:
            regression.warn_about_training(classifier, sample)
    else:
        if advise:
            diagnostics.warn_about_training(result, sample)
        classifier = with_dependence(result.classifier, sample)
    return (
        classifier if time is None else replace(classifier, findings={**classifier.findings, "time": found.sampled[0]})
    )


def _first_pass(passes: Passes, request: Request) -> FirstPass:
    try:
        return passes.first_pass(request)
    except TooManyNumbers:
        if request.label_kind:
            raise
        return passes.first_pass(replace(request, kinds={**request.kinds, request.label: "number"}))


def _train_like(passes: Passes, model: Classifier, label: str | None, row_weight: str | None) -> Classifier:
    for name in label, row_weight:
        if name and folded(name) in map(folded, model.spec.kinds):
            raise PusuError(
                tr(
                    '"{name}" is a feature of the model given with {like}, so it can\'t have another role here. Name '
                    "another column, or leave out {like}.",
                    name=name,
                    like=option("like"),
                )
            )
    model_spec = spec_for_more_rows(model)
    model_spec = replace(model_spec, label=label or model_spec.label, row_weight=row_weight or model_spec.row_weight)
    return updates.like(model, model_spec, count_labelled(passes, model_spec))
