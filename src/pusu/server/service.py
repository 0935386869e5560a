"""One model's answers to rows that came as JSON. Nothing here knows HTTP."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any, cast
from uuid import uuid4

from pusu.base.errors import PusuError, PusuWarning, captured_warnings, option
from pusu.base.formatting import shortened
from pusu.base.translation import tr, translatable
from pusu.classifier.classes import Label
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionOptions, DecisionRule, ServeOptions
from pusu.classifier.predictions import UncertaintyOutputs
from pusu.classifier.regressor import Regressor
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.classifier.tags import DEFAULT_THRESHOLD, Tagger, threshold_of
from pusu.data.batch import Batch
from pusu.data.source import Source, open_source
from pusu.data.table import folded
from pusu.explain.explain import explain, one_row
from pusu.explain.explanation import Explanation
from pusu.regression.explanation import NumberExplanation, explain_number
from pusu.regression.predictions import Outputs
from pusu.regression.scoring import ScoredNumbers, refuse_class_options
from pusu.server.inputs import inputs_of

Row = dict[str, Any]

MAX_BODY_BYTES = 8 << 20
ROW_EXAMPLE = '{"column": value, ...}'
MAX_ROWS = 10_000
MAX_CELLS = 2_000_000  # Rows × classes in an answer, and rows × columns in a request.
MAX_UNKNOWN_NAMES = 10  # More than this are dropped without a warning of their own.
NO_EVIDENCE = translatable("the row has no value that the model knows, so the prediction is only the prior.")


class TooLarge(PusuError):
    """A request that is past a limit."""


class Service:
    """Predicts with one model. It never changes, so a request that begins with one model ends with it."""

    has_tags = False

    def __init__(self, classifier: Classifier, options: DecisionOptions, labels: Sequence[Label] = ()) -> None:
        self.classifier, self.labels = classifier, labels or classifier.classes.labels
        deciding: dict[str, Any] = dict(options)
        coverage, novelty = deciding.pop("coverage", None), deciding.pop("novelty", False)
        self.decision = DecisionRule.deployed(classifier, cast(DecisionOptions, deciding)).for_predicting()
        self.uncertainty = UncertaintyOutputs.of(classifier, self.decision, coverage, novelty)
        self.inputs = inputs_of(classifier)
        self.max_rows = max(1, min(MAX_ROWS, MAX_CELLS // max(len(self.labels), len(self.inputs))))
        self.loaded = datetime.now(UTC).isoformat(timespec="seconds")
        self.version = uuid4().hex  # A form holds this, so that a change of model is noticed.
        self.example = {each.name: each.example for each in self.inputs if each.example is not None}
        spec = classifier.spec
        self._types = {folded(each.name): each.type for each in self.inputs}
        self._unused = {folded(name) for name in (*spec.ignored_columns, spec.label, spec.row_weight or spec.label)}
        self._warm_up()

    def predict(self, rows: list[Row]) -> list[Row]:
        """`prediction` and `posterior` for each row. `warnings` about the whole request go with the first."""
        with captured_warnings() as warnings:
            batches = list(score_batches(self.classifier, self._source(rows), self.decision, self._answers))
        answers = [each for batch in batches for each in batch]
        if warnings and answers:
            answers[0]["warnings"] = [*_messages(warnings), *answers[0].get("warnings", ())]
        return answers

    def _answers(self, scored: ScoredBatch) -> list[Row]:
        (chosen, posterior), choices = scored.decided(), (*self.labels, None)
        answers: list[Row] = [
            {"prediction": choices[k], "posterior": dict(zip(self.labels, line, strict=True))}
            for k, line in zip(chosen.tolist(), posterior.tolist(), strict=True)
        ]
        if self.uncertainty.lowest_covered is not None:
            for each, indices in zip(answers, self.uncertainty.covering_classes(posterior).to_list(), strict=True):
                each["classes"] = [self.labels[k] for k in indices]
        if self.uncertainty.novelty:
            for each, novelty in zip(answers, self.uncertainty.novelty_of(scored).tolist(), strict=True):
                each["novelty"] = novelty
        for row in scored.rows_without_evidence().tolist():
            answers[row]["warnings"] = [tr(NO_EVIDENCE)]
        return answers

    def read(self, row: Row) -> Batch:
        """A row as the model reads it. A cell that can't be scored is refused."""
        with captured_warnings():
            scored = one_row(self.classifier, self._source([row]), self.decision, None)
            scored.scores()
        return scored.batch

    def explain(self, row: Row, tag: str | None = None) -> tuple[Explanation | NumberExplanation, list[str]]:
        """The explanation, and any warnings."""
        with captured_warnings() as warnings:
            scored = one_row(self.classifier, self._source([row]), self.decision, None)
            return self._explanation(scored, tag), _messages(warnings)

    def _explanation(self, scored: ScoredBatch, tag: str | None) -> Explanation | NumberExplanation:
        return explain(self._explained(scored, tag))

    def _explained(self, scored: ScoredBatch, tag: str | None) -> ScoredBatch:
        if tag:
            raise PusuError(tr("this model has classes, not tags. Leave out ?tag=."))
        return scored

    def _source(self, rows: list[Row]) -> Source:
        """Opens a request's rows. Only dicts are accepted, since the library would read a string as a path."""
        if len(rows) > self.max_rows:
            message = tr("the request has {rows:,} rows, and the limit is {limit:,}. Send it in parts.")
            raise TooLarge(message.format(rows=len(rows), limit=self.max_rows))
        types: dict[str, str | None] = {}  # By name, as the request spells it. None if the model doesn't read it.
        unknown: list[str] = []
        used = []
        for number, row in enumerate(rows, 1):
            if not isinstance(row, dict):
                message = tr("row {number} is not an object. Send {example}, or a list of those.")
                raise PusuError(message.format(number=number, example=ROW_EXAMPLE))
            for name, value in row.items():
                if name not in types:
                    types[name] = self._types.get(key := folded(name))
                    if types[name] is None and key not in self._unused and len(unknown) < MAX_UNKNOWN_NAMES:
                        unknown.append(shortened(name, 100))
                if isinstance(value, dict | list) and (input_type := types[name]):
                    _check_nested(value, input_type, number, name)
            used.append({name: value for name, value in row.items() if types[name]})
        if unknown:  # The library warns of these, and suggests the closest column.
            used[0] |= dict.fromkeys(unknown)
        return open_source(used).expecting(self.classifier.spec.kinds)

    def _warm_up(self) -> None:
        """Builds the tables and loads the compiled loops, so that no request waits for them."""
        with captured_warnings():
            for rows in [self.example], [self.example] * 2:
                list(
                    score_batches(
                        self.classifier, self._source(rows[: self.max_rows]), self.decision, ScoredBatch.scores
                    )
                )
            self.explain(self.example)
        self.predict([{}])


class TagService(Service):
    """Serves a model of tags. `prediction` is a list of tags, and `posterior` has each tag's own probability."""

    has_tags = True

    def __init__(self, tagger: Tagger, options: DecisionOptions) -> None:
        for name in (name for name, value in options.items() if value and name != "threshold"):
            message = tr("a model of tags is served with {threshold} only, and not {option}.")
            raise PusuError(message.format(threshold=option("threshold"), option=option(name)))
        self._tagger, self._threshold = tagger, threshold_of(options)
        super().__init__(tagger.reader, {}, tagger.tags)

    def _answers(self, scored: ScoredBatch) -> list[Row]:
        probabilities = self._tagger.probabilities(scored)
        rows = zip(
            self._tagger.predicted_tags(probabilities, self._threshold).to_list(), probabilities.tolist(), strict=True
        )
        return [{"prediction": tags, "posterior": dict(zip(self.labels, line, strict=True))} for tags, line in rows]

    def _explained(self, scored: ScoredBatch, tag: str | None) -> ScoredBatch:
        """Explains a tag against the rest, or by default the row's likeliest tag, with the decision of `predict`."""
        tagger = self._tagger
        name = tagger.find(tag, tr("the request")) if tag else tagger.most_probable_tag(tagger.probabilities(scored))
        own = tagger.scored_for(name, scored)
        if self._threshold == DEFAULT_THRESHOLD:
            return own
        positive = own.classifier.classes.names.index(name)
        return replace(own, decision=replace(own.decision, positive=positive, threshold=self._threshold))


class NumberService(Service):
    """Serves a model of a number. With a coverage, `low` and `high` are the prediction's range."""

    def __init__(self, classifier: Classifier, options: DecisionOptions) -> None:
        refuse_class_options(options, classifier.spec.label)
        asked = cast(ServeOptions, options)
        self.outputs = Outputs.of(Regressor(classifier), asked.get("coverage"), asked.get("novelty", False))
        super().__init__(classifier, asked | {"coverage": None})

    def _answers(self, scored: ScoredBatch) -> list[Row]:
        columns = self.outputs.columns(ScoredNumbers(self.outputs.regressor, scored))
        rows = zip(*(column.tolist() for column in columns), strict=True)
        answers = [dict(zip(self.outputs.names, row, strict=True)) for row in rows]
        for row in scored.rows_without_evidence().tolist():
            answers[row]["warnings"] = [tr("the row has no value that the model knows, so this is only the average.")]
        return answers

    def _explanation(self, scored: ScoredBatch, tag: str | None) -> NumberExplanation:
        numbers = ScoredNumbers(self.outputs.regressor, self._explained(scored, tag))
        return explain_number(numbers, self.outputs.coverage)


def service_of(classifier: Classifier, options: DecisionOptions) -> Service:
    if classifier.spec.edges is not None:
        return NumberService(classifier, options)
    return TagService(classifier, options) if isinstance(classifier, Tagger) else Service(classifier, options)


def _check_nested(value: Row | list[Any], input_type: str, row: int, column: str) -> None:
    items = {"text": (str,), "vector": (int, float)}.get(input_type)
    if isinstance(value, list) and items and all(type(item) in items for item in value):
        return
    found = tr("a list") if isinstance(value, list) else tr("an object")
    wanted = {"text": tr("a string"), "vector": tr("a list of numbers")}.get(
        input_type, tr("one {kind}", kind=tr(input_type))
    )
    message = tr('row {row}: "{column}" is {found}, and takes {wanted}. Send several rows as a list of objects.')
    raise PusuError(message.format(row=row, column=column, found=found, wanted=wanted))


def _messages(warnings: list[PusuWarning]) -> list[str]:
    """The distinct texts of a request's warnings, which go into its response and not into the log."""
    return list(dict.fromkeys(map(str, warnings)))
