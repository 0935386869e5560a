"""Compares new rows with a model's counts: all of them for `drift`, and a sample of each batch while predicting."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache, partial, reduce
from typing import NamedTuple

import numpy as np

from pusu.base.errors import PusuError, command_line, listed, note, warn
from pusu.base.formatting import printable, shortened
from pusu.base.parallel import parallel_imap
from pusu.base.translation import sentences, tr, trn
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule
from pusu.classifier.scoring import Result, ScoredBatch, score_batches
from pusu.data.batch import Batch
from pusu.data.source import Source
from pusu.evaluation.drift import ColumnDrift, Drift
from pusu.kinds.kind import Kind
from pusu.kinds.reference import MIN_PSI, Sample, changed_share, share_differs
from pusu.stats.arrays import Floats, Ints
from pusu.stats.contingency import psi

ALPHA = 0.001  # The chance of a false alarm, at most. The Bonferroni correction shares it among the columns' tests.
MIN_ROWS = 10  # While predicting, a smaller batch is not tested for drift,
SAMPLE_ROWS, SAMPLE_TEXT_BYTES = 1_000, 64_000  # and a larger one than this is sampled.
SUSPECT_PSI = MIN_PSI / 2
MAX_MONITORED_COLUMNS = 200  # While predicting. Testing a column takes much longer than scoring it.
LARGE_BATCH, LARGE_TEXT_BYTES, BATCH_STRIDE = 10_000, 1 << 20, 4


class _Counts(NamedTuple):
    """The counts of the new rows so far."""

    rows: int = 0
    no_evidence: int = 0
    first_without_evidence: str = ""  # Its place in the data.
    # For each column: the rows' weight, their squared weights, the blank rows' weight, and then its reference's counts.
    columns: Sequence[Floats] = ()

    def plus(self, other: "_Counts") -> "_Counts":
        both = self.columns and other.columns and list(map(np.add, self.columns, other.columns))
        return _Counts(
            self.rows + other.rows,
            self.no_evidence + other.no_evidence,
            self.first_without_evidence or other.first_without_evidence,
            both or self.columns or other.columns,
        )


def drift(classifier: Classifier, source: Source) -> Drift:
    spec, weight = classifier.spec, classifier.spec.row_weight
    if weight and not source.has(weight):
        message = tr('the model\'s rows were weighted by "{column}", which {file} lacks. Each of its rows counts once.')
        note(message.format(column=weight, file=source.name))
        weight = None

    def count(batch: Batch) -> _Counts:
        weights = batch.weights(weight) if weight else np.ones(batch.rows)
        columns = [_count_column(column, batch, np.arange(batch.rows), weights) for column in classifier.columns]
        return _count_rows(ScoredBatch(classifier, spec, batch, DecisionRule()), columns)

    with_weight = replace(spec, kinds={**spec.kinds, weight: "number"}) if weight else spec
    batches = classifier.chunks(with_weight.batches(source, tr("Comparing"), labelled=False))
    counts = reduce(_Counts.plus, parallel_imap(count, batches), _Counts())
    if not counts.rows:
        raise PusuError(tr("{file} has no rows to compare with those that the model learned.", file=source.name))
    columns = _column_drifts(classifier, classifier.columns, counts)
    return Drift(counts.rows, counts.no_evidence, [name for name in columns if columns[name].drifted], columns)


def monitored(
    classifier: Classifier,
    source: Source,
    decision: DecisionRule,
    work: Callable[[ScoredBatch], Result],
    *,
    keep: Iterable[str] = (),
) -> Iterator[Result]:
    """Like `score_batches`, and then gives one warning if columns have drifted or rows have no evidence.

    If a large first batch has no drift, the data is not sorted, so only some of the later batches are sampled.
    """
    counts, stride, tested = _Counts(), 1, cache(partial(_monitored_columns, classifier))

    def sampled(batch: Batch) -> list[Floats]:
        is_testable = batch.rows >= MIN_ROWS and not classifier.spec.row_weight  # The new rows' weights aren't read.
        return _count_sample(classifier, tested(), batch) if is_testable else []

    def in_thread(scored: ScoredBatch) -> tuple[Result, ScoredBatch, list[Floats]]:
        """The batches that are sampled whatever the stride are sampled here, so that no thread waits for it."""
        return work(scored), scored, [] if scored.index % BATCH_STRIDE else sampled(scored.batch)

    for result, scored, columns in score_batches(classifier, source, decision, in_thread, keep=keep):
        index, batch = scored.index, scored.batch
        if index == 0:
            is_large = batch.rows >= LARGE_BATCH or _text_bytes(batch, classifier.spec.texts) >= LARGE_TEXT_BYTES
        elif index == 1 and is_large and not _drifted(classifier, tested(), counts):
            stride = BATCH_STRIDE
        if stride == 1 and index % BATCH_STRIDE:
            columns = sampled(batch)
        counts = counts.plus(_count_rows(scored, columns))
        yield result
    if warning := sentences(*_warnings(classifier, tested() if counts.columns else [], counts)):
        warn(printable(warning))


def _monitored_columns(classifier: Classifier) -> list[Kind]:
    """The columns with the most weight. In textbook mode all have the same weight, so all are monitored."""
    if len(classifier.columns) <= MAX_MONITORED_COLUMNS or classifier.weights is None:
        return classifier.columns
    weights = Counter[str]()
    for spec, own in zip(classifier.spec.features, classifier.term_weights, strict=True):
        weights.update(dict.fromkeys(spec.columns, np.abs(own).sum()))
    heaviest = dict(weights.most_common(MAX_MONITORED_COLUMNS))
    return [column for column in classifier.columns if column.spec.column in heaviest]


def _count_sample(classifier: Classifier, tested: Sequence[Kind], batch: Batch) -> list[Floats]:
    """Each column's counts, from a sample. Where that is not clearly stable, all rows are counted, as `drift` does."""
    rows, every = _sampled_rows(batch, classifier.spec.texts), np.arange(batch.rows)

    def counted(column: Kind) -> Floats:
        sampled = _count_column(column, batch, rows, np.full(len(rows), batch.rows / len(rows)))
        if len(rows) == batch.rows or not sampled[0]:
            return sampled
        was, now = _learned_blank_share(column), min(sampled[2] / sampled[0], 1)
        of_blanks = psi(np.array([was, 1 - was]) * len(rows), np.array([now, 1 - now]) * len(rows))
        is_stable = max(column.reference.compare(sampled[3:], ALPHA).psi, float(of_blanks)) < SUSPECT_PSI
        return sampled if is_stable else _count_column(column, batch, every, np.ones(batch.rows))

    return list(map(counted, tested))


def _learned_blank_share(column: Kind) -> float:
    return max(0.0, round(float(1 - column.filled_rows.sum() / column.sizes.sum()), 9))  # In this order, never −0.


def _text_bytes(batch: Batch, texts: Sequence[str]) -> int:
    return sum(int(batch.sizes(column).sum()) for column in texts)


def _sampled_rows(batch: Batch, texts: Sequence[str]) -> Ints:
    """A random sample of the batch's rows, with a fixed seed. It is random since a file may be sorted or periodic."""
    size = min(max(batch.rows * SAMPLE_TEXT_BYTES // (_text_bytes(batch, texts) + 1), MIN_ROWS), SAMPLE_ROWS)
    if size >= batch.rows:
        return np.arange(batch.rows)
    return np.sort(np.random.default_rng(0).choice(batch.rows, size, replace=False))


def _drifted(classifier: Classifier, tested: Sequence[Kind], counts: _Counts) -> dict[str, ColumnDrift]:
    """The columns that have drifted, unless none of them has weight."""
    columns = {
        name: each
        for name, each in (_column_drifts(classifier, tested, counts) if counts.columns else {}).items()
        if each.drifted
    }
    return columns if any(each.has_weight for each in columns.values()) else {}


def _warnings(classifier: Classifier, tested: Sequence[Kind], counts: _Counts) -> Iterator[str]:
    if drifted := _drifted(classifier, tested, counts):
        first, *others = (name for name, each in drifted.items() if each.has_weight)
        names = listed(map(shortened, [first, *others]))
        details = "pusu drift" if command_line.get() else "`Model.drift`"
        message = tr("drift in {columns}, so predictions may be off. In {first}: {change}. For more, see {command}.")
        yield message.format(columns=names, first=shortened(first), change=drifted[first].change, command=details)
        if weightless := [shortened(name) for name, each in drifted.items() if not each.has_weight]:
            yield tr("There is drift in {columns} too, but the model gives that no weight.", columns=listed(weightless))
    if rows := counts.no_evidence:
        values = {"columns": listed(map(shortened, classifier.spec.kinds), 3), "place": counts.first_without_evidence}
        if counts.rows == 1:
            yield tr("the row has no evidence in {columns}, so its prediction is only the prior.", **values)
        else:
            yield trn(
                "{count:,} of {rows:,} rows has no evidence in {columns}, so its prediction is only the prior "
                "({place}).",
                "{count:,} of {rows:,} rows have no evidence in {columns}, so their prediction is only the prior "
                "(first at {place}).",
                rows,
                rows=counts.rows,
                **values,
            )


def _count_rows(scored: ScoredBatch, columns: Sequence[Floats]) -> _Counts:
    rows = scored.rows_without_evidence()
    return _Counts(scored.batch.rows, len(rows), scored.batch.place(int(rows[0])) if len(rows) else "", columns)


def _count_column(column: Kind, batch: Batch, rows: Ints, weights: Floats) -> Floats:
    blank = column.missing(column.spec.column, batch)[rows]
    if blank.all() and not batch.provided(column.spec.column).any():  # No dict has this key: it was not asked about.
        weights = weights * 0
    values = column.reference.count(Sample(batch, rows[~blank], weights[~blank]))
    # Not `@`, after which the threads of BLAS would spin on the cores that are scoring.
    return np.concatenate([[weights.sum(), np.square(weights).sum(), weights[blank].sum()], values])


def _column_drifts(classifier: Classifier, tested: Sequence[Kind], counts: _Counts) -> dict[str, ColumnDrift]:
    alpha, learned_rows = ALPHA / 2 / max(len(tested), 1), float(classifier.counts.sizes.sum())
    weighted, columns = classifier.columns_with_weight, {}
    for column, own in zip(tested, counts.columns, strict=True):
        weight, squares, blank = own[:3].tolist()
        was = _learned_blank_share(column)
        now = min(blank / weight, 1.0) if weight else 1.0
        values = column.reference.compare(own[3:], alpha)
        is_clock = column.input_type == "number" and column.spec.column == classifier.findings.get("time")
        changes = [values.shift] if values.shift and not is_clock else []  # A week's number is meant to move on.
        if weight and share_differs(was, learned_rows, now, weight**2 / squares, alpha):
            changes.append(changed_share(tr("blank"), now, was, "rows"))
        change, name = tr("; ").join(changes) or None, column.spec.column
        columns[name] = ColumnDrift(
            values.psi, values.unseen, now, was, bool(changes), change, name in weighted, values.bins
        )
    return dict(sorted(columns.items(), key=lambda item: (not item[1].drifted, -item[1].psi)))
