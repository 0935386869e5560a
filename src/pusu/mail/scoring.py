"""From counts to log odds and a verdict.

Say that S spam and H ham have been learned, m is the smaller number, d = 1 − m/S, and a token is in s and h of them.

1. The token's log likelihood ratio is e = ln((s·(m + 5)/(S + 5) + 0.02) / (h·m/H + 0.02·(1 + 2d))).
2. Each field keeps the tokens with |e| > ln 16. Tokens with the same s and h count as one if s + h ≥ 5, since they
   nearly always come together: the lines of a newsletter's footer, or the headers that one server adds.
3. A field's size n is the number of tokens kept, plus 0.3 + 0.2d for each token never seen. The field gives
   A = Σe / (n + k) and W = n / (n + k), where k is 16 for the header, 8 for the body and 12 for the signs.
4. log odds = 5.5 · b · (S + H + 50)/(S + H + 100) · ΣA / (ΣW + 0.2), with an even prior. The factor
   b = min(H/m, 10)^0.15 makes up for the scaling in step 1, which weakens the evidence as good mail piles up.
5. One more term takes a learned message to at least 20 on its label's side. For someone that the owner has written to,
   it takes the log odds down towards 0: all the way if the receiving server verified the address, and else by up to 3.

The constants were chosen together on the training part of SpamAssassin's corpus, counting one lost good message as 40
missed spam: with from 10 to 2,000 messages of a class, with good mail that is mostly HTML, and with the two classes
from different months. benchmarks/mail_small.py measures such cases. A database in format 1 keeps the earlier constants.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal, NamedTuple

from pusu.base.errors import PusuError, option
from pusu.base.translation import tr, translatable
from pusu.mail.result import MailResult
from pusu.mail.tokens import Keys

if TYPE_CHECKING:
    from pusu.display.blocks import Block

SPAM_ABOVE = 0.99
HAM_BELOW = 0.45
MIN_MESSAGES = 10  # With fewer of either class, the verdicts can't be relied on.

PSEUDO_MESSAGES = 5  # Without them, one good message would scale the counts of a full Junk folder down to nothing.
MAX_IMBALANCE = 10
SHOWN_TERMS = 15
LEARNED_LOG_ODDS = 20.0
UNVERIFIED_CORRESPONDENT_LOG_ODDS = 3.0  # Odds of 20 to 1: anyone can write a friend's address in From.

PRIOR = translatable("(prior)")
LEARNED_AS_SPAM = translatable("(learned as spam)")
LEARNED_AS_HAM = translatable("(learned as ham)")
CORRESPONDENT = translatable("(you have written to the sender)")
SPECIAL_TERMS = PRIOR, LEARNED_AS_SPAM, LEARNED_AS_HAM, CORRESPONDENT

Counts = tuple[int, int]  # Spam, ham.
Verdict = Literal["spam", "ham", "unsure"]


class Constants(NamedTuple):
    pseudocount: float
    min_log_ratio: float  # Weaker tokens are many, and mostly repeat each other.
    min_shared_count: float  # Tokens with equal counts are one piece of evidence if they are in this many messages.
    unseen_weight: float  # A token that was never seen counts in the average as no evidence, with this weight.
    unseen_weight_without_ham: float  # Added as ham falls short, since an unseen token may then be from good mail.
    neutral_tokens: tuple[int, int, int]  # Added to each field, so that a few tokens can't make a verdict sure.
    scale: float
    imbalance_power: float


# By the database's format, so that a stored database keeps its verdicts.
CONSTANTS = {
    1: Constants(0.03, math.log(9), math.inf, 0.0, 0.6, (12, 12, 12), 5.0, 0.0),
    2: Constants(0.02, math.log(16), 5, 0.3, 0.2, (16, 8, 12), 5.5, 0.15),
}
FORMAT = max(CONSTANTS)


@dataclass(frozen=True)
class Score(MailResult):
    verdict: Verdict
    p_spam: float
    log_odds: float

    def _blocks(self) -> Iterator["Block"]:
        verdict = {"spam": tr("spam"), "ham": tr("ham"), "unsure": tr("unsure")}[self.verdict]
        yield tr("{verdict}: P(spam) = {p:.4f}", verdict=verdict, p=self.p_spam)


@dataclass(frozen=True)
class Term:
    """One token's contribution to the log odds. `spam` and `ham` count the learned messages that have the token."""

    name: str
    log_odds: float
    spam: int
    ham: int


@dataclass(frozen=True)
class Explanation(Score):
    """A score with the terms that add up to its `log_odds`: first the prior, then the others, strongest first."""

    terms: tuple[Term, ...]

    def _blocks(self, top: int = SHOWN_TERMS) -> Iterator["Block"]:
        from pusu.display.blocks import Table

        shown = self.terms[: top + 1]
        rows = [
            [tr(t.name) if t.name in SPECIAL_TERMS else t.name[:50], f"{t.spam:,}", f"{t.ham:,}", f"{t.log_odds:+.2f}"]
            for t in shown
        ]
        if abs(rest := self.log_odds - sum(term.log_odds for term in shown)) >= 0.005:
            rows.append([tr("(the other terms)"), "", "", f"{rest:+.2f}"])
        rows.append([tr("total"), "", "", f"{self.log_odds:+.2f}"])
        yield Table([tr("term"), tr("spam"), tr("ham"), tr("log odds")], rows)
        yield from super()._blocks()


class Thresholds(NamedTuple):
    """The log odds from which a message is spam, and up to which it is ham."""

    spam: float
    ham: float

    @classmethod
    def of(cls, spam_above: float, ham_below: float) -> "Thresholds":
        if not 0 < ham_below <= spam_above < 1:
            raise PusuError(
                tr(
                    "the thresholds must satisfy 0 < {ham_option} ≤ {spam_option} < 1, but they are {ham} and {spam}.",
                    ham_option=option("ham_below"),
                    spam_option=option("spam_above"),
                    ham=ham_below,
                    spam=spam_above,
                )
            )
        return cls(logit(spam_above), logit(ham_below))


def logit(p: float) -> float:
    return math.log(p / (1 - p))


def probability(log_odds: float) -> float:
    return 1 / (1 + math.exp(-log_odds))


class Formula:
    """Steps 1, 3 and 4 of the module's formula, for given numbers of learned spam and ham. Neither may be zero."""

    def __init__(self, messages: Counts, constants: Constants) -> None:
        self.constants = constants
        spam, ham = messages
        smaller = min(messages)
        ham_shortfall = 1 - smaller / spam
        # The larger class's counts are scaled down, or it would claim every rare token.
        self._spam_scale, self._ham_scale = (smaller + PSEUDO_MESSAGES) / (spam + PSEUDO_MESSAGES), smaller / ham
        self._ham_pseudocount = constants.pseudocount * (1 + 2 * ham_shortfall)
        self._scale = constants.scale * (spam + ham + 50) / (spam + ham + 100)
        self._scale *= min(ham / smaller, MAX_IMBALANCE) ** constants.imbalance_power
        self.unseen_weight = constants.unseen_weight + constants.unseen_weight_without_ham * ham_shortfall

    def log_likelihood_ratio(self, spam: int, ham: int) -> float:
        """The log likelihood ratio of a token with these counts, or 0 if it is too weak to be used."""
        in_spam = spam * self._spam_scale + self.constants.pseudocount
        ratio = math.log(in_spam / (ham * self._ham_scale + self._ham_pseudocount))
        return ratio if abs(ratio) > self.constants.min_log_ratio else 0.0

    def token_weights(self, sizes: Sequence[float]) -> list[float]:
        """The weight of one token in each field.

        A message's tokens are far from independent, so their evidence is averaged where the textbook would sum it.
        """
        padded = [size + neutral for size, neutral in zip(sizes, self.constants.neutral_tokens, strict=True)]
        total_weight = sum(size / divisor for size, divisor in zip(sizes, padded, strict=True))
        return [self._scale / (total_weight + 0.2) / divisor for divisor in padded]

    def log_odds(self, sizes: Sequence[float], sums: Sequence[float]) -> float:
        return math.fsum(weight * total for weight, total in zip(self.token_weights(sizes), sums, strict=True))


class Evidence:
    """The counts that bear on some messages: of all learned messages, of their tokens, and of mail to their senders.

    `labels` says, by digest, whether those that were learned are spam.
    """

    def __init__(
        self,
        messages: Counts,
        tokens: Mapping[int, Counts],
        labels: Mapping[bytes, bool],
        sent_to: Mapping[int, int],
        constants: Constants,
    ) -> None:
        self.messages, self.tokens, self.labels, self.sent_to = messages, tokens, labels, sent_to
        self._formula = Formula((max(messages[0], 1), max(messages[1], 1)), constants)
        ratios = {counts: self._formula.log_likelihood_ratio(*counts) for counts in set(tokens.values())}
        self._shared_ratios: dict[Counts, float] = {
            counts: ratio for counts, ratio in ratios.items() if sum(counts) >= constants.min_shared_count
        }
        self._own_ratios = {counts: ratio for counts, ratio in ratios.items() if counts not in self._shared_ratios}

    def score(self, digest: bytes, keys: Keys, thresholds: Thresholds) -> Score:
        if not min(self.messages):
            return Score("unsure", 0.5, 0.0)
        log_odds = self._formula.log_odds(*zip(*map(self._size_and_sum, keys.fields), strict=True))
        override = self._override(digest, keys, log_odds)
        log_odds += override.log_odds if override else 0
        verdict: Verdict = "spam" if log_odds >= thresholds.spam else "ham" if log_odds <= thresholds.ham else "unsure"
        # With much spam learned but little ham, the filter can't yet recognise good mail.
        if verdict == "ham" and self.messages[1] < MIN_MESSAGES < self.messages[0] and digest not in self.labels:
            verdict = "unsure"
        return Score(verdict, probability(log_odds), log_odds)

    def explain(self, digest: bytes, keys: Keys, names: Mapping[int, str], thresholds: Thresholds) -> Explanation:
        terms = list(self._token_terms(keys, names)) if min(self.messages) else []
        if min(self.messages) and (override := self._override(digest, keys, math.fsum(t.log_odds for t in terms))):
            terms.append(override)
        terms.sort(key=lambda term: (-round(abs(term.log_odds), 9), -abs(term.spam - term.ham), term.name))
        score = self.score(digest, keys, thresholds)
        # The prior is even: the sizes of two folders say little about the mail that comes next.
        return Explanation(score.verdict, score.p_spam, score.log_odds, (Term(PRIOR, 0.0, *self.messages), *terms))

    def _size_and_sum(self, field: Collection[int]) -> tuple[float, float]:
        counts = list(map(self.tokens.get, field))
        seen = list(filter(None, counts))
        ratios = [*filter(None, map(self._own_ratios.get, seen)), *filter(None, map(self._shared_ratios.get, {*seen}))]
        return len(ratios) + self._formula.unseen_weight * (len(counts) - len(seen)), math.fsum(ratios)

    def _token_terms(self, keys: Keys, names: Mapping[int, str]) -> Iterator[Term]:
        """A term for each token that is used. Tokens that count as one share their term equally."""
        weights = self._formula.token_weights([self._size_and_sum(field)[0] for field in keys.fields])
        for field, weight in zip(keys.fields, weights, strict=True):
            seen = {key: self.tokens[key] for key in field if key in self.tokens}
            sharing = Counter(seen.values())
            for key, counts in seen.items():
                if ratio := self._own_ratios.get(counts) or self._shared_ratios.get(counts, 0.0) / sharing[counts]:
                    yield Term(names[key], weight * ratio, *counts)

    def _override(self, digest: bytes, keys: Keys, log_odds: float) -> Term | None:
        """The term for what the owner has said about this message or its sender."""
        if self.labels.get(digest):
            return Term(LEARNED_AS_SPAM, max(LEARNED_LOG_ODDS - log_odds, 0.0), 1, 0)
        if digest in self.labels:
            return Term(LEARNED_AS_HAM, min(-LEARNED_LOG_ODDS - log_odds, 0.0), 0, 1)
        if keys.sender is not None and log_odds > 0:
            spam, sent = self.tokens.get(keys.sender, (0, 0))[0], self.sent_to.get(keys.sender, 0)
            if sent > spam:
                limit = math.inf if keys.is_verified else UNVERIFIED_CORRESPONDENT_LOG_ODDS
                return Term(CORRESPONDENT, -min(log_odds, limit), spam, sent)
        return None
