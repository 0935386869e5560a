"""How the kind `text` scores one table of tokens (units, pairs or character n-grams).

A token's count c in a class is balanced: scaled as if every class had the same amount of text. It gives four values:
ln(1 + c / α) for a small and a large pseudocount α, and each of those times the token's entropy weight,
1 − H(class | token) / ln(classes). A text's score is a weighted total of its four sums, over √(1 + its known tokens).
"""

import numpy as np

from pusu.base.jit import inline, kernel
from pusu.kinds.text.postings import find, sum_by_text
from pusu.stats.arrays import Bools, Floats, Ints, ratio
from pusu.stats.count_table import ROUNDING, CountTable
from pusu.stats.targets import Targets, subtract_counts

SMALL_ALPHA, LARGE_ALPHA = 0.3, 10.0  # Pseudocounts.
SUMS = 4


def normalised_presence(postings: CountTable, rows: int) -> tuple[Floats, Floats]:
    """Each text's number of distinct tokens, and what it adds to each one's count: 2¹⁶ / √(that number)."""
    distinct = np.bincount(postings.classes, minlength=rows).astype(float)
    return distinct, np.round(65_536 / np.sqrt(distinct.clip(min=1)))  # Integers, so that forgetting undoes learning.


def entropy_weights(total: Floats, c_log_c: Floats, classes: int) -> Floats:
    """Each token's weight, from its Σ c and Σ c · ln c: 1 if it is in one class only, and 0 if it is uniform."""
    return 1 - (np.log(total) - c_log_c / total) / float(np.log(max(classes, 2)))


def cell_values(balanced: Floats, entropy_weight: Floats, weights: Floats) -> Floats:
    small = (weights[0] + weights[2] * entropy_weight) * np.log1p(balanced / SMALL_ALPHA)
    return small + (weights[1] + weights[3] * entropy_weight) * np.log1p(balanced / LARGE_ALPHA)


class Presence:
    def __init__(self, counts: CountTable, presences: float, classes: int) -> None:
        self.counts, self.classes = counts, classes
        self.totals = counts.class_totals(classes)
        self.balanced_total = presences / classes  # Each class's total once it is balanced.

    def values(self, weights: Floats) -> Floats:
        """The four values of each cell, weighted and summed."""
        values, balance = np.empty(len(self.counts.cells)), ratio(self.balanced_total, self.totals)
        for span, part in self.counts.parts():
            balanced = part.counts * balance[part.classes]
            total, c_log_c = part.by_key(balanced), part.by_key(balanced * np.log(balanced))
            values[span] = cell_values(balanced, part.by_cell(entropy_weights(total, c_log_c, self.classes)), weights)
        return values

    def scores(self, postings: CountTable, values: Floats, rows: int) -> tuple[Floats, Floats]:
        """Texts × classes, and each text's number of known tokens."""
        sums, known = sum_by_text(postings, np.ones(len(postings.cells)), self.counts, values, (rows, self.classes))
        return sums / np.sqrt(1 + known)[:, None], known

    def sums_left_out(self, postings: CountTable, loo: Targets) -> tuple[Floats, Floats]:
        """Texts × classes × the four sums, and each text's number of known tokens."""
        sums, known = self._leave_one_out_sums(postings, loo, postings.classes.astype(np.int64), len(loo.classes))
        return sums / np.sqrt(1 + known)[:, None, None].astype(np.float32), known

    def by_posting(
        self, postings: CountTable, weights: Floats, values: Floats, loo: Targets | None
    ) -> tuple[Floats, Bools]:
        """Postings × classes, which add up to the texts' scores, and whether each posting's token is known."""
        if loo:
            sums, found = self._leave_one_out_sums(postings, loo, np.arange(len(postings.cells)), len(postings.cells))
            table, known = sums @ weights, found > 0
        else:
            indices = np.repeat(find(postings, self.counts), np.diff(postings.starts))
            table, known = self.counts.matrix(indices, self.classes, values), indices >= 0
        return table / np.sqrt(1 + postings.class_totals(0, known * 1.0))[postings.classes, None], known

    def _leave_one_out_sums(self, postings: CountTable, loo: Targets, slots: Ints, size: int) -> tuple[Floats, Floats]:
        distinct, share = normalised_presence(postings, len(loo.classes))
        taken = loo.weights * share
        own = np.column_stack(
            [taken, ratio(self.balanced_total, subtract_counts(self.totals[loo.classes], taken * distinct))]
        )
        sums, known = np.zeros((size, self.classes, SUMS), np.float32), np.zeros(size)
        _sum_left_out(
            (find(postings, self.counts), postings.starts, postings.classes, slots),
            (self.counts.starts, self.counts.classes, self.counts.counts, ratio(self.balanced_total, self.totals)),
            loo.classes,
            own,
            sums,
            known,
        )
        return sums, known


@inline
def _log_terms(balanced: float) -> tuple[float, float, float]:
    """ln(1 + c / α) for each pseudocount α, and c · ln c for the entropy."""
    log_small, log_large = (
        np.log(np.float32(1 + balanced / SMALL_ALPHA)),
        np.log(np.float32(1 + balanced / LARGE_ALPHA)),
    )
    return log_small, log_large, balanced * np.log(balanced) if balanced > 0 else 0.0


@kernel
def _sum_left_out(
    postings: tuple[Ints, Ints, Ints, Ints],
    table: tuple[Ints, Ints, Floats, Floats],
    own_classes: Ints,
    own: Floats,
    sums: Floats,
    known: Floats,
) -> None:
    """Adds each posting's four values to `sums[its slot]`. Only the text's own class is recomputed.

    `postings`: each token's index in the table, where its postings start, their texts, and their slots.
    `table`: where each token's cells start, their classes, their counts, and each class's balancing factor.
    `own[text]`: what the text added to each of its tokens, and its class's balancing factor without it.
    """
    (found, posting_starts, texts, slots), (starts, classes, counts, balance) = postings, table
    max_entropy = np.log(max(len(balance), 2))
    logs, parts = np.empty((len(balance), 2), np.float32), np.empty(len(balance))  # For the token's cells.
    places = np.zeros(len(balance), np.int64)
    for token in range(len(found)):
        if found[token] < 0:
            continue
        first, last = starts[found[token]], starts[found[token] + 1]
        text = texts[posting_starts[token]]
        if last - first == 1 and classes[first] == own_classes[text] and counts[first] == own[text, 0]:
            continue  # Half of all tokens are in one text only.
        total = c_log_c = 0.0
        for cell in range(first, last):
            balanced, at = counts[cell] * balance[classes[cell]], cell - first
            logs[at, 0], logs[at, 1], parts[at] = _log_terms(balanced)
            total, c_log_c, places[classes[cell]] = total + balanced, c_log_c + parts[at], cell
        for posting in range(posting_starts[token], posting_starts[token + 1]):
            text, slot = texts[posting], np.uint64(slots[posting])
            own_class, total_left, c_log_c_left, at = own_classes[text], total, c_log_c, -1
            if first <= places[own_class] < last and classes[places[own_class]] == own_class:
                count, at = counts[places[own_class]], places[own_class] - first
                left = (count - own[text, 0]) * own[text, 1] if count > own[text, 0] * (1 + ROUNDING) else 0.0
                if left == 0 and total - count * balance[own_class] <= 1e-12 * total:
                    continue  # No other text has it, to rounding.
                counted = logs[at, 0], logs[at, 1]
                logs[at, 0], logs[at, 1], part = _log_terms(left)
                total_left, c_log_c_left = total + left - count * balance[own_class], c_log_c + part - parts[at]
            entropy_weight = np.float32(1 - (np.log(total_left) - c_log_c_left / total_left) / max_entropy)
            known[slot] += 1
            for index in range(np.uint64(last - first)):
                k, log_small, log_large = classes[np.uint64(first) + index], logs[index, 0], logs[index, 1]
                sums[slot, k, 0] += log_small
                sums[slot, k, 1] += log_large
                sums[slot, k, 2] += log_small * entropy_weight
                sums[slot, k, 3] += log_large * entropy_weight
            if at >= 0:
                logs[at, 0], logs[at, 1] = counted
