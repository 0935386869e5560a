"""What a model of tags is, in a few lines."""

from dataclasses import dataclass, fields, replace

import numpy as np

from pusu.base.translation import sentences, tr
from pusu.classifier.spec import ALL_ROWS
from pusu.classifier.summary import Summary
from pusu.classifier.tags import Tagger
from pusu.stats.arrays import as_count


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
