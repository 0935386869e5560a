"""One pass over an account: find out where each message is, learn from what the owner did, and file new spam.

A pass acts on where messages are, not on events, and every step can be repeated. So one that was cut short anywhere is
finished by the next.
"""

import time
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

from pusu.base.errors import note, option
from pusu.base.formatting import printable
from pusu.base.progress import track
from pusu.base.translation import tr
from pusu.mail import learning
from pusu.mail.activity import DAY, Event
from pusu.mail.imap.account import ServerError
from pusu.mail.imap.connection import Connection
from pusu.mail.imap.folders import INBOX, FolderOptions, find_folders
from pusu.mail.imap.scanning import Messages, Scanner
from pusu.mail.imap.state import Outcome, State
from pusu.mail.learning import Basis
from pusu.mail.mime import sender_and_subject
from pusu.mail.scoring import MIN_MESSAGES
from pusu.mail.spam_filter import SpamFilter, message_digests
from pusu.mail.workers import batches

SETTLING_DAYS = 2  # By then the owner has deleted or moved spam that was only opened.
JUNK_SETTLING_DAYS = 5  # By then the owner has probably looked for good mail that is missing.
CLEARLY_SPAM_LOG_ODDS = 6.0
MAX_RESCUES = 20  # More messages than this, moved from Junk to one folder at once, were thrown away and not rescued.

# Mail clients' own filters set NotJunk and NonJunk on all that they let through, so those flags say nothing.
_OWNER_FLAGS = {b"\\seen", b"\\flagged", b"\\answered"}
_FILED = Outcome.FILED, Outcome.PRESUMED_SPAM, Outcome.FILED_UNLEARNED
_IN_JUNK = *_FILED, Outcome.LEARNED_SPAM
_LET_THROUGH = Outcome.KEPT, Outcome.SUSPECT, Outcome.PRESUMED_HAM, Outcome.HELD_BACK


@dataclass(frozen=True)
class Filed:
    sender: str
    subject: str
    p_spam: float


@dataclass
class Pass:
    """Numbers of messages that were learned and scored, and the messages that were filed in the folder `junk`.

    `held_back` counts mail that the owner left, but that may be spam and was not learned as ham. `forgotten` counts
    mail that was learned as ham, and was taken back when the owner deleted it.
    """

    junk: str
    filed: list[Filed]
    learned_spam: int = 0
    learned_ham: int = 0
    learned_sent: int = 0
    scored: int = 0
    held_back: int = 0
    forgotten: int = 0


class Rules:
    """Runs one pass. Its report, `done`, is updated as it goes, so that a lost connection doesn't lose it."""

    def __init__(
        self, spam_filter: SpamFilter, server: Connection, state: State, given: FolderOptions, limit: int, dry_run: bool
    ) -> None:
        self.spam_filter, self.server, self.state, self.dry_run = spam_filter, server, state, dry_run
        self.folders = find_folders(server.folders(), given)
        self.scanner = Scanner(server, state, limit)
        self.done = Pass(self.folders.junk, [])
        self.outcomes: dict[bytes, Outcome] = {}

    def run(self) -> None:
        junk, sent, archive, ham_folders, own_folders = self.folders
        if not self.state.window(INBOX):
            self.scanner.start_from_now(own_folders)
        if sent:
            self.scanner.scan(sent, on_headers=self._learn_sent)
        watched = [junk, *ham_folders, *filter(None, [archive]), INBOX]
        for folder in watched:
            self.scanner.scan(folder)
        self.outcomes = self.state.outcomes()
        for message in set(self._with_outcome(self.state.uids(INBOX), Outcome.MAYBE_FILED).values()):
            self.state.start_moving(INBOX, message)
            self.outcomes[message] = Outcome.FILED
        self._finish_moves()

        # A message that is in Junk and elsewhere too is in mid-move. It waits until one copy has gone.
        contents = {folder: self.state.uids(folder) for folder in watched}
        in_junk = {*contents[junk].values(), *self.state.uids(INBOX, is_moving=True).values()}
        elsewhere = {message for folder in watched[1:] for message in contents[folder].values()}
        in_junk_or_inbox = in_junk | set(contents[INBOX].values())
        self._learn_junk(_without(contents[junk], elsewhere))
        for folder in ham_folders:
            self._learn_good(folder, _without(contents[folder], in_junk_or_inbox))
        self._handle_removed(in_junk | elsewhere)
        archived = _without(contents[archive], in_junk_or_inbox) if archive else {}
        self._learn_inbox(inbox := _without(contents[INBOX], in_junk), len(self._with_outcome(archived, None)))
        if archive:
            self._learn_archive(archive, archived)
        self._score_inbox(self._with_outcome(inbox, None))
        self._finish_moves()
        self.state.end_pass()

    def wait(self, seconds: float) -> None:
        """Waits for new mail. Returns at once if the inbox has changed since it was scanned."""
        if self.server.select(INBOX) == self.scanner.statuses[INBOX]:
            self.server.wait(seconds)

    def _learn_sent(self, headers: list[bytes]) -> None:
        self.done.learned_sent += self.spam_filter.learn_sent(headers).new

    def _learn_junk(self, messages: Messages) -> None:
        junk = self.folders.junk
        self._record(self._with_outcome(messages, Outcome.MAYBE_FILED).values(), Outcome.FILED)
        self.state.log(self._with_outcome(messages, *_LET_THROUGH).values(), Event.MISSED)
        put_there = _without(messages, set(self._with_outcome(messages, *_IN_JUNK).values()))
        self._learn(junk, put_there, Outcome.LEARNED_SPAM)

        # Without this, an owner who never moves spam would teach the filter only ham, and it would catch less and less.
        if filed := self._with_outcome(messages, Outcome.FILED):
            settled = _only(filed, self.scanner.search(junk, "BEFORE", _days_ago(JUNK_SETTLING_DAYS - 1)))
            for batch in self.server.messages(sorted(settled)):
                scores = self.spam_filter.score_all([message.data for message in batch])
                sure = [
                    one for one, score in zip(batch, scores, strict=True) if score.log_odds >= CLEARLY_SPAM_LOG_ODDS
                ]
                self.done.learned_spam += self.spam_filter.learn([message.data for message in sure]).new
                self._record([settled[message.uid] for message in sure], Outcome.PRESUMED_SPAM)
                self._record(
                    [settled[message.uid] for message in batch if message not in sure], Outcome.FILED_UNLEARNED
                )

    def _learn_good(self, folder: str, messages: Messages) -> None:
        """Learns messages that the owner has shown to be good, however they look."""
        self.state.log(self._with_outcome(messages, *_FILED).values(), Event.RESCUED)
        known = self._with_outcome(messages, Outcome.CONFIRMED_HAM, Outcome.LEARNED_HAM)
        self._learn(folder, _without(messages, set(known.values())), Outcome.CONFIRMED_HAM)

    def _learn_rescued_answered_and_flagged(self, folder: str, messages: Messages) -> None:
        marked = self.scanner.search(folder, "OR", "ANSWERED", "FLAGGED") if messages else set()
        self._learn_good(folder, self._with_outcome(messages, *_IN_JUNK) | _only(messages, marked))

    def _learn_archive(self, folder: str, messages: Messages) -> None:
        """Learns archived mail as presumed ham.

        Many people archive everything that they have read, so archiving says no more than leaving a message in the
        inbox.
        """
        self._learn_rescued_answered_and_flagged(folder, messages)
        self._learn(folder, self._with_outcome(messages, None, Outcome.KEPT), Outcome.PRESUMED_HAM)

    def _learn_inbox(self, messages: Messages, newly_archived: int) -> None:
        self._mark_earlier_ham_as_presumed(self._with_outcome(messages, Outcome.LEARNED_HAM))
        self._learn_rescued_answered_and_flagged(INBOX, messages)
        new, kept = self._with_outcome(messages, None), self._with_outcome(messages, Outcome.KEPT)
        if not (new or kept):
            return
        old = _only(new, range(self.scanner.windows[INBOX].first_new_uid))  # There before the first run.
        settled = self.scanner.search(INBOX, "SEEN", "BEFORE", _days_ago(SETTLING_DAYS - 1))
        left = _only(kept if self._is_ready() else kept | new, settled)
        left |= _only(old, self.scanner.search(INBOX, "SEEN") if old else ())
        if (
            self.spam_filter._message_counts()[1] + len(left) + newly_archived
            < MIN_MESSAGES
            <= len(old.keys() - left.keys())
        ):
            note(
                tr("the inbox has too little read mail, so its unread mail is learned too, unless it looks like spam.")
            )
            left |= old
        self._learn(INBOX, left, Outcome.PRESUMED_HAM)

    def _mark_earlier_ham_as_presumed(self, messages: Messages) -> None:
        """Marks ham that version 0.1 learned as presumed ham, so that deleting it unlearns it."""
        if messages:
            self.scanner.select(INBOX)
            for batch in self.server.messages(sorted(messages)):
                learning.presume(self.state.path, [message.data for message in batch])
                self.state.set_digests({messages[message.uid]: message_digests(message.data) for message in batch})
                self._record([messages[message.uid] for message in batch], Outcome.PRESUMED_HAM)
            learning.screen_unchecked(self.state.path)

    def _handle_removed(self, present: set[bytes]) -> None:
        """Handles messages that have left the watched folders, which the owner either moved or deleted."""
        gone = self.state.newly_gone(present)
        if gone and not self.scanner.has_renumbered:  # New UIDs hide the oldest messages, which are still there.
            for folder in self.folders.own:
                if self.scanner.scan(folder, is_optional=True):
                    self._learn_filed(folder, {uid: one for uid, one in self.state.uids(folder).items() if one in gone})
            deleted = [message for message in gone if self.outcomes.get(message) is Outcome.PRESUMED_HAM]
            self.done.forgotten += learning.take_back(self.state.path, self.state.digests(deleted)) if deleted else 0
            self._record(deleted, Outcome.KEPT)
        self.state.mark_gone(gone)

    def _learn_filed(self, folder: str, messages: Messages) -> None:
        if len(from_junk := self._with_outcome(messages, *_IN_JUNK)) > MAX_RESCUES:
            message = tr(
                "{count:,} messages were moved at once from {junk} to {folder}, and were not learned as ham. "
                "If that folder holds only good mail, name it with {option}."
            )
            names = {"junk": printable(self.folders.junk), "folder": printable(folder)}
            note(message.format(count=len(from_junk), option=option("ham_folder"), **names))
        else:
            self._learn_good(folder, messages)

    def _learn(self, folder: str, messages: Messages, outcome: Outcome) -> None:
        if not messages:
            return
        self.scanner.select(folder)
        with track(tr("Learning {folder}", folder=printable(folder)), len(messages)) as advance:
            for uids in batches(sorted(messages), learning.TRANSACTION_SIZE):
                self._learn_batch({uid: messages[uid] for uid in uids}, outcome)
                advance(len(uids))

    def _learn_batch(self, messages: Messages, outcome: Outcome) -> None:
        is_spam, is_presumed = outcome is Outcome.LEARNED_SPAM, outcome is Outcome.PRESUMED_HAM
        fetched: list[bytes] = []
        unread: set[bytes] = set()
        digests: dict[bytes, set[bytes]] = {}

        def fetch() -> Iterator[bytes]:
            for batch in self.server.messages(messages):
                for uid, flags, data in batch:
                    fetched.append(messages[uid])
                    if is_presumed:
                        digests[messages[uid]] = message_digests(data)
                    if b"\\seen" not in flags and self.server.folder == INBOX:
                        unread.add(messages[uid])
                    yield data

        basis = Basis.LEFT if is_presumed else Basis.STATED
        learned = learning.learn(self.state.path, fetch(), is_spam, lambda place: basis)
        held_back = {fetched[place] for place in learned.held_back}
        self.state.set_digests({message: found for message, found in digests.items() if message not in held_back})
        self._record(set(fetched) - held_back, outcome)
        held_back -= unread  # Those are still to be scored, and may be filed.
        self.state.log(held_back, Event.HELD_BACK)
        self._record(held_back, Outcome.HELD_BACK)
        self.done.held_back += len(held_back)
        if is_spam:
            self.done.learned_spam += learned.new + learned.moved
        else:
            self.done.learned_ham += learned.new + learned.moved

    def _is_ready(self) -> bool:
        return min(self.spam_filter._message_counts()) >= MIN_MESSAGES

    def _score_inbox(self, new: Messages) -> None:
        if not self._is_ready():
            spam, ham = self.spam_filter._message_counts()
            text = tr(
                "no mail is moved to Junk until {needed} spam and {needed} good messages have been learned. So far "
                "there are {spam:,} and {ham:,}."
            )
            note(text.format(needed=MIN_MESSAGES, spam=spam, ham=ham))
            return
        if new:
            self.scanner.select(INBOX)
        for batch in self.server.messages(sorted(new)):
            kept = []
            for message, score in zip(batch, self.spam_filter.score_all([one.data for one in batch]), strict=True):
                if score.verdict != "spam":
                    kept.append(new[message.uid])
                elif message.flags & _OWNER_FLAGS:
                    self._record([new[message.uid]], Outcome.SUSPECT)
                else:
                    self.state.start_moving(INBOX, new[message.uid], self.spam_filter.explain(message.data))
                    self.done.filed.append(Filed(*sender_and_subject(message.data), score.p_spam))
            self._record(kept, Outcome.KEPT)
            self.done.scored += len(batch)

    def _finish_moves(self) -> None:
        """Moves the messages that are marked for Junk.

        None is copied twice, and no original is removed before its copy has been seen in Junk.
        """
        moving, junk = self.state.uids(INBOX, is_moving=True), self.folders.junk
        if not moving or self.dry_run:
            return

        def remaining() -> tuple[list[int], list[int]]:
            """The UIDs that are still in the inbox: those without a copy in Junk, and those with one."""
            self.scanner.scan(junk)
            copies = set(self.state.uids(junk).values())
            self.scanner.select(INBOX, writable=True)
            uids = self.server.existing(sorted(moving))
            return [uid for uid in uids if moving[uid] not in copies], [uid for uid in uids if moving[uid] in copies]

        self.server.move_or_copy(remaining()[0], junk)
        not_copied, copied = remaining()
        if not_copied:
            message = tr("the server did not put {count:,} messages in {junk}. They stay in the inbox.")
            raise ServerError(message.format(count=len(not_copied), junk=printable(junk)))
        self.server.remove_originals(copied)
        self.state.remove_uids(INBOX, moving)

    def _with_outcome(self, messages: Messages, *outcomes: Outcome | None) -> Messages:
        """The messages with one of these outcomes. None stands for a message that is new."""
        return {uid: message for uid, message in messages.items() if self.outcomes.get(message) in outcomes}

    def _record(self, messages: Collection[bytes], outcome: Outcome) -> None:
        self.state.record(messages, outcome)
        self.outcomes.update(dict.fromkeys(messages, outcome))


def _without(messages: Messages, excluded: set[bytes]) -> Messages:
    return {uid: message for uid, message in messages.items() if message not in excluded}


def _only(messages: Messages, uids: Collection[int]) -> Messages:
    return {uid: message for uid, message in messages.items() if uid in uids}


def _days_ago(days: int) -> date:
    return date.fromtimestamp(time.time() - days * DAY)
