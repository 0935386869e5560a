"""The filter: it learns and forgets messages, and scores others by what it has counted."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pusu.base.errors import PusuError, option, warn
from pusu.base.translation import tr, trn
from pusu.mail import activity, learning, raw, senders, store
from pusu.mail.activity import Week
from pusu.mail.learning import TRANSACTION_SIZE, Basis, Learned
from pusu.mail.mime import content
from pusu.mail.result import MailResult
from pusu.mail.scoring import HAM_BELOW, SPAM_ABOVE, Evidence, Explanation, Score, Thresholds
from pusu.mail.tokens import Keys, key, sender_token, tokens
from pusu.mail.workers import batches, map_batches
from pusu.mail.wrappers import reported, unwrapped

if TYPE_CHECKING:
    from pusu.display.blocks import Block


@dataclass(frozen=True)
class Status(MailResult):
    """A database's size and counts.

    `last_week` is what `filter_imap` did in the last seven days, or None if it has never run.
    """

    path: str
    bytes: int
    format: int
    spam: int
    ham: int
    tokens: int
    last_week: Week | None = None

    def _blocks(self) -> Iterator["Block"]:
        from pusu.display.blocks import Table

        database = [
            (tr("database"), self.path),
            (tr("size"), f"{self.bytes / 1e6:,.1f} MB"),
            (tr("spam"), f"{self.spam:,}"),
            (tr("ham"), f"{self.ham:,}"),
            (tr("tokens"), f"{self.tokens:,}"),
        ]
        yield Table([], database, "<<")
        if week := self.last_week:
            yield tr("The last IMAP pass ended at {time}. In the last 7 days:", time=week.last_pass)
            events = [
                (tr("moved"), f"{week.filed:,}", tr("moved to Junk by pusu")),
                (tr("rescued"), f"{week.rescued:,}", tr("moved by pusu, and then taken out of Junk by you")),
                (tr("missed"), f"{week.missed:,}", tr("let through, and then moved to Junk by you")),
                (tr("held back"), f"{week.held_back:,}", tr("kept by you, but not learned as ham, as it may be spam")),
            ]
            yield Table([], events, "<><")


class SpamFilter:
    """A database of counts, and the thresholds to judge by. Threads and processes may share it.

    Without a path it is `pusu/mail.db` in `$XDG_DATA_HOME` or `~/.local/share`. Only `learn` creates the file.
    """

    def __init__(
        self,
        path: str | os.PathLike[str] | None = None,
        *,
        spam_above: float = SPAM_ABOVE,
        ham_below: float = HAM_BELOW,
    ) -> None:
        self._thresholds = Thresholds.of(spam_above, ham_below)
        self._path = (_default_path() if path is None else Path(path)).absolute()

    def learn(self, message: bytes | Iterable[bytes], spam: bool = True, *, force: bool = False) -> Learned:
        """Learns one message or many. A message counts once, under the label that it was given last.

        Among many that are given as ham, those that may be spam are held back, unless `force` is set. From a forward
        or another filter's report, the message inside is learned.
        """
        if spam not in (True, False):
            raise PusuError(tr("spam is True or False, not {value!r}.", value=spam))
        basis = Basis.CORRECTION if _is_one(message) else Basis.STATED if force else Basis.COLLECTION
        learned = learning.learn(self._path, as_messages(message), bool(spam), lambda place: basis)
        if learned.held_back:
            warn(
                trn(
                    "{count:,} message that was given as ham may be spam, and was not learned. "
                    "Give {force} to learn it.",
                    "{count:,} messages that were given as ham may be spam, and were not learned. "
                    "Give {force} to learn them.",
                    len(learned.held_back),
                    force=option("force", True),
                )
            )
        return learned

    def learn_sent(self, message: bytes | Iterable[bytes]) -> Learned:
        """Learns the recipients of one sent message or many. Mail from them then counts as likely to be good."""
        store.create(self._path)
        new = total = 0
        for batch in batches(map(sent_record, as_messages(message)), TRANSACTION_SIZE):
            with store.writing(self._path) as counts:
                new += sum(counts.add_sent(*record) for record in batch)
            total += len(batch)
        return Learned(new, 0, total - new)

    def forget(self, message: bytes | Iterable[bytes]) -> int:
        """Forgets one message or many. Returns how many of them had been learned."""
        store.check(self._path)
        forgotten = 0
        digests = ((message_digests(one), raw.header_digest(one)) for one in as_messages(message))
        for batch in batches(digests, TRANSACTION_SIZE):
            with store.writing(self._path) as counts:
                learned = counts.labels(digest for found, _ in batch for digest in found)
                sent = counts.remove_sent({header for _, header in batch})
                counts.remove(learned)
            forgotten += len(learned) + len(sent - {header for found, header in batch if found & learned.keys()})
        return forgotten

    def score(self, message: bytes) -> Score:
        return self._score_batch([_as_bytes(message)])[0]

    def score_all(self, messages: Iterable[bytes]) -> Iterator[Score]:
        """The scores of many messages, in order. It is faster than one by one."""
        return map_batches(self._score_batch, as_messages(messages))

    def explain(self, message: bytes) -> Explanation:
        explanations = map(self._explain_one, _message_and_original(_as_bytes(message)))
        return max(explanations, key=lambda explanation: explanation.log_odds)

    def _explain_one(self, message: bytes) -> Explanation:
        found = tokens(message)
        keys = found.keys()
        evidence = _evidence(self._path, [raw.digest(message)], [keys])
        names = {key(token): token.decode() for token in chain(*found.fields)}
        return evidence.explain(raw.digest(message), keys, names, self._thresholds)

    def filter(self, message: bytes) -> bytes:
        """The message with `X-Spam-Flag` and `X-Spam-Status` put in or replaced, and every other byte as it was."""
        return self._with_headers(message, self.score(message))

    def _message_counts(self) -> tuple[int, int]:
        """The numbers of learned spam and ham. This is faster than `status`, which reads the whole file."""
        with store.reading(self._path) as counts:
            return counts.messages()

    def status(self) -> Status:
        with store.reading(self._path) as counts:
            size = self._path.stat().st_size
            week = activity.last_week(counts)
            return Status(str(self._path), size, counts.format(), *counts.messages(), counts.vocabulary(), week)

    def upgrade(self) -> bool:
        """Upgrades a database of an earlier format to the current scoring. Returns whether it needed upgrading.

        Spam that `filter_imap` learned as ham, because it was left in the inbox, is forgotten.
        """
        return learning.upgrade(self._path)

    def prune(self, *, older_than: int = 180, max_count: int = 1) -> int:
        """Drops the tokens that are in at most `max_count` messages, none learned in the last `older_than` days.

        Returns how many were dropped.
        """
        if not (0 <= older_than < 2**31 and 1 <= max_count < 2**31):
            raise PusuError(
                tr(
                    "{days_option} must be 0 or more and {count_option} must be 1 or more, but they are {days} and "
                    "{count}.",
                    days_option=option("older_than"),
                    count_option=option("max_count"),
                    days=older_than,
                    count=max_count,
                )
            )
        with store.writing(self._path) as counts:
            dropped = counts.prune(older_than, max_count)
        if dropped:
            store.vacuum(self._path)
        return dropped

    def _score_batch(self, messages: Sequence[bytes]) -> list[Score]:
        parsed = [
            [(raw.digest(one), tokens(one).keys()) for one in _message_and_original(message)] for message in messages
        ]
        evidence = _evidence(self._path, *zip(*chain(*parsed), strict=True))
        scores = ([evidence.score(digest, keys, self._thresholds) for digest, keys in versions] for versions in parsed)
        return [max(each, key=lambda score: score.log_odds) for each in scores]

    def _points(self, score: Score) -> tuple[float, float]:
        """The log odds and the threshold to one decimal, as SpamAssassin's clients expect them.

        Exim compares the two itself, so rounding must not carry one across the other.
        """
        points, required = round(score.log_odds, 1), round(self._thresholds.spam, 1)
        return (points if score.verdict == "spam" else min(points, round(required - 0.1, 1))) + 0.0, required

    def _with_headers(self, message: bytes, score: Score) -> bytes:
        flag, (points, required) = "Yes" if score.verdict == "spam" else "No", self._points(score)
        status = f"{flag}, score={points} required={required} verdict={score.verdict} p_spam={score.p_spam:.4f}"
        # rspamd reads the symbols after "tests=", and fails unless there is a comma among them.
        status += f" tests=PUSU,PUSU_{score.verdict.upper()}"
        return raw.with_verdict(message, [f"X-Spam-Flag: {flag.upper()}", f"X-Spam-Status: {status}"])


def sent_record(message: bytes) -> tuple[bytes, list[int]]:
    """A sent message's digest and its recipients' keys. Both come from the header alone."""
    recipients = senders.recipients(content(message[: raw.header_length(message)]))
    return raw.header_digest(message), [key(sender_token(address)) for address in recipients]


def message_digests(message: bytes) -> set[bytes]:
    """The digests under which a message may have been learned: its own, and those of the messages that it wraps."""
    return set(map(raw.digest, {message, *unwrapped(message)}))


def _message_and_original(message: bytes) -> list[bytes]:
    """The message and, if it is another filter's report, the original inside it.

    The higher score counts, because a sender can fake a report.
    """
    return [message, *reported(message)]


def _evidence(path: Path, digests: Sequence[bytes], messages: Sequence[Keys]) -> Evidence:
    """All that the database says about some messages, from one transaction."""
    keys = set[int]().union(*(field for message in messages for field in message.fields))
    sender_keys = {message.sender for message in messages if message.sender is not None}
    with store.reading(path) as counts:
        labels = counts.wrapper_labels(digests) | counts.labels(digests)
        return Evidence(counts.messages(), counts.counts(keys), labels, counts.sent_to(sender_keys), counts.constants())


def _default_path() -> Path:
    data = Path(os.environ.get("XDG_DATA_HOME", ""))
    try:
        return (data if data.is_absolute() else Path.home() / ".local/share") / "pusu/mail.db"
    except RuntimeError:
        raise PusuError(
            tr("this user has no home folder to keep the mail database in. Give the path of a database file.")
        ) from None


def _as_bytes(message: object) -> bytes:
    if not isinstance(message, bytes | bytearray | memoryview):
        advice = tr('a message is bytes, not {type}. Read its file with "rb", or use .as_bytes().')
        raise PusuError(advice.format(type=type(message).__name__))
    return bytes(message)


def as_messages(messages: bytes | Iterable[bytes]) -> Iterator[bytes]:
    return map(_as_bytes, [messages] if _is_one(messages) else messages)


def _is_one(messages: object) -> bool:
    return isinstance(messages, str | bytes | bytearray | memoryview) or not isinstance(messages, Iterable)
