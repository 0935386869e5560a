"""Learning messages, and keeping spam that was left among good mail from being learned as ham."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import NamedTuple

from pusu.base.errors import warn
from pusu.base.translation import trn
from pusu.mail import raw, store, takeout
from pusu.mail.scoring import FORMAT, MIN_MESSAGES, SPAM_ABOVE, UNVERIFIED_CORRESPONDENT_LOG_ODDS, logit
from pusu.mail.store import Origin, Store
from pusu.mail.tokens import PackedKeys, tokens
from pusu.mail.workers import batches, map_batches
from pusu.mail.wrappers import unwrapped

TRANSACTION_SIZE = 1000  # Messages. Readers wait for each commit, and a kill loses no more than one transaction.

SPAM_LOG_ODDS = logit(SPAM_ABOVE)
GOOD_LOG_ODDS = -1.0  # Mail that was merely left is learned only below this.
# Up to this share of good mail looks like spam to a filter that hasn't learned it, and that is the mail that teaches
# most. In a collection with no more suspects than that, it is also the prior probability of spam.
FALSE_ALARM_SHARE = 0.005
CLEARLY_GOOD_LOG_ODDS = -SPAM_LOG_ODDS


class Basis(Enum):
    """Why a message has its label."""

    CORRECTION = auto()  # The owner handed over this one message.
    STATED = auto()  # The owner answered it, flagged it or filed it, or has vouched for the whole collection.
    COLLECTION = auto()  # It is in a collection that the owner calls ham, which may be a whole inbox.
    LEFT = auto()  # The owner left it where it was.


@dataclass(frozen=True)
class Learned:
    """How many messages were new, had the other label, or were known under this one.

    `held_back` gives the places, from 0, of those that were given as ham but not learned, as they may be spam.
    """

    new: int
    moved: int
    known: int
    held_back: tuple[int, ...] = ()


class _Message(NamedTuple):
    digest: bytes
    keys: PackedKeys | None  # None for a message that has this label already, which is not parsed.
    wrapper: bytes | None  # The digest of the forward or report that it came in.
    is_in_spam_or_trash: bool


@dataclass
class _Learner:
    path: Path
    spam: bool
    basis_of: Callable[[int], Basis]
    ham_before: int
    screened: list[float] = field(default_factory=list)  # The log odds of all presumed ham so far.
    new: int = 0
    moved: int = 0
    known: int = 0
    held_back: set[int] = field(default_factory=set)

    def learn(self, batch: list[tuple[int, _Message]]) -> None:
        with store.writing(self.path) as database:
            # Version 0.1 learned a wrapper as a message, and it must not count beside what it holds.
            database.remove({message.wrapper for _, message in batch if message.wrapper})
            labels = database.labels(message.digest for _, message in batch)
            changed = {
                message.digest: (place, message, message.keys)
                for place, message in batch
                if message.keys and labels.get(message.digest) != self.spam
            }
            presumed, refused = ({}, set()) if self.spam else self._screen(database, changed, labels)
            origin = Origin.CHECKED if _can_screen(database, len(presumed)) else Origin.UNCHECKED
            accepted = {digest: keys for digest, (_, _, keys) in changed.items() if digest not in refused}
            moved = database.remove(accepted.keys() & labels.keys())
            database.add({digest: keys.keys for digest, keys in accepted.items()}, self.spam)

            database.set_origin(origin, {digest: presumed[digest] for digest in presumed.keys() - refused})
            kept = [(self.basis_of(place), message) for place, message in batch if message.digest not in refused]
            corrected = [message.digest for basis, message in kept if basis is Basis.CORRECTION]
            if self.spam:
                database.set_origin(Origin.CORRECTED, dict.fromkeys(corrected))
            else:
                database.clear_origin(
                    [*corrected, *(message.digest for basis, message in kept if basis is Basis.STATED)]
                )
            database.add_wrappers({message.wrapper: message.digest for _, message in kept if message.wrapper})
        self.held_back.update(place for place, message in batch if message.digest in refused)
        self.new, self.moved = self.new + len(accepted) - moved, self.moved + moved
        self.known += len(kept) - len(accepted)

    def _screen(
        self, database: Store, changed: dict[bytes, tuple[int, _Message, PackedKeys]], labels: dict[bytes, bool]
    ) -> tuple[dict[bytes, PackedKeys], set[bytes]]:
        """The messages that are only presumed to be ham, and the digests of those that must not be learned."""
        presumed, refused, bases = {}, set(), set()
        corrections = database.with_origin(Origin.CORRECTED) if labels else set()
        for digest, (place, message, keys) in changed.items():
            if (basis := self.basis_of(place)) in (Basis.CORRECTION, Basis.STATED):
                continue
            bases.add(basis)
            if message.is_in_spam_or_trash or digest in corrections or (digest in labels and basis is Basis.LEFT):
                refused.add(digest)
            elif digest not in labels:  # One that was learned from Junk, and is now among the ham, has been rescued.
                presumed[digest] = keys
        correspondents = _correspondents(database, presumed)
        presumed = {d: keys for d, keys in presumed.items() if not (d in correspondents and keys.is_verified)}
        if presumed and _can_screen(database, len(presumed)):
            log_odds = _screened_log_odds(database, presumed, correspondents)
            self.screened += log_odds.values()
            # Only a first, large collection can be taken on trust. What is added later is the inbox's new mail.
            is_first = Basis.LEFT not in bases and self.ham_before < len(self.screened)
            limit = _limit_for_collection(self.screened) if is_first else GOOD_LOG_ODDS
            refused |= {digest for digest, odds in log_odds.items() if odds >= limit}
        return presumed, refused


def learn(path: Path, messages: Iterable[bytes], spam: bool, basis_of: Callable[[int], Basis]) -> Learned:
    """Learns messages as spam or as ham. `basis_of` is called with a message's index after that message is read."""
    store.create(path)
    with store.reading(path) as database:
        learner = _Learner(path, spam, basis_of, ham_before=database.messages()[1])
    # Parsing is the slow part, so it is done with no lock held.
    parsed = enumerate(map_batches(partial(_parse, path, spam), messages))
    for batch in batches(((place, message) for place, found in parsed for message in found), TRANSACTION_SIZE):
        learner.learn(batch)
    screen_unchecked(path)
    return Learned(learner.new, learner.moved, learner.known, tuple(sorted(learner.held_back)))


def take_back(path: Path, digests: Iterable[bytes]) -> int:
    """Forgets deleted messages that were only presumed to be ham. Returns how many were forgotten.

    People delete good newsletters too, so a message stays learned if it is clearly good without the deleted ones.
    """
    from pusu.mail.screening import Candidates

    with store.writing(path) as database:
        deleted = database.take_out_presumed(digests)
        if not (deleted and _can_screen(database, len(deleted))):
            return len(deleted)
        candidates = Candidates(list(deleted.values()), database)
        # An owner who empties the whole inbox leaves too little ham to judge by, and doesn't mean that it was spam.
        is_emptied = database.messages()[1] < MIN_MESSAGES <= len(deleted)
        log_odds = candidates.screened_log_odds() if is_emptied else candidates.log_odds_without_any()
        limit = GOOD_LOG_ODDS if is_emptied else CLEARLY_GOOD_LOG_ODDS
        good = {digest: keys for (digest, keys), odds in zip(deleted.items(), log_odds, strict=True) if odds < limit}
        _put_back(database, good)
    return len(deleted) - len(good)


def presume(path: Path, messages: Iterable[bytes]) -> None:
    """Marks messages that are learned as ham as only presumed to be, so that deleting them takes them back."""
    found = {raw.digest(message): tokens(message).keys().packed() for message in messages}
    with store.writing(path) as database:
        ham = {digest: found[digest] for digest, is_spam in database.labels(found).items() if not is_spam}
        database.remove(ham)
        _put_back(database, ham)
        if database.format() == FORMAT:  # The owner has asked for an upgrade, which screens such mail.
            database.set_origin(Origin.UNCHECKED, ham)


def screen_unchecked(path: Path) -> None:
    """Screens the ham that was learned with too little mail to judge it by, so that the order matters little."""
    with store.reading(path) as database:
        unchecked = sorted(database.with_origin(Origin.UNCHECKED)) if _can_screen(database, 0) else []
    taken_back, screened = 0, list[float]()
    for batch in batches(unchecked, TRANSACTION_SIZE):
        with store.writing(path) as database:
            if presumed := database.take_out_presumed(batch):
                log_odds = _screened_log_odds(database, presumed, set())
                screened += log_odds.values()
                limit = _limit_for_collection(screened)
                good = {digest: keys for digest, keys in presumed.items() if log_odds[digest] < limit}
                _put_back(database, good)
                taken_back += len(presumed) - len(good)
    if taken_back:
        warn(
            trn(
                "{count:,} message that was learned as ham earlier now looks as if it may be spam, and was forgotten.",
                "{count:,} messages that were learned as ham earlier now look as if they may be spam, "
                "and were forgotten.",
                taken_back,
            )
        )


def upgrade(path: Path) -> bool:
    """Upgrades the database's format, and screens its presumed ham. Returns whether it had an earlier format."""
    with store.writing(path) as database:
        if is_earlier := database.format() < FORMAT:
            database.sql.execute(f"PRAGMA user_version = {FORMAT}")
            database.sql.execute("UPDATE origins SET origin = ? WHERE origin = ?", [Origin.UNCHECKED, Origin.CHECKED])
    screen_unchecked(path)
    return is_earlier


def _put_back(database: Store, ham: dict[bytes, PackedKeys]) -> None:
    database.add({digest: keys.keys for digest, keys in ham.items()}, spam=False)
    database.set_origin(Origin.CHECKED, ham)


def _can_screen(database: Store, candidates: int) -> bool:
    spam, ham = database.messages()
    return min(spam, ham + candidates) >= MIN_MESSAGES


def _screened_log_odds(
    database: Store, messages: dict[bytes, PackedKeys], correspondents: set[bytes]
) -> dict[bytes, float]:
    from pusu.mail.screening import Candidates

    log_odds = Candidates(list(messages.values()), database).screened_log_odds()
    return {
        digest: odds - UNVERIFIED_CORRESPONDENT_LOG_ODDS * (digest in correspondents)
        for digest, odds in zip(messages, log_odds, strict=True)
    }


def _limit_for_collection(log_odds: list[float]) -> float:
    """The log odds at which a message is held back. The less spam a collection has, the higher this is."""
    from pusu.mail.screening import is_untidy

    if is_untidy(log_odds):
        return GOOD_LOG_ODDS
    if sum(odds >= SPAM_LOG_ODDS for odds in log_odds) > FALSE_ALARM_SHARE * len(log_odds):
        return SPAM_LOG_ODDS
    return SPAM_LOG_ODDS - logit(FALSE_ALARM_SHARE)


def _correspondents(database: Store, messages: dict[bytes, PackedKeys]) -> set[bytes]:
    """The messages whose senders the owner has written to, more often than they have sent spam."""
    sent_to = database.sent_to({keys.sender for keys in messages.values() if keys.sender is not None})
    counts = database.counts(sent_to)
    senders = {sender for sender, sent in sent_to.items() if sent > counts.get(sender, (0, 0))[0]}
    return {digest for digest, keys in messages.items() if keys.sender in senders}


def _parse(path: Path, spam: bool, messages: Sequence[bytes]) -> list[list[_Message]]:
    """For each message, itself or the messages that it wraps."""
    contents = [[(raw.digest(inner), inner) for inner in unwrapped(message)] for message in messages]
    with store.reading(path) as database:
        labels = database.labels(digest for found in contents for digest, _ in found)
    parsed = []
    for message, found in zip(messages, contents, strict=True):
        wrapper = None if found[0][1] is message else raw.digest(message)
        is_unwanted = takeout.is_in(message, "junk", "trash")
        keys = {d: tokens(inner).keys().packed() for d, inner in found if labels.get(d) != spam}
        parsed.append([_Message(digest, keys.get(digest), wrapper, is_unwanted) for digest, _ in found])
    return parsed
