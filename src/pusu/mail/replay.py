"""What the filter would have done: mail is replayed by date, and each message is scored and then learned."""

import math
from array import array
from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from email.utils import mktime_tz, parsedate_tz
from functools import partial
from itertools import chain
from typing import Literal, NamedTuple

from pusu.base.errors import PusuError, note, option, warn
from pusu.base.formatting import percent
from pusu.base.progress import track
from pusu.base.translation import tr
from pusu.display.blocks import Block, Table
from pusu.mail import raw
from pusu.mail.mime import content
from pusu.mail.result import MailResult
from pusu.mail.scoring import CONSTANTS, FORMAT, HAM_BELOW, SPAM_ABOVE, Evidence, Score, Thresholds, logit
from pusu.mail.spam_filter import as_messages, sent_record
from pusu.mail.tokens import Keys, tokens
from pusu.mail.workers import map_batches
from pusu.mail.wrappers import unwrapped

OTHER_THRESHOLDS = (0.5, 0.9, 0.99, 0.999, 0.9999)

Label = Literal["spam", "ham", "sent"]


@dataclass(frozen=True)
class Threshold:
    spam_above: float
    ham_lost: int
    spam_missed: int


@dataclass(frozen=True)
class Replay(MailResult):
    """The result of replaying mail through a new filter.

    `ham_lost` counts the ham that was called spam, and `spam_missed` the spam that was not. `unsure` counts all unsure
    verdicts, and `ham_unsure` those on ham. `lost` has the index of each lost message among the ham.
    """

    spam: int
    ham: int
    auc: float
    ham_lost: int
    spam_missed: int
    unsure: int
    ham_unsure: int
    thresholds: tuple[Threshold, ...]
    lost: tuple[int, ...]

    def _blocks(self) -> Iterator[Block]:
        spam_unsure = self.unsure - self.ham_unsure
        counts = {
            tr("spam"): [self.spam, self.spam - self.spam_missed, spam_unsure, self.spam_missed - spam_unsure],
            tr("ham"): [self.ham, self.ham_lost, self.ham_unsure, self.ham - self.ham_lost - self.ham_unsure],
        }
        yield Table(
            ["", tr("messages"), tr("called spam"), tr("unsure"), tr("called ham")],
            [[label, *(f"{count:,}" for count in row)] for label, row in counts.items()],
        )
        yield tr("AUC {auc:.4f}. The first messages were judged with little or nothing learned.", auc=self.auc)
        rows = [
            [
                str(row.spam_above),
                f"{row.ham_lost:,} ({percent(row.ham_lost / self.ham)})",
                f"{row.spam_missed:,} ({percent(row.spam_missed / self.spam)})",
            ]
            for row in self.thresholds
        ]
        yield Table([option("spam_above").strip("`"), tr("ham lost"), tr("spam missed")], rows)


class _Message(NamedTuple):
    time: float
    digest: bytes  # Breaks ties in time, so that the label doesn't.
    label: Label
    fields: list["array[int]"]  # For a sent message, one: its recipients.
    sender: int | None
    is_verified: bool
    place: int = 0


def evaluate(
    *,
    spam: Iterable[bytes],
    ham: Iterable[bytes],
    sent: Iterable[bytes] = (),
    spam_above: float = SPAM_ABOVE,
    ham_below: float = HAM_BELOW,
) -> Replay:
    """Replays mail by date through an empty filter, scoring each message and then learning it.

    No database is used. A message counts once, and one that is given with both labels is ham.
    """
    thresholds = Thresholds.of(spam_above, ham_below)
    given: dict[Label, Iterable[bytes]] = {"spam": spam, "ham": ham, "sent": sent}
    parsed = [
        message._replace(place=place)
        for label, messages in given.items()
        for place, found in enumerate(map_batches(partial(_parse, label), as_messages(messages)))
        for message in found
    ]
    distinct = sorted({(message.digest, message.label == "sent"): message for message in parsed}.values())
    if "spam" not in {message.label for message in distinct}:
        raise PusuError(tr("there is no spam to evaluate on. Give both spam and ham."))
    if "ham" not in {message.label for message in distinct}:
        raise PusuError(tr("there is no ham to evaluate on. Give both spam and ham."))
    if len(distinct) < len(parsed):
        note(tr("duplicate messages that were left out: {count:,}", count=len(parsed) - len(distinct)))
    if undated := sum(message.time == math.inf for message in distinct):
        warn(tr("messages with no date that can be read, replayed last: {count:,}", count=undated))

    scored = list(_replay(distinct, thresholds))
    spams, hams = ([score for message, score in scored if message.label == label] for label in ("spam", "ham"))
    spam_odds, ham_odds = (sorted(score.log_odds for score in scores) for scores in (spams, hams))
    # The Mann-Whitney statistic: the share of pairs that are ranked rightly, with a half for a tie.
    pairs = sum(bisect_left(ham_odds, odds) + bisect_right(ham_odds, odds) for odds in spam_odds) / 2
    lost = sorted(message.place for message, score in scored if message.label == "ham" and score.verdict == "spam")
    return Replay(
        spam=len(spams),
        ham=len(hams),
        auc=pairs / (len(spams) * len(hams)),
        ham_lost=len(lost),
        spam_missed=sum(score.verdict != "spam" for score in spams),
        unsure=sum(score.verdict == "unsure" for score in spams + hams),
        ham_unsure=sum(score.verdict == "unsure" for score in hams),
        thresholds=tuple(
            Threshold(p, len(hams) - bisect_left(ham_odds, logit(p)), bisect_left(spam_odds, logit(p)))
            for p in sorted({*OTHER_THRESHOLDS, spam_above})
        ),
        lost=tuple(lost),
    )


def arrival_time(message: bytes) -> float:
    """The time in the last server's Received header, or else in Date, which a sender can fake. Infinite if neither."""
    header = content(message[: raw.header_length(message)])
    received = (value.rpartition(";")[2] for name, value in header.headers if name == "received")
    for text in chain(received, [header.header("date")]):
        with suppress(ValueError, OverflowError, IndexError):
            if date := parsedate_tz(text):
                return mktime_tz(date)
    return math.inf


def _parse(label: Label, messages: list[bytes]) -> list[list[_Message]]:
    """For each message, itself or the messages that it wraps."""
    return [[_parse_one(label, one) for one in ([each] if label == "sent" else unwrapped(each))] for each in messages]


def _parse_one(label: Label, message: bytes) -> _Message:
    if label == "sent":
        digest, recipients = sent_record(message)
        keys = Keys([set(recipients)], None)
    else:
        digest, keys = raw.digest(message), tokens(message).keys()
    fields = [array("I", field) for field in keys.fields]
    return _Message(arrival_time(message), digest, label, fields, keys.sender, keys.is_verified)


def _replay(messages: list[_Message], thresholds: Thresholds) -> Iterator[tuple[_Message, Score]]:
    counts: dict[Label, Counter[int]] = {"spam": Counter(), "ham": Counter(), "sent": Counter()}
    totals: Counter[Label] = Counter()
    with track(tr("Replaying"), len(messages)) as advance:
        for message in messages:
            keys = Keys(list(map(set, message.fields)), message.sender, message.is_verified)
            own, spam, ham = keys.all(), counts["spam"], counts["ham"]
            if message.label != "sent":
                seen = {key: pair for key in own if (pair := (spam.get(key, 0), ham.get(key, 0))) != (0, 0)}
                evidence = Evidence((totals["spam"], totals["ham"]), seen, {}, counts["sent"], CONSTANTS[FORMAT])
                yield message, evidence.score(message.digest, keys, thresholds)
            counts[message.label].update(own)
            totals[message.label] += 1
            advance(1)
