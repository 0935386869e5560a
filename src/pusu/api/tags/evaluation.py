"""How well a model of tags does on labelled rows."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pusu.base.errors import PusuError, listed, option, warn
from pusu.base.formatting import format_count, percent
from pusu.base.translation import sentences, tr
from pusu.classifier.decisions import DecisionRule, lowest_flagged
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.classifier.spec import rest_of
from pusu.classifier.tags import Tagger
from pusu.data.source import Source
from pusu.display.blocks import Block, Figure, Figures, Table
from pusu.display.result import Result
from pusu.evaluation.evaluation import ClassScore
from pusu.evaluation.learned import warn_if_training_data
from pusu.stats.arrays import Floats, as_count, ratio

MAX_LINES = 30
BINS = 10


@dataclass(frozen=True)
class TagEvaluation(Result):
    rows: float
    micro_f1: float
    macro_f1: float  # The mean over the tags that occurred or were predicted.
    precision: float | None  # Micro-averaged, as the recall is.
    recall: float | None
    accuracy: float  # The share of rows whose every tag is right.
    log_loss: float  # The mean over rows and tags.
    ece: float  # Σ |predicted − true tags| over bins of probability, as a share of the predicted tags.
    threshold: float
    tags: Mapping[str, ClassScore]

    def _blocks(self) -> list[Block]:
        both = tr(
            "precision {precision}, recall {recall}", precision=percent(self.precision), recall=percent(self.recall)
        )
        overall = [
            (tr("Rows"), format_count(self.rows), ""),
            (tr("Micro F1"), f"{self.micro_f1:.3f}", both),
            (tr("Macro F1"), f"{self.macro_f1:.3f}", ""),
            (tr("Accuracy"), percent(self.accuracy), tr("share of rows with every tag right")),
            (tr("Log loss"), f"{self.log_loss:.3f}", tr("averaged over rows and tags")),
            (tr("Calibration error"), percent(self.ece), ""),
        ]
        scored = [(tag, score) for tag, score in self.tags.items() if score.f1 is not None]
        heading = tr("tag") if len(scored) <= MAX_LINES else tr("the {count} hardest tags", count=MAX_LINES)
        if len(scored) > MAX_LINES:
            scored = sorted(scored, key=lambda item: item[1].f1 or 0)[:MAX_LINES]
        lines = [
            (tag, format_count(s.rows), percent(s.precision), percent(s.recall), f"{s.f1:.2f}") for tag, s in scored
        ]
        header = heading, tr("rows"), tr("precision"), tr("recall"), "F1"
        return [Figures([Figure(*each) for each in overall]), Table(header, lines)]


class _Sums(NamedTuple):
    """Weighted sums over some rows."""

    overall: Floats  # Rows, rows that are wholly right, and log loss.
    by_tag: Floats  # True, predicted, and both × tags.
    bins: Floats  # Probability and true tags × bins.
    unknown: Mapping[str, float]  # The rows of tags that the model lacks.


def evaluate_tags(tagger: Tagger, source: Source, decision: DecisionRule, threshold: float) -> TagEvaluation:
    overall, by_tag, bins = np.zeros(3), np.zeros((3, len(tagger.tags))), np.zeros((2, BINS))
    unknown: dict[str, float] = defaultdict(float)
    for part in score_batches(
        tagger.reader, source, decision, lambda scored: _sums(tagger, scored, threshold), labelled=True
    ):
        overall, by_tag, bins = overall + part.overall, by_tag + part.by_tag, bins + part.bins
        for tag, rows in part.unknown.items():
            unknown[tag] += rows
    if not overall[0]:
        raise PusuError(tr("{file} has no rows to evaluate on.", file=source.name))
    if unknown:
        cause = "" if by_tag[0].any() else tr("Are they separated as in training, by {option}?", option=option("tags"))
        warn(
            sentences(
                tr(
                    "the data has tags that the model never learned, and they count as missed: {tags}.",
                    tags=listed(sorted(unknown), 5),
                ),
                cause,
            )
        )
    first, tagged = tagger.tags[0], by_tag[0, 0]  # The reader is the first tag's model.
    warn_if_training_data(tagger.reader, source, {first: tagged, rest_of(first): overall[0] - tagged}, decision)
    counts = dict(zip(tagger.tags, by_tag.T, strict=True)) | {tag: np.array([n, 0, 0]) for tag, n in unknown.items()}
    tags = {tag: ClassScore.of(*own) for tag, own in counts.items()}
    micro = ClassScore.of(*np.sum(list(counts.values()), axis=0))
    return TagEvaluation(
        rows=as_count(overall[0]),
        micro_f1=micro.f1 or 0.0,
        macro_f1=float(np.mean([score.f1 for score in tags.values() if score.f1 is not None] or [0.0])),
        precision=micro.precision,
        recall=micro.recall,
        accuracy=float(overall[1] / overall[0]),
        log_loss=float(overall[2] / overall[0] / len(tagger.tags)),
        ece=float(ratio(np.abs(bins[0] - bins[1]).sum(), bins[0].sum())),
        threshold=threshold,
        tags=tags,
    )


def _sums(tagger: Tagger, scored: ScoredBatch, threshold: float) -> _Sums:
    probabilities, weights = tagger.probabilities(scored), scored.targets.weights
    rows, codes, names = scored.batch.tags(scored.spec.label, scored.spec.tags or "")
    places = {tag: index for index, tag in enumerate(tagger.tags)}
    columns = np.array([places.get(name, -1) for name in names], int)[codes]
    true = np.zeros((len(weights), len(places) + 1), bool)  # The last column is for tags that the model lacks.
    true[rows, columns] = True
    true, has_unknown, predicted = true[:, :-1], true[:, -1], probabilities >= lowest_flagged(threshold)

    loss = -np.log(np.where(true, probabilities, 1 - probabilities).clip(min=1e-15)).sum(axis=1)
    overall = np.array([weights.sum(), weights @ ((true == predicted).all(axis=1) & ~has_unknown), weights @ loss])
    bins = np.minimum(probabilities * BINS, BINS - 1).astype(int).ravel()
    by_bin = [np.bincount(bins, (weights[:, None] * each).ravel(), BINS) for each in (probabilities, true)]
    totals = zip(names, np.bincount(codes, weights[rows], len(names)).tolist(), strict=True)
    unknown = {name: total for name, total in totals if name not in places and total}
    return _Sums(
        overall, np.array([weights @ each for each in (true, predicted, true & predicted)]), np.array(by_bin), unknown
    )
