"""A model of tags as one two-class model for each tag: the tag against the rest, all from one set of counts.

The counts have a class for each tag, and the class `ALL_ROWS`. The rest is all the rows less the tag's.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from pusu.base.cached import cached
from pusu.base.errors import PusuError, command_line, option
from pusu.base.translation import sentences, tr
from pusu.classifier.classes import Classes
from pusu.classifier.classifier import Classifier, Weights
from pusu.classifier.counts import Counts
from pusu.classifier.decisions import DecisionOptions, DecisionRule, lowest_flagged, probability_option
from pusu.classifier.predictions import with_input_columns
from pusu.classifier.scoring import ScoredBatch
from pusu.classifier.spec import ALL_ROWS, rest_of
from pusu.classifier.summary import Summary
from pusu.data.source import Source
from pusu.kinds.kind import Feature, FeatureSpec
from pusu.kinds.text.by_tag import TextByTag
from pusu.kinds.text.text import TokenisedBatch
from pusu.stats.arrays import Floats, as_count, log
from pusu.stats.count_table import KEY_MASK, CountTable
from pusu.stats.targets import subtract_counts

DEFAULT_THRESHOLD = 0.5
MAX_TAGS = 1_000
MAX_CACHED_CELLS = 20_000_000  # The total for the tags' own models. Those beyond it are rebuilt when needed.


def one_vs_rest_counts(counts: Counts, tag: str) -> Counts:
    """The counts of one tag against the rest. Raises `NegativeCount` if the tag's counts exceed those of all rows."""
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
    return replace(both.within(occurring), folds=tuple(one_vs_rest_counts(fold, tag) for fold in counts.folds))


def tag_names(counts: Counts) -> list[str]:
    return [name for name in counts.classes.names if name != ALL_ROWS]


def threshold_of(options: DecisionOptions) -> float:
    """The probability at which a tag is predicted."""
    return DEFAULT_THRESHOLD if (given := options.get("threshold")) is None else probability_option(given, "threshold")


def one_tag_at_a_time(what: str) -> PusuError:
    way = option("tag") if command_line.get() else "`model.tag(name)`"
    message = tr("{what} works on one tag at a time, and this model has several. Choose one with {way}.")
    return PusuError(message.format(what=what, way=way))


def check_tags(counts: Counts, label: str) -> None:
    if not 0 < (number := len(tag_names(counts))) <= MAX_TAGS:
        message = tr(
            '"{label}" would have {count:,} tags, and a model can have from 1 to {limit:,}. Nothing was changed. '
            "Check {option}, or drop the rarest tags."
        )
        raise PusuError(message.format(count=number, label=label, limit=MAX_TAGS, option=option("tags")))


class TagFit(NamedTuple):
    """What training chose for one tag against the rest."""

    features: tuple[FeatureSpec, ...]
    weights: Weights | None


@dataclass(frozen=True, eq=False)
class Tagger(Classifier):
    """A classifier of tags. It is stored and updated like any other. For anything else, use `model_of(tag)`."""

    fits: Mapping[str, TagFit] = field(default_factory=dict)

    @property
    def rows(self) -> float:
        return self.sizes[ALL_ROWS]

    @cached
    def features(self) -> list[Feature]:
        raise one_tag_at_a_time(tr("this"))

    @cached
    def tags(self) -> list[str]:
        return tag_names(self.counts)

    @cached
    def sizes(self) -> dict[str, float]:
        """The rows of each tag, and of `ALL_ROWS`."""
        return dict(zip(self.classes.names, self.counts.sizes.tolist(), strict=True))

    def find(self, tag: object, place: str) -> str:
        """The tag that a user named."""
        tags = Classes.of((name, name) for name in self.tags)
        return tags.names[tags.index(tag, place, "tag")]

    def _fit_of(self, tag: str) -> TagFit:
        """A tag's features and weights. A tag that was learned after training gets the model's shared weights."""
        return self.fits.get(tag) or TagFit(self.spec.features, self.weights)

    @cached
    def _cached_models(self) -> dict[str, Classifier]:
        return {}

    def model_of(self, tag: str) -> Classifier:
        if tag in self._cached_models:
            return self._cached_models[tag]
        features, weights = self._fit_of(tag)
        model = Classifier(
            replace(self.spec, features=features, tag=tag), one_vs_rest_counts(self.counts, tag), weights
        )
        if not self._cached_models or (len(self._cached_models) + 1) * model.counts.cells <= MAX_CACHED_CELLS:
            self._cached_models[tag] = model
        return model

    @property
    def reader(self) -> Classifier:
        """A two-class model for reading rows and testing drift. Every tag's model would do, so it is the first one."""
        return self.model_of(self.tags[0])

    def scored_for(self, tag: str, scored: ScoredBatch) -> ScoredBatch:
        """The rows that `reader` has read, under one tag's model."""
        if (model := self.model_of(tag)) is scored.classifier:
            return scored
        spec = replace(scored.spec, tag=tag)
        batch = spec.labelled(scored.batch) if scored.decision.leave_one_out else scored.batch
        return ScoredBatch(model, spec, batch, scored.decision)

    def probabilities(self, scored: ScoredBatch) -> Floats:
        """Rows × tags."""
        if scored.decision.leave_one_out or not self._text_scorers:
            log_odds = self._log_odds(scored)
        else:
            scored = replace(scored, batch=TokenisedBatch(scored.batch))
            only_texts = len(self._text_scorers) == len(self.spec.features)
            log_odds = self._prior_log_odds if only_texts else self._without_tokens._log_odds(scored)
            log_odds = sum((text.log_odds(scored.batch) for text in self._text_scorers.values()), log_odds)
        return np.exp(-np.logaddexp(0, -log_odds))

    def _log_odds(self, scored: ScoredBatch) -> Floats:
        """Rows × tags, from each tag's own model. A tag that every row has is certain."""
        table = np.full((scored.batch.rows, len(self.tags)), np.inf)
        for index, tag in enumerate(self.tags):
            own = self.scored_for(tag, scored)
            scores, names = own.scores(), own.classifier.classes.names
            if not np.isfinite(scores).all():
                own.posterior()  # This refuses a row for which both classes are impossible.
            if len(names) == 2:
                table[:, index] = scores[:, names.index(tag)] - scores[:, 1 - names.index(tag)]
        return table

    @cached
    def _prior_log_odds(self) -> Floats:
        tagged, added = np.array([self.sizes[tag] for tag in self.tags]), self.prior_pseudocount
        rest = subtract_counts(np.full(len(tagged), self.rows), tagged)
        return log(tagged + added) - log(np.where(rest > 0, rest + added, 0))

    @cached
    def _text_scorers(self) -> dict[int, TextByTag]:
        """The text features by their index.

        Each scores all tags at once, so no tag needs its own copy of the counts.
        """
        places = [place for place, spec in enumerate(self.spec.features) if TextByTag.can_score(spec)]
        fits = [self._fit_of(tag) for tag in self.tags]
        pairs = (Classes((tag, rest_of(tag)), (tag, rest_of(tag))) for tag in self.tags)
        weights = [fit.weights.within(pair) for fit, pair in zip(fits, pairs, strict=True) if fit.weights]
        if not weights:  # Textbook mode.
            return {}
        by_class, intercepts = map(np.array, zip(*weights, strict=True))
        term_weights = self.by_feature(by_class.mean(axis=2).T)
        intercept_shares = (intercepts[:, 0] - intercepts[:, 1]) / len(self.spec.kinds)
        return {
            place: TextByTag(
                [fit.features[place] for fit in fits],
                self.counts.tables[place],
                self.classes.names.index(ALL_ROWS),
                term_weights[place][0],
                intercept_shares,
            )
            for place in places
        }

    @cached
    def _without_tokens(self) -> "Tagger":
        """The same model, in which `_text_scorers` give no evidence."""
        tables = (
            self._text_scorers[i].without_tokens if i in self._text_scorers else own
            for i, own in enumerate(self.counts.tables)
        )
        return replace(self, counts=replace(self.counts, tables=tuple(tables)))

    def most_probable_tag(self, probabilities: Floats) -> str:
        """For the probabilities of one row."""
        return self.tags[int(probabilities.argmax())]

    def predicted_tags(self, probabilities: Floats, threshold: float) -> pl.Series:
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
            joined = self.predicted_tags(probabilities, threshold).list.join(self.spec.tags or "")
            by_tag = pl.DataFrame(probabilities, [f"p_{tag}" for tag in self.tags], orient="row")
            return with_input_columns(kept, [joined.replace("", None), *by_tag])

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
    """The summary of a model of tags. `classes` are the tags, and a column's weight is its mean over them."""

    expected_f1: float | None = None  # Micro-averaged.

    @classmethod
    def of_tags(cls, tagger: Tagger) -> "TagSummary":
        model, estimate = tagger.reader, tagger.estimate
        shared = [fit.weights.shared for fit in tagger.fits.values() if fit.weights]
        if model.weights and shared:
            mean = np.mean(shared, axis=0)
            model = replace(
                model, weights=replace(model.weights, classes=(), shared=mean, by_class=np.empty((len(mean), 0)))
            )
        summary = Summary.of(model)
        return replace(
            cls(**{field.name: getattr(summary, field.name) for field in fields(summary)}),
            rows=as_count(tagger.rows),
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
