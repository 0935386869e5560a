"""A text's evidence for every tag against the rest, as one product: texts × tokens times tokens × tags."""

from collections.abc import Sequence

import numpy as np

from pusu.base.parallel import even_slices
from pusu.data.batch import Batch
from pusu.kinds.kind import FeatureSpec
from pusu.kinds.text.postings import find, sum_by_text
from pusu.kinds.text.presence import SUMS, cell_values, entropy_weights
from pusu.kinds.text.text import TABLES, Text
from pusu.stats.arrays import Floats, ratio
from pusu.stats.count_table import CountTable, Tables
from pusu.stats.targets import subtract_counts

CELLS_AT_ONCE = 1 << 17  # Tokens × tags.


class TextByTag:
    """Gives what each tag's own `Text` would, and reads only the counts of the tokens in the batch."""

    def __init__(
        self, specs: Sequence[FeatureSpec], tables: Tables, all_rows: int, weights: Floats, intercepts: Floats
    ) -> None:
        """Every class but `all_rows` is a tag, and has a spec, a weight for the term, and an intercept."""
        self.spec, self.tables, self.all_rows, self.intercepts = specs[0], tables, all_rows, intercepts
        self.tags = len(specs)
        sum_weights = np.array([spec.settings["weights"] for spec in specs], float).T * weights
        self.sum_weights = dict(zip(TABLES, sum_weights.reshape(len(TABLES), SUMS, -1), strict=True))
        self.balance = {
            name: ratio(
                tables[f"{name} present"].class_totals(self.tags + 1)[all_rows] / 2,
                self._tag_and_rest(tables[name].class_totals(self.tags + 1)[None]),
            )
            for name in TABLES
        }

    @staticmethod
    def can_score(spec: FeatureSpec) -> bool:
        return spec.kind == "text"

    @property
    def without_tokens(self) -> Tables:
        return {**self.tables, **dict.fromkeys(("words", *TABLES), CountTable(np.empty(0, np.int64), np.empty(0)))}

    def log_odds(self, batch: Batch) -> Floats:
        """The log odds, as texts × tags. A text that has a known token gets the intercept too."""
        log_odds, observed = np.zeros((batch.rows, self.tags)), np.zeros(batch.rows, bool)
        for name, postings in zip(TABLES, Text.postings_by_row(self.spec, batch)[0], strict=True):
            found = find(postings, self.tables[name])
            found, amounts = found[found >= 0], np.ones(len(postings.cells))
            sums, known = np.zeros_like(log_odds), np.zeros(batch.rows)
            for span in even_slices(len(found), CELLS_AT_ONCE // self.tags):
                values = self._values(name, self.tables[name].matrix(found[span], self.tags + 1)).ravel()
                table = CountTable((self.tables[name].keys[found[span], None] | np.arange(self.tags)).ravel(), values)
                more_sums, more_known = sum_by_text(postings, amounts, table, values, (batch.rows, self.tags))
                sums += more_sums
                known += more_known
            log_odds += sums / np.sqrt(1 + known)[:, None]
            observed |= known > 0
        return log_odds + observed[:, None] * self.intercepts

    def _values(self, name: str, counts: Floats) -> Floats:
        """Tokens × tags: a token's value for the tag, less its value for the rest."""
        balanced = self._tag_and_rest(counts) * self.balance[name]
        c_log_c = balanced * np.log(np.where(balanced > 0, balanced, 1))
        entropy_weight = entropy_weights(balanced.sum(axis=0).clip(min=1e-300), c_log_c.sum(axis=0), 2)
        tagged, rest = cell_values(balanced, entropy_weight, self.sum_weights[name])
        return tagged - rest

    def _tag_and_rest(self, counts: Floats) -> Floats:
        """Turns counts of rows × classes into 2 × rows × tags: with the tag, and without it."""
        tagged = np.delete(counts, self.all_rows, axis=1)
        return np.array([tagged, subtract_counts(counts[:, [self.all_rows]], tagged)])
