"""What a model has learned and forgotten since it was trained. Only each batch's size and digest are kept."""

from collections.abc import Mapping
from dataclasses import replace
from hashlib import blake2b
from typing import NamedTuple

from pusu.base.formatting import format_count
from pusu.base.translation import tr
from pusu.classifier.classifier import Classifier
from pusu.classifier.counts import Counts

FINDING = "history"
MAX_BATCHES = 1_000  # Beyond this, the oldest are added up under the two keys below.
EARLIER_LEARNED, EARLIER_FORGOTTEN = "learned", "forgotten"


class History(NamedTuple):
    trained: str | None  # The digest of the counts that training made. None while the model still has just those.
    batches: Mapping[str, float]  # By digest, oldest first: the rows learned, less the rows forgotten.

    @classmethod
    def of(cls, classifier: Classifier) -> "History":
        stored = classifier.findings.get(FINDING) or {"trained": None, "batches": {}}
        return cls(stored["trained"], {key: float(rows) for key, rows in stored["batches"].items()})

    @property
    def changed_rows(self) -> float:
        return sum(map(abs, self.batches.values()))

    @property
    def forgotten_rows(self) -> float:
        """How many forgotten rows came from the original training data, and not from a later `learn`."""
        return -sum(rows for rows in self.batches.values() if rows < 0)

    def has_learned(self, batch: str) -> bool:
        """Whether a batch with this digest is in the model."""
        rows = self.batches.get(batch, 0.0)
        return rows > 0 or (rows == 0 and batch == self.trained)

    def with_batch(self, batch: str, rows: float) -> "History":
        """The history after learning a batch, or after forgetting it if `rows` is negative."""
        batches = {**self.batches, batch: self.batches.get(batch, 0.0) + rows}
        if abs(batches[batch]) <= 1e-9 * abs(rows):
            del batches[batch]
        if len(batches) > MAX_BATCHES:
            oldest = batches.pop(next(key for key in batches if key not in (EARLIER_LEARNED, EARLIER_FORGOTTEN)))
            key = EARLIER_LEARNED if oldest > 0 else EARLIER_FORGOTTEN
            batches[key] = batches.get(key, 0.0) + oldest
        return History(self.trained, batches)

    def kept_in(self, classifier: Classifier) -> Classifier:
        findings = {name: found for name, found in classifier.findings.items() if name != FINDING}
        stored = {FINDING: {"trained": self.trained, "batches": dict(self.batches)}} if self.batches else {}
        return replace(classifier, findings=findings | stored)


def digest(counts: Counts) -> str:
    hashed = blake2b(repr(counts.classes.names).encode(), digest_size=8)
    for table in (counts.rows, *(table for tables in (*counts.tables, counts.label) for table in tables.values())):
        hashed.update(table.cells.tobytes())
        hashed.update(table.counts.tobytes())
    return hashed.hexdigest()


def stale_weights_warning(classifier: Classifier) -> str | None:
    """A warning if the weights were fitted on at most half of the rows that the model has now, or else None."""
    if classifier.weights is None:
        return None
    fitted, forgotten, rows = classifier.weights.rows, History.of(classifier).forgotten_rows, classifier.rows
    if (still_there := max(fitted - forgotten, 0.0)) > rows / 2:
        return None
    if forgotten:
        message = tr(
            "the weights were fitted on {fitted} rows, and only {left} of those are among the {rows} that the model "
            "has now. Run train on the current rows to fit them again."
        )
    else:
        message = tr(
            "the weights were fitted on {fitted} rows, and there are now {rows}. Run train on all the data to fit "
            "them again."
        )
    return message.format(fitted=format_count(fitted), left=format_count(still_there), rows=format_count(rows))
