"""The rows worth a person's time: labels that are probably wrong, or unlabelled rows that would teach the most."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, note, option, warn
from pusu.base.formatting import percent
from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr, trn
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, normalised
from pusu.classifier.predictions import with_input_columns
from pusu.classifier.reasons import runner_up, strongest_reasons
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.evaluation.variety import descriptions, representatives
from pusu.kinds.row_hashes import hashes_of_rows
from pusu.stats.arrays import Floats, Ints

REASONS = 3
POOL = 10  # Rows to label are chosen among this many times as many of the least certain.
MAX_TO_LABEL = 2_000
MAX_POOL = 5_000  # Every pair of them is compared.
_COLUMNS = {"row": pl.Int64, "label": pl.String, "prediction": pl.String, "probability": pl.Float64, "why": pl.String}


class Candidates(NamedTuple):
    """The best rows of some part of the data."""

    rows: int  # In that part.
    unlabelled: int
    labelled: Floats  # The weight of its rows in each class, and then of those whose label is no class.
    best: pl.DataFrame  # `_COLUMNS`, a `priority`, and a struct `kept` if any columns are kept.


def review(
    classifier: Classifier,
    source: Source,
    decision: DecisionRule,
    n: int,
    keep: Sequence[str],
    unlabelled: bool,
    skip: Source | None,
) -> pl.DataFrame:
    """A sheet with the input columns `keep`, and then `_COLUMNS`. No row of `skip` is given to label."""
    check_whole_number("n", n, 1)
    has_label = source.has(classifier.spec.label)
    if has_label and not unlabelled:
        found = _best(
            score_batches(classifier, source, decision, partial(_suspect_labels, n=n), labelled=True, keep=keep), n
        )
        # A file that is mostly blank is waiting for labels, unless the user says that it is the one that was learned.
        is_waiting = not found.labelled.any() or (found.unlabelled > found.rows / 2 and not decision.leave_one_out)
        if not is_waiting:
            _warn_if_training_data(classifier, found.labelled, decision)
            if not found.best.height:
                note(tr("the model agrees with every label."))
            if found.unlabelled:
                note(
                    trn(
                        "{count:,} row has no label. {option} chooses the rows to label next.",
                        "{count:,} rows have no label. {option} chooses the rows to label next.",
                        found.unlabelled,
                        option=option("unlabelled", True),
                    )
                )
            return _output(found.best, [source.find(name) for name in keep])
        if found.labelled.any():
            message = tr(
                "most rows have no label, so these are the ones to label next. To check the existing labels of "
                "training data instead, add {option}."
            )
            note(message.format(option=option("leave_one_out", True)))
    return _rows_to_label(classifier, source, n, keep, skip)


def _rows_to_label(
    classifier: Classifier, source: Source, n: int, keep: Sequence[str], skip: Source | None
) -> pl.DataFrame:
    """The sheet of rows to label. It has every column that training reads, so it can be learned once filled in."""
    if n > MAX_TO_LABEL:
        message = tr(
            "{option} can list at most {most:,} rows to label. Label and learn those, and then run review again."
        )
        raise PusuError(message.format(option=option("n"), most=MAX_TO_LABEL))
    model_spec, size = classifier.spec, min(POOL * n, MAX_POOL)
    groups = [name for name, why in model_spec.ignored_columns.items() if why == "group"]
    read = filter(None, [*model_spec.kinds, *groups, classifier.findings.get("time"), model_spec.row_weight])
    keep = list(dict.fromkeys(map(source.find, [*keep, *filter(source.has, read)])))
    has_label = source.has(model_spec.label)
    done = model_spec.batches(skip, tr("Reading"), labelled=False) if skip else ()
    skipped = np.concatenate([np.empty(0, np.int64), *(hashes_of_rows(model_spec.kinds, batch) for batch in done)])
    work = partial(_uncertain_rows, size=size, has_label=has_label, skipped=skipped)
    pool = _best(score_batches(classifier, source, DecisionRule(), work, labelled=has_label, keep=keep), size).best
    if not pool.height:
        note(tr("{name} has no rows without a label.", name=source.name))
        return _output(pool, keep)
    chosen, covered = representatives(pool["described"].struct.unnest(), pool["priority"].to_numpy(), n)
    why = [
        trn(
            "{why}; similar to {count:,} other candidate",
            "{why}; similar to {count:,} other candidates",
            others,
            why=why,
        )
        if others
        else why
        for why, others in zip(pool["why"].gather(chosen), (covered - 1).tolist(), strict=True)
    ]
    return _output(pool[chosen].with_columns(why=pl.Series(why)), [])


def _suspect_labels(scored: ScoredBatch, n: int) -> Candidates:
    """The `n` rows with the least probable labels, among those whose label is not the likeliest class."""
    scores, labels = scored.scores(), scored.targets
    posterior, log_total = normalised(scores)
    likeliest, every = scores.argmax(axis=1), np.arange(len(scores))
    own = np.where(labels.classes >= 0, scores[every, labels.classes], -np.inf)
    suspects = np.flatnonzero((labels.weights > 0) & (own < scores[every, likeliest]))
    surprise = log_total[suspects] - own[suspects]
    rows, surprise = (part[np.argsort(-surprise, kind="stable")[:n]] for part in (suspects, surprise))

    written, why = [scored.batch.cell(scored.spec.label, row) for row in rows], []
    if len(rows):
        against = np.where(labels.classes >= 0, labels.classes, runner_up(scores, likeliest))[rows]
        part = replace(scored, batch=scored.batch.take(rows))
        reasons = strongest_reasons(part, scores[rows], likeliest[rows], REASONS, against)
        for row, *evidence in zip(rows, *reasons, strict=True):
            k, shown = labels.classes[row], tr(", ").join(f'"{each}"' for each in evidence if each) or tr("the prior")
            if k < 0:
                message = tr("the label is not a class of the model; the prediction is based on {evidence}")
            elif posterior[row, k] < 1e-4:
                message = tr("the label's probability is under 0.01%; the prediction is based on {evidence}")
            else:
                message = tr("the label's probability is {percent:.2g}%; the prediction is based on {evidence}")
            why.append(message.format(evidence=shown, percent=100 * posterior[row, k]))
    size = len(scored.classifier.classes) + 1
    totals = np.bincount(labels.classes % size, labels.weights, size).astype(float)
    unlabelled = np.count_nonzero(scored.batch.labels(scored.spec.label).codes < 0)
    return Candidates(len(scores), int(unlabelled), totals, _frame(scored, rows, posterior, written, why, surprise))


def _uncertain_rows(scored: ScoredBatch, size: int, has_label: bool, skipped: Ints) -> Candidates:
    """Margin sampling: the rows whose two likeliest classes are closest in probability."""
    scores, labels = scored.scores(), scored.classifier.classes.labels
    posterior, every = normalised(scores)[0], np.arange(len(scores))
    first = scores.argmax(axis=1)
    second = runner_up(scores, first)
    uncertainty = 1 - posterior[every, first] + posterior[every, second]
    rows = np.flatnonzero(scored.batch.labels(scored.spec.label).codes < 0) if has_label else every
    if len(skipped):
        rows = rows[~np.isin(hashes_of_rows(scored.spec.kinds, scored.batch)[rows], skipped)]
    rows = rows[np.argsort(-uncertainty[rows], kind="stable")[:size]]
    why = [
        tr(" or ").join(
            f"{labels[k]} ({percent(posterior[row, k], 0)})" for k in dict.fromkeys([first[row], second[row]])
        )
        for row in rows
    ]
    frame = _frame(scored, rows, posterior, [None] * len(rows), why, uncertainty[rows])
    if len(rows):
        described = descriptions(scored.classifier, scored.batch.take(rows), posterior[rows])
        frame = frame.with_columns(described.to_struct("described"))
    return Candidates(len(scores), 0, np.zeros(1), frame)


def _frame(
    scored: ScoredBatch, rows: Ints, posterior: Floats, labels: list[str | None], why: list[str], priority: Floats
) -> pl.DataFrame:
    names = [str(scored.classifier.classes.labels[k]) for k in posterior[rows].argmax(axis=1)]
    frame = pl.DataFrame([rows + 1, labels, names, posterior[rows].max(axis=1), why], _COLUMNS, orient="col")
    kept = [scored.batch.kept[rows].to_struct("kept")] if scored.batch.kept.width else []
    return frame.with_columns(pl.Series("priority", priority, pl.Float64), *kept)


def _best(parts: Iterable[Candidates], most: int) -> Candidates:
    """Joins the parts in order, holding no more than `most` rows. A tie goes to the earlier row."""
    rows, unlabelled, labelled, best = 0, 0, np.zeros(1), pl.DataFrame(schema=_COLUMNS)
    for part in parts:
        if part.best.height:
            numbered = part.best.with_columns(pl.col("row") + rows)
            best = pl.concat([best, numbered], how="vertical_relaxed") if best.height else numbered
            best = best.sort("priority", descending=True, maintain_order=True).head(most)
        rows, unlabelled, labelled = rows + part.rows, unlabelled + part.unlabelled, labelled + part.labelled
    return Candidates(rows, unlabelled, labelled, best)


def _output(best: pl.DataFrame, kept_names: Sequence[str]) -> pl.DataFrame:
    """The review sheet. `kept_names` gives the header of the kept columns if there are no rows."""
    kept = best["kept"].struct.unnest() if "kept" in best else pl.DataFrame(schema=dict.fromkeys(kept_names, pl.String))
    return with_input_columns(kept, best.select(*_COLUMNS).get_columns())


def _warn_if_training_data(classifier: Classifier, labelled: Floats, decision: DecisionRule) -> None:
    if not decision.leave_one_out and np.allclose(labelled, [*classifier.counts.sizes, 0]):
        message = tr(
            "these seem to be the rows that the model learned. It has learned their wrong labels too, so it will miss "
            "many of them. Add {option}."
        )
        warn(message.format(option=option("leave_one_out", True)))
