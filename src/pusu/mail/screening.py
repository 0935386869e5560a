"""Scoring mail that is only presumed to be good, each message by a model that has not learned it.

An inbox that nobody tidies holds spam. Its messages are still the best guide to what the owner's good mail looks like,
so each is scored with the others counted as ham (leave-one-out). Those that lean to spam are then left out of the
counts, so that they don't vouch for each other, and all are scored again.
"""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from pusu.mail.scoring import Formula
from pusu.mail.store import Store
from pusu.mail.tokens import FIELDS, PackedKeys

MAX_ROUNDS = 15
# Messages above these log odds are left out of the counts. A collection with some obvious spam probably has more that
# is less obvious. So in an untidy collection only clearly good mail is counted, but always at least MIN_COUNTED_SHARE
# of the messages.
TIDY_LIMIT, UNTIDY_LIMIT, MIN_COUNTED_SHARE = -1.0, -5.0, 0.4
# A collection is untidy if this many of its messages, and this share of them, are above these log odds.
UNTIDY_COUNT, UNTIDY_SHARE, UNTIDY_LOG_ODDS = 3, 0.02, 2.0
# With much spam and fewer than FEW_HAM ham, good mail scores too high. Its log odds are then lowered by up to
# FEW_HAM_LOG_ODDS.
FEW_HAM, FEW_HAM_LOG_ODDS = 100, 2.5

Integers = NDArray[np.int64]


class Candidates:
    """Some messages that are not in the database, with the database's counts of their tokens."""

    def __init__(self, messages: Sequence[PackedKeys], database: Store) -> None:
        self.size, self.constants, self.learned = len(messages), database.constants(), database.messages()
        keys = np.frombuffer(b"".join(message.keys for message in messages), "<u4")
        # There is an entry for each token of each message. These give its token, its message, and its message's field.
        distinct, self.token = np.unique(keys, return_inverse=True)
        sizes = [size for message in messages for size in message.field_sizes]
        self.field = np.repeat(np.arange(self.size * FIELDS), sizes)
        self.message = self.field // FIELDS
        found, spam, ham = database.count_columns(distinct.tolist())
        self.spam, self.ham = np.zeros((2, len(distinct)), np.int64)
        places = np.searchsorted(distinct, np.array(found, np.uint32))
        self.spam[places], self.ham[places] = spam, ham

    def screened_log_odds(self) -> list[float]:
        spam, ham = self.learned[0], self.learned[1] + self.size
        allowance = FEW_HAM_LOG_ODDS * max(1 - ham / spam, 0) * max(1 - ham / FEW_HAM, 0)
        counted = np.ones(self.size, bool)
        for _ in range(MAX_ROUNDS):
            log_odds = np.array(self.log_odds(counted)) - allowance
            limit, tolerated = TIDY_LIMIT, self.size // 100  # So few can't sway the others.
            if is_untidy(log_odds.tolist()):
                limit = min(TIDY_LIMIT, max(UNTIDY_LIMIT, float(np.quantile(log_odds, MIN_COUNTED_SHARE))))
                tolerated = 0
            leaning = counted & (log_odds > limit)
            if leaning.sum() <= tolerated:
                break
            counted &= ~leaning
        return list(map(float, log_odds))

    def log_odds_without_any(self) -> list[float]:
        return self.log_odds(np.zeros(self.size, bool))

    def log_odds(self, counted: NDArray[np.bool_]) -> list[float]:
        """Each message's log odds if the `counted` ones, apart from itself, were learned as ham."""
        hams = self.learned[1] + max(int(counted.sum()) - 1, 0)
        formula = Formula((self.learned[0], max(hams, 1)), self.constants)
        is_counted = counted[self.message]
        ham = self.ham + np.bincount(self.token[is_counted], minlength=len(self.ham))
        # Each token has two pairs of counts: for the messages that are not counted, and for those that are.
        codes = np.concatenate([self.spam << 32 | ham, self.spam << 32 | np.maximum(ham - 1, 0)])
        distinct = _distinct(codes)
        pair = np.searchsorted(distinct, codes)[self.token + len(ham) * is_counted]
        pairs = [divmod(code, 1 << 32) for code in distinct.tolist()]
        ratios = np.array([formula.log_likelihood_ratio(*counts) for counts in pairs])
        totals = np.array([sum(counts) for counts in pairs])
        is_shared = (ratios != 0) & (totals >= self.constants.min_shared_count)
        own_sizes = np.where(totals == 0, formula.unseen_weight, (ratios != 0) & ~is_shared)

        sharing = is_shared[pair]
        shared_field, shared_pair = np.divmod(_distinct(self.field[sharing] * len(pairs) + pair[sharing]), len(pairs))
        sizes = self._by_field(self.field, own_sizes[pair]) + self._by_field(shared_field, None)
        sums = self._by_field(self.field, (ratios * ~is_shared)[pair]) + self._by_field(
            shared_field, ratios[shared_pair]
        )
        return list(map(formula.log_odds, sizes.tolist(), sums.tolist()))

    def _by_field(self, field: Integers, values: NDArray[np.float64] | None) -> NDArray[np.float64]:
        return np.bincount(field, values, self.size * FIELDS).astype(float).reshape(-1, FIELDS)


def is_untidy(log_odds: Collection[float]) -> bool:
    """Whether a collection of presumed ham clearly has spam in it."""
    return sum(odds > UNTIDY_LOG_ODDS for odds in log_odds) >= max(UNTIDY_COUNT, UNTIDY_SHARE * len(log_odds))


def _distinct(values: Integers) -> Integers:
    """The sorted distinct values. Sorting is several times faster than the hashing that `np.unique` does."""
    ordered = np.sort(values)
    return np.compress(np.diff(ordered, prepend=-1) != 0, ordered)
