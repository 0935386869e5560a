"""The table that `pusu predict` writes."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pusu.base.errors import PusuError, option
from pusu.base.quantities import check_whole_number
from pusu.base.translation import tr
from pusu.classifier.calibration import Calibration
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier
from pusu.classifier.decisions import DecisionRule, Number, lowest_flagged, normalised, posterior_of, target_rate_option
from pusu.classifier.novelty import Novelty
from pusu.classifier.reasons import strongest_reasons
from pusu.classifier.scoring import ScoredBatch, score_batches
from pusu.data.source import Source
from pusu.stats.arrays import Floats, Ints

MAX_REASONS = 100
Reasons = list[pl.Series]


def labels_of(classes: Classes, name: str) -> pl.Series:
    """The class labels as a Series of one type, with a null at the end so that index −1 means no prediction."""
    typed = classes.array.dtype != object
    return pl.Series(name, [*(classes.labels if typed else map(str, classes.labels)), None])


def with_input_columns(kept: pl.DataFrame, columns: Sequence[pl.Series]) -> pl.DataFrame:
    """Input columns and then those of the result. An input column is renamed if the result has its name."""
    taken = {column.name for column in columns}
    for name in [name for name in kept.columns if name in taken]:
        free = f"{name} (input)"
        while free in taken or free in kept.columns:
            free += " (input)"
        kept = kept.rename({name: free})
    return pl.DataFrame([*kept, *columns])


class UncertaintyOutputs(NamedTuple):
    """The optional outputs that say how far to trust a prediction: its prediction set, and its novelty score."""

    lowest_covered: float | None = None  # A class is listed if it is the likeliest, or has at least this probability.
    novelty: Novelty | None = None

    @classmethod
    def of(
        cls, classifier: Classifier, decision: DecisionRule, coverage: Number | None, novelty: bool
    ) -> "UncertaintyOutputs":
        if coverage is None:
            return cls(None, Calibration.needed_for("novelty", classifier).novelty if novelty else None)
        share = target_rate_option(coverage, "coverage")
        if decision.exact_prior:
            message = tr(
                "{coverage} was calibrated in training without {prior}, so the two can't be combined. Leave out one "
                "of them."
            )
            raise PusuError(message.format(prior=option("prior"), coverage=option("coverage")))
        calibration = Calibration.needed_for("coverage", classifier)
        return cls(calibration.lowest_covered(share), calibration.novelty if novelty else None)

    def covering_classes(self, posterior: Floats) -> pl.Series:
        """Each row's prediction set, as a list of class indices with the likeliest first."""
        covered = posterior >= lowest_flagged(self.lowest_covered)
        covered[np.arange(len(posterior)), DecisionRule().decide(posterior)] = True
        rows, indices = np.nonzero(covered)
        pairs = pl.DataFrame({"row": rows, "class": indices[np.lexsort((-posterior[covered].round(12), rows))]})
        return pairs.group_by("row", maintain_order=True).agg("class")["class"]

    def novelty_of(self, scored: ScoredBatch) -> Floats:
        """Each row's novelty score. It always uses the model's own prior, since a prior makes no row more unusual."""
        assert self.novelty
        scores = scored.classifier.scores(scored.batch, scored.loo) if scored.decision.exact_prior else scored.scores()
        return self.novelty.of_rows(scored.classifier, scored.batch, scores, scored.loo)

    def columns(self, scored: ScoredBatch | None) -> Iterator[pl.Series]:
        """The output columns `classes` and `novelty`, if they were asked for. They are empty if `scored` is None."""
        if self.lowest_covered is not None:
            lists = pl.Series(dtype=pl.List(pl.String))
            if scored:
                names = dict(enumerate(map(str, scored.classifier.classes.labels)))
                lists = self.covering_classes(scored.posterior()).list.eval(pl.element().replace_strict(names))
            yield lists.list.join(";").alias("classes")
        if self.novelty:
            yield pl.Series("novelty", self.novelty_of(scored) if scored else [], pl.Float64)


def predictions(
    classifier: Classifier,
    source: Source,
    decision: DecisionRule,
    *,
    keep: Sequence[str],
    joint: bool,
    rank: object | None,
    reasons: int = 0,
    top: int | None = None,
    coverage: Number | None = None,
    novelty: bool = False,
    score: Callable[..., Iterator[Any]] = score_batches,
) -> Iterator[pl.DataFrame]:
    """Yields the table a batch at a time, or whole if it is ranked. Data with no rows gives one empty frame."""
    check_whole_number("reasons", reasons, 0, MAX_REASONS)
    if top is not None:
        check_whole_number("top", top, 1)
    uncertainty = UncertaintyOutputs.of(classifier, decision, coverage, novelty)
    classes, labels = classifier.classes, labels_of(classifier.classes, "prediction")
    ranked_by = None if rank is None else classes.index(rank, option("rank"))
    reason_names = [f"reason_{number + 1}" for number in range(reasons)]

    def named(prefix: str, table: Floats) -> pl.DataFrame:
        return pl.DataFrame(table, [f"{prefix}_{label}" for label in classes.labels], orient="row")

    def likeliest(scores: Floats, posterior: Floats) -> Iterator[pl.Series]:
        """The `top` classes and their probabilities.

        They are ranked by log score, since small probabilities round to 0.
        """
        order = np.argsort((scores.max(axis=1, keepdims=True) - scores).clip(max=1e290).round(11), kind="stable")
        for place, indices in enumerate(order.T[:top], 1):
            yield labels.gather(indices).alias(f"top_{place}")
            yield pl.Series(f"top_{place}_p", posterior[np.arange(len(indices)), indices])

    def frame(
        kept: pl.DataFrame, chosen: Ints, details: Iterable[pl.Series], log_joint: Floats | None, why: Reasons
    ) -> pl.DataFrame:
        columns = [labels.gather(chosen), *details]
        if log_joint is not None:
            columns += [*named("log_joint", log_joint), pl.Series("log_evidence", normalised(log_joint)[1])]
        columns += map(pl.Series.alias, why, reason_names)
        return with_input_columns(kept, columns)

    def chunk(scored: ScoredBatch) -> tuple[pl.DataFrame, Floats]:
        """The rows of the table, and the probabilities to rank them by."""
        scored = scored.keeping_tokens() if reasons else scored
        scores = scored.scores()
        posterior = posterior_of(scores, scored.batch)
        chosen = decision.decide(posterior)
        why = strongest_reasons(scored, scores, chosen, len(reason_names)) if reasons else []
        details = [*uncertainty.columns(scored), *(likeliest(scores, posterior) if top else named("p", posterior))]
        rows = frame(scored.batch.kept, chosen, details, scored.log_joint() if joint else None, why)
        return rows, np.empty(0) if ranked_by is None else posterior[:, ranked_by].copy()

    chunks = score(classifier, source, decision, chunk, keep=keep)
    first = next(chunks, None)
    if first is None:
        none, kept = np.empty((0, len(classes))), pl.DataFrame(schema={source.find(name): pl.String for name in keep})
        empty = [*uncertainty.columns(None), *(likeliest(none, none) if top else named("p", none))]
        yield frame(kept, np.empty(0, int), empty, none if joint else None, [pl.Series(dtype=pl.String)] * reasons)
    elif ranked_by is not None:
        frames, keys = zip(first, *chunks, strict=True)
        yield pl.concat(frames, how="vertical_relaxed").sort(
            pl.Series(np.concatenate(keys)), descending=True, maintain_order=True
        )
    else:
        yield first[0]
        yield from (rows for rows, _ in chunks)
