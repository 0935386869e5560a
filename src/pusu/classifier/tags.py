"""A model of tags as one two-class model for each tag: the tag against the rest, all from one set of counts.

The counts have a class for each tag, and the class `ALL_ROWS`. The rest is all the rows less the tag's.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, option
from pusu.base.translation import sentences, tr
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier, TagFit
from pusu.classifier.counts import Counts
from pusu.classifier.decisions import DecisionOptions, DecisionRule, lowest_flagged, probability
from pusu.classifier.predictions import with_kept
from pusu.classifier.scoring import ScoredBatch
from pusu.classifier.spec import ALL_ROWS, rest_of
from pusu.classifier.summary import Summary
from pusu.data.source import Source
from pusu.stats.arrays import Floats, as_count
from pusu.stats.count_table import KEY_MASK, CountTable

DEFAULT_THRESHOLD = 0.5
MAX_TAGS = 1_000
MAX_KEPT_CELLS = 20_000_000  # Of all the tags' models. Past this, each is made again for every chunk of rows.


def against_the_rest(counts: Counts, tag: str) -> Counts:
    """The two-class counts. Raises `NegativeCount` if the tag has counts that no row has."""
    classes, names = Classes.of((name, name) for name in (tag, rest_of(tag))), counts.classes.names

    def part(table: CountTable, source: str, target: str) -> CountTable:
        kept = table.indices_of_class(names.index(source) if source in names else len(names))
        cells = table.cells[kept] & KEY_MASK | classes.names.index(target)
        return replace(table, cells=cells, counts=table.counts[kept], vocabulary=None)

    def split(table: CountTable) -> CountTable:
        if table.pooled:
            return table
        rest = part(table, ALL_ROWS, rest_of(tag)) - part(table, tag, rest_of(tag))
        return replace(rest + part(table, tag, tag), vocabulary=table.vocabulary)

    tables = tuple({name: split(table) for name, table in each.items()} for each in counts.tables)
    both = Counts(classes, split(counts.rows), tables)
    occurring = Classes.of((name, name) for name, size in zip(classes.names, both.sizes, strict=True) if size)
    return replace(both.within(occurring), folds=tuple(against_the_rest(fold, tag) for fold in counts.folds))


def tag_names(counts: Counts) -> list[str]:
    return [name for name in counts.classes.names if name != ALL_ROWS]


def threshold_of(options: DecisionOptions) -> float:
    """A tag is predicted from this probability up."""
    return DEFAULT_THRESHOLD if (given := options.get("threshold")) is None else probability(given, "threshold")


def check_tags(counts: Counts, label: str) -> None:
    if not 0 < (number := len(tag_names(counts))) <= MAX_TAGS:
        message = tr(
            'that makes {count:,} tags in "{label}", and a model takes 1 to {limit:,}. Nothing was changed. '
            "Check {option}, or drop the rarest tags."
        )
        raise PusuError(message.format(count=number, label=label, limit=MAX_TAGS, option=option("tags")))


@dataclass(frozen=True, eq=False)
class Tagger:
    """Wraps the counts of all the tags. Whatever works on classes works on `model_of(tag)`."""

    classifier: Classifier  # Its spec has tags. It is never scored itself.

    @cached
    def tags(self) -> list[str]:
        return tag_names(self.classifier.counts)

    @cached
    def sizes(self) -> dict[str, float]:
        """The rows of each tag, and of `ALL_ROWS`."""
        return dict(zip(self.classifier.classes.names, self.classifier.counts.sizes.tolist(), strict=True))

    def find(self, tag: object, place: str) -> str:
        """The tag that a user named."""
        tags = Classes.of((name, name) for name in self.tags)
        return tags.names[tags.index(tag, place, "tag")]

    @cached
    def _kept(self) -> dict[str, Classifier]:
        return {}

    def model_of(self, tag: str) -> Classifier:
        """A tag that was learned after training has the model's shared weights, as a new class does."""
        if tag in self._kept:
            return self._kept[tag]
        whole = self.classifier
        fit = whole.tag_fits.get(tag) or TagFit(whole.spec.features, whole.weights)
        model = Classifier(
            replace(whole.spec, features=fit.features, tag=tag), against_the_rest(whole.counts, tag), fit.weights
        )
        if not self._kept or (len(self._kept) + 1) * model.counts.cells <= MAX_KEPT_CELLS:
            self._kept[tag] = model
        return model

    @property
    def reader(self) -> Classifier:
        """Any tag's model reads rows as all the others do, and has the same totals to test them for drift."""
        return self.model_of(self.tags[0])

    def scored_for(self, tag: str, scored: ScoredBatch) -> ScoredBatch:
        """The rows that `reader` has read, under one tag's model."""
        if tag == scored.spec.tag:
            return scored
        spec = replace(scored.spec, tag=tag)
        batch = spec.labelled(scored.batch) if scored.decision.leave_one_out else scored.batch
        return ScoredBatch(self.model_of(tag), spec, batch, scored.decision)

    def probabilities(self, scored: ScoredBatch) -> Floats:
        """Rows × tags."""
        table = np.empty((scored.batch.rows, len(self.tags)))
        for index, tag in enumerate(self.tags):
            own = self.scored_for(tag, scored)
            table[:, index] = own.posterior()[:, own.classifier.classes.names.index(tag)]
        return table

    def chosen(self, probabilities: Floats, threshold: float) -> pl.Series:
        """A list of tags for each row."""
        rows, columns = np.nonzero(probabilities >= lowest_flagged(threshold))
        chosen = pl.DataFrame({"row": rows, "prediction": pl.Series(self.tags).gather(columns)})
        every = pl.DataFrame({"row": np.arange(len(probabilities))})
        lists = every.join(chosen.group_by("row").agg("prediction"), "row", "left", maintain_order="left")
        return lists["prediction"].fill_null([])

    def predictions(
        self,
        source: Source,
        decision: DecisionRule,
        threshold: float,
        *,
        keep: Sequence[str],
        rank: object,
        score: Callable[..., Iterator[Any]],
    ) -> Iterator[pl.DataFrame]:
        """The table that `pusu predict` writes: a batch at a time, unless the rows are to be ranked."""
        ranked_by = None if rank is None else f"p_{self.find(rank, option('rank'))}"

        def frame(kept: pl.DataFrame, probabilities: Floats) -> pl.DataFrame:
            joined = self.chosen(probabilities, threshold).list.join(self.classifier.spec.tags or "")
            by_tag = pl.DataFrame(probabilities, [f"p_{tag}" for tag in self.tags], orient="row")
            return with_kept(kept, [joined.replace("", None), *by_tag])

        frames = score(
            self.reader, source, decision, lambda rows: frame(rows.batch.kept, self.probabilities(rows)), keep=keep
        )
        if (first := next(frames, None)) is None:  # Data without rows still gets a header.
            kept = pl.DataFrame(schema={source.find(name): pl.String for name in keep})
            yield frame(kept, np.empty((0, len(self.tags))))
        elif ranked_by:
            whole = pl.concat([first, *frames], how="vertical_relaxed")
            yield whole.sort(whole[ranked_by], descending=True, maintain_order=True)
        else:
            yield first
            yield from frames


@dataclass(frozen=True)
class TagSummary(Summary):
    """`classes` are the tags, and a column's weight is its mean over them."""

    expected_f1: float | None = None  # Micro-averaged.

    @classmethod
    def of_tags(cls, tagger: Tagger) -> "TagSummary":
        model, estimate = tagger.reader, tagger.classifier.estimate
        shared = [fit.weights.shared for fit in tagger.classifier.tag_fits.values() if fit.weights]
        if model.weights and shared:
            mean = np.mean(shared, axis=0)
            model = replace(
                model, weights=replace(model.weights, classes=(), shared=mean, by_class=np.empty((len(mean), 0)))
            )
        summary = Summary.of(model)
        return replace(
            cls(**{field.name: getattr(summary, field.name) for field in fields(summary)}),
            rows=as_count(tagger.sizes[ALL_ROWS]),
            classes=list(tagger.tags),
            class_rows=[as_count(tagger.sizes[tag]) for tag in tagger.tags],
            estimated_by=estimate.method if estimate else None,
            expected_f1=estimate.accuracy if estimate else None,
        )

    def _expectation(self) -> list[str]:
        message = tr("There are {tags:,} tags, and a row has {mean:.1f} on average.")
        size = message.format(tags=len(self.classes), mean=sum(self.class_rows) / self.rows)
        if self.expected_f1 is None:
            return [sentences(size, tr("The F1 to expect is unknown: evaluate on rows that the model hasn't learned."))]
        expected = tr("Expect a micro F1 of about {f1:.2f}, by {method}.", f1=self.expected_f1, method=self._method())
        return [sentences(size, expected), tr("That assumes that new rows come from the same source as these.")]
